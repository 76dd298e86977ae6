// The textbook matrix product in double precision, straight from global memory.
KERNEL(matmul, GLOBAL double *c, GLOBAL const double *a, GLOBAL const double *b, int n) {
    int column = GLOBAL_X, row = GLOBAL_Y;
    if (row >= n || column >= n)
        return;
    double sum = 0.0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}
