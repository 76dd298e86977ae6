// Three bytes a pixel to one: narrow types, and a stride of three.
KERNEL(grey, GLOBAL unsigned char *out, GLOBAL const unsigned char *rgb, int n) {
    int i = GLOBAL_X;
    if (i < n)
        out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
