// The peak memory of a process whose one allocation has 4 bytes, after a launch of BLOCKS blocks that
// use shared memory, local memory and barriers.
//
//   nvcc -O2 footprint.cu -o footprint && ./footprint BLOCKS

#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>

constexpr int THREADS = 256, WORDS = 16;

__global__ void count_blocks(unsigned *count) {
    __shared__ unsigned posted[THREADS];
    volatile unsigned own[WORDS];
    own[blockIdx.x % WORDS] = threadIdx.x;
    posted[threadIdx.x] = 1;
    __syncthreads();
    if (own[blockIdx.x % WORDS] == 0)
        atomicAdd(count, posted[THREADS - 1]);
}

int main(int argc, char **argv) {
    unsigned blocks = argc == 2 ? std::atoi(argv[1]) : 0, counted = 0, *count = nullptr;
    cudaMalloc(&count, sizeof counted);
    cudaMemset(count, 0, sizeof counted);
    count_blocks<<<blocks, THREADS>>>(count);
    cudaMemcpy(&counted, count, sizeof counted, cudaMemcpyDeviceToHost);
    if (blocks == 0 || counted != blocks)
        return std::fprintf(stderr, "%u of %u blocks ran\n", counted, blocks), 1;
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    std::printf("peak_kib %ld\n", usage.ru_maxrss);
}
