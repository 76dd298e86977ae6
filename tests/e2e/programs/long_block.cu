// A kernel whose code has no branch for thousands of instructions, which only some lanes run.

#include "checks.h"

__host__ __device__ inline unsigned mix(unsigned x, unsigned y) {
#pragma unroll
    for (unsigned step = 0; step < 2000; step++) x = (x ^ x >> 7) * (2 * step + 12345) + y;
    return x;
}

__global__ void hash(int *out) {
    if (threadIdx.x % 3) out[threadIdx.x] = mix(threadIdx.x, out[threadIdx.x] + 1);
}

int main() {
    int *out;
    OK(cudaMalloc(&out, 8 * sizeof *out));
    OK(cudaMemset(out, 0, 8 * sizeof *out));
    hash<<<1, 8>>>(out);
    for (int thread = 0; thread < 8; thread++) EXPECT(read_back(out + thread) == (thread % 3 ? (int)mix(thread, 1) : 0));
}
