// A running median by insertion sort: an array in local memory that each thread indexes its own way.
#define WINDOW 15

KERNEL(median, GLOBAL float *out, GLOBAL const float *in, int n) {
    int i = GLOBAL_X;
    if (i >= n)
        return;
    float sorted[WINDOW];
    for (int count = 0; count < WINDOW; count++) {
        float value = in[i + count];
        int at = count;
        for (; at > 0 && sorted[at - 1] > value; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    out[i] = sorted[WINDOW / 2];
}
