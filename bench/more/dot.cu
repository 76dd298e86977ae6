// A dot product by a grid-stride loop, whose threads each read addresses that lie far apart.
#define THREADS 256

KERNEL(dot_product, GLOBAL float *sums, GLOBAL const float *a, GLOBAL const float *b, int n) {
    SHARED float partial[THREADS];
    int t = THREAD_X;
    float sum = 0.0f;
    for (int i = GLOBAL_X; i < n; i += GLOBAL_SIZE_X)
        sum += a[i] * b[i];
    partial[t] = sum;
    for (int width = THREADS / 2; width > 0; width /= 2) {
        __syncthreads();
        if (t < width)
            partial[t] += partial[t + width];
    }
    if (t == 0)
        sums[BLOCK_X] = partial[0];
}
