// Keeps many factors in registers while a loop multiplies each by new ones, as attention does with its queries.
#include <mma.h>

#include "checks.h"

using namespace nvcuda::wmma;
constexpr int KEPT = 32, STEPS = 3, TILE = 16 * 16;

__global__ void multiply(const half *kept, const half *others, float *result, int steps) {
    fragment<matrix_a, 16, 16, 16, half, row_major> rows[KEPT];
    fragment<matrix_b, 16, 16, 16, half, col_major> columns;
    fragment<accumulator, 16, 16, 16, float> sums;
#pragma unroll
    for (int i = 0; i < KEPT; i++)
        load_matrix_sync(rows[i], kept + i * TILE, 16);
    fill_fragment(sums, 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < KEPT; i++) {
            load_matrix_sync(columns, others + (step + i % 2) * TILE, 16);
            mma_sync(sums, rows[i], columns, sums);
        }
    }
    store_matrix_sync(result + threadIdx.x / 32 * TILE, sums, 16, mem_row_major);
}

int main() {
    half *kept;
    float *result;
    OK(cudaMallocManaged(&kept, (KEPT + STEPS + 1) * TILE * sizeof *kept));
    OK(cudaMallocManaged(&result, 2 * TILE * sizeof *result));
    for (int i = 0; i < (KEPT + STEPS + 1) * TILE; i++)
        kept[i] = rand() % 7 - 3;
    const half *others = kept + KEPT * TILE;
    multiply<<<1, 64>>>(kept, others, result, STEPS);
    OK(cudaDeviceSynchronize());
    for (int at = 0; at < 2 * TILE; at++) {
        float sum = 0;
        for (int step = 0; step < STEPS; step++)
            for (int i = 0; i < KEPT; i++)
                for (int k = 0; k < 16; k++)
                    sum += float(kept[i * TILE + at % TILE / 16 * 16 + k]) *
                           float(others[(step + i % 2) * TILE + at % 16 * 16 + k]);
        EXPECT(result[at] == sum);
    }
}
