// A square filter of any radius, with indices clamped at the image's edges.
FUNCTION int clamped(int index, int size) { return index < 0 ? 0 : index >= size ? size - 1 : index; }

KERNEL(blur, GLOBAL float *out, GLOBAL const float *in, GLOBAL const float *weights, int radius,
       int width, int height) {
    int x = GLOBAL_X, y = GLOBAL_Y;
    if (x >= width || y >= height)
        return;
    float sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += weights[(dy + radius) * (2 * radius + 1) + dx + radius] *
                   in[clamped(y + dy, height) * width + clamped(x + dx, width)];
    out[y * width + x] = sum;
}
