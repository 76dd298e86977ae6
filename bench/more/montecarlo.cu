// Random points in a disc, from a generator with 64 bits of state.
KERNEL(montecarlo, GLOBAL int *hits, int samples) {
    int i = GLOBAL_X, inside = 0;
    unsigned long state = i;
    for (int sample = 0; sample < samples; sample++) {
        state = state * 6364136223846793005ul + 1442695040888963407ul;
        float x = (float)(unsigned)(state >> 52), y = (float)(unsigned)(state >> 40 & 4095);
        if (fmaf(x, x, y * y) < 16777216.0f)
            inside++;
    }
    hits[i] = inside;
}
