// C = A * B through shared memory, with `ldmatrix` and `mma`. A is stored by rows and B by columns.
// A block computes 128 x 64 elements, and each of its four warps 64 x 32.

#include "matrix_units.h"

constexpr int DEPTH = 32, PITCH = DEPTH + 8;

KERNEL(tiled_hgemm, float *c, const Half *a, const Half *b, int n) FOR_128_THREADS {
    SHARED __attribute__((aligned(16))) Half rows[128 * PITCH], columns[64 * PITCH];
#if defined(__HIP__)
    constexpr int ACROSS = LANES / 16;
    unsigned line = THREAD_X % 16, group = THREAD_X % LANES / 16;
    unsigned top = THREAD_X / 64 * 64, left = THREAD_X % 64 / LANES * 32;
    unsigned own = line * PITCH + group * FACTORS % 16;
    Sums sums[4][ACROSS] = {};
#else
    unsigned lane = THREAD_X % 32, top = THREAD_X / 64 * 64, left = THREAD_X / 32 % 2 * 32;
    float sums[4][4][4] = {};
#endif
    for (int start = 0; start < n; start += DEPTH) {
        stage<128, DEPTH>(rows, a + BLOCK_Y * 128 * n + start, n);
        stage<64, DEPTH>(columns, b + BLOCK_X * 64 * n + start, n);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k += 16) {
#if defined(__HIP__)
#pragma unroll
            for (int y = 0; y < 4; y++)
#pragma unroll
                for (int x = 0; x < ACROSS; x++)
                    sums[y][x] = PRODUCT(*(const Line *)(rows + (top + 16 * y) * PITCH + own + k),
                                         *(const Line *)(columns + (left + 16 * x) * PITCH + own + k),
                                         sums[y][x]);
#else
            unsigned of_b[2][4], of_a[4];
#pragma unroll
            for (int x = 0; x < 2; x++)
                load_matrices(of_b[x], columns + (left + 16 * x + lane % 16) * PITCH + lane / 16 * 8 + k);
#pragma unroll
            for (int y = 0; y < 4; y++) {
                load_matrices(of_a, rows + (top + 16 * y + lane % 16) * PITCH + lane / 16 * 8 + k);
#pragma unroll
                for (int x = 0; x < 4; x++)
                    multiply(sums[y][x], of_a, of_b[x / 2][x % 2], of_b[x / 2][x % 2 + 2]);
            }
#endif
        }
        __syncthreads();
    }
    c += (BLOCK_Y * 128 + top) * n + BLOCK_X * 64 + left;
#pragma unroll
    for (int y = 0; y < 4; y++)
#if defined(__HIP__)
#pragma unroll
        for (int x = 0; x < ACROSS; x++)
#pragma unroll
            for (int i = 0; i < SUMS; i++)
                c[(16 * y + ROW(group, i)) * n + 16 * x + line] = sums[y][x][i];
#else
#pragma unroll
        for (int x = 0; x < 4; x++)
#pragma unroll
            for (int i = 0; i < 2; i++)
                *(float2 *)(c + (16 * y + 8 * i + lane / 4) * n + 8 * x + lane % 4 * 2) =
                    make_float2(sums[y][x][2 * i], sums[y][x][2 * i + 1]);
#endif
}
