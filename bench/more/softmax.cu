// A block for each row: two reductions in shared memory, and three passes over the row.
#define THREADS 128

KERNEL(softmax, GLOBAL float *out, GLOBAL const float *in, int columns) {
    SHARED float partial[THREADS];
    int t = THREAD_X, start = BLOCK_X * columns;
    float top = -1e30f, sum = 0.0f;
    for (int k = t; k < columns; k += THREADS)
        top = in[start + k] > top ? in[start + k] : top;
    partial[t] = top;
    __syncthreads();
    for (int width = THREADS / 2; width > 0; width >>= 1) {
        if (t < width && partial[t + width] > partial[t])
            partial[t] = partial[t + width];
        __syncthreads();
    }
    top = partial[0];
    __syncthreads();
    for (int k = t; k < columns; k += THREADS)
        sum += out[start + k] = expf(in[start + k] - top);
    partial[t] = sum;
    __syncthreads();
    for (int width = THREADS / 2; width > 0; width >>= 1) {
        if (t < width)
            partial[t] += partial[t + width];
        __syncthreads();
    }
    for (int k = t; k < columns; k += THREADS)
        out[start + k] /= partial[0];
}
