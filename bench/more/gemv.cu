// A dense matrix times a vector with a row for each thread, so neighbours read far apart.
KERNEL(gemv, GLOBAL float *y, GLOBAL const float *matrix, GLOBAL const float *x, int rows,
       int columns) {
    int row = GLOBAL_X;
    if (row >= rows)
        return;
    float sum = 0.0f;
    for (int k = 0; k < columns; k++)
        sum += matrix[row * columns + k] * x[k];
    y[row] = sum;
}
