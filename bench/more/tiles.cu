// A matrix product in which each thread keeps a 4 x 4 tile in registers. n is a multiple of 64.
#define SIDE 64
#define DEPTH 16

KERNEL(tiles, GLOBAL float *c, GLOBAL const float *a, GLOBAL const float *b, int n) {
    SHARED float tile_a[SIDE][DEPTH];
    SHARED float tile_b[DEPTH][SIDE];
    int tx = THREAD_X, ty = THREAD_Y, top = BLOCK_Y * SIDE, left = BLOCK_X * SIDE;
    float sums[4][4] = {{0.0f}};
    for (int start = 0; start < n; start += DEPTH) {
        for (int i = 0; i < 4; i++) {
            tile_a[ty + 16 * i][tx] = a[(top + ty + 16 * i) * n + start + tx];
            tile_b[ty][tx + 16 * i] = b[(start + ty) * n + left + tx + 16 * i];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sums[i][j] += tile_a[4 * ty + i][k] * tile_b[k][4 * tx + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(top + 4 * ty + i) * n + left + 4 * tx + j] = sums[i][j];
}
