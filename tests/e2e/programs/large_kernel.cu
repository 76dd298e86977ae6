// Runs a kernel with much code: `large_kernel BLOCKS ROUNDS THREADS...` has a launch for each size of block.
// A last size of -1 repeats the launch before it for ten seconds.
#include <cstdio>
#include <cstdlib>
#include <ctime>

__host__ __device__ unsigned mix(unsigned x, unsigned step) { return (x ^ x >> 7) * (2 * step + 12345) + step; }

__global__ void hash(unsigned *out, int rounds) {
    unsigned id = blockIdx.x * blockDim.x + threadIdx.x, x = id;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < 300; step++) x = mix(x, step);
    }
    out[id] = x;
}

int main(int count, char **arguments) {
    int blocks = atoi(arguments[1]), rounds = atoi(arguments[2]);
    unsigned *out;
    cudaFuncAttributes attributes;
    if (cudaMallocManaged(&out, blocks * 1024 * sizeof *out) || cudaFuncGetAttributes(&attributes, hash)) return 1;
    time_t end = time(nullptr) + 10;
    for (int at = 3; at < count; at++) {
        bool repeats = atoi(arguments[at]) < 0;
        if (repeats && time(nullptr) > end) break;
        at -= repeats;
        unsigned threads = atoi(arguments[at]), last = blocks * threads - 1, x = last;
        hash<<<blocks, threads>>>(out, rounds);
        for (int step = 0; step < 300 * rounds; step++) x = mix(x, step % 300);
        if (cudaDeviceSynchronize() || out[last] != x) return 2;
    }
}
