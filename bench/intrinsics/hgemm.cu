// C = A * B on the matrix units, with f16 factors and f32 sums. A is stored by rows and B by columns.
// A block of 64 threads computes 32 x 32 elements, as tiles of 16 x 16.

#include "matrix_units.h"

#if defined(__HIP__)

KERNEL(hgemm, float *c, const _Float16 *a, const _Float16 *b, int n) {
    constexpr int TILE_ROWS = LANES / 32;
    int line = THREAD_X % 16, group = THREAD_X % LANES / 16;
    int top = BLOCK_Y * 32 + THREAD_X / LANES * 16, left = BLOCK_X * 32;
    int skip = line * n + group * FACTORS % 16;
    Sums sums[TILE_ROWS][2] = {};
    for (int k = 0; k < n; k += 16)
        for (int y = 0; y < TILE_ROWS; y++)
            for (int x = 0; x < 2; x++)
                sums[y][x] = PRODUCT(*(const Line *)(a + (top + 16 * y) * n + skip + k),
                                     *(const Line *)(b + (left + 16 * x) * n + skip + k), sums[y][x]);
    for (int y = 0; y < TILE_ROWS; y++)
        for (int x = 0; x < 2; x++)
            for (int i = 0; i < SUMS; i++)
                c[(top + 16 * y + ROW(group, i)) * n + left + 16 * x + line] = sums[y][x][i];
}

#else

#include <mma.h>

KERNEL(hgemm, float *c, const half *a, const half *b, int n) {
    using namespace nvcuda::wmma;
    int top = BLOCK_Y * 32 + THREAD_X / 32 * 16, left = BLOCK_X * 32;
    fragment<matrix_a, 16, 16, 16, half, row_major> rows;
    fragment<matrix_b, 16, 16, 16, half, col_major> columns;
    fragment<accumulator, 16, 16, 16, float> sums[2];
    for (int x = 0; x < 2; x++)
        fill_fragment(sums[x], 0.0f);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(rows, a + top * n + k, n);
        for (int x = 0; x < 2; x++) {
            load_matrix_sync(columns, b + (left + 16 * x) * n + k, n);
            mma_sync(sums[x], rows, columns, sums[x]);
        }
    }
    for (int x = 0; x < 2; x++)
        store_matrix_sync(c + top * n + left + 16 * x, sums[x], n, mem_row_major);
}

#endif
