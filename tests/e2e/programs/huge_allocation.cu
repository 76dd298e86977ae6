// Kernels, copies and fills reach all of one allocation that is larger than any buffer of a Vulkan driver.
// With an argument, it is managed memory.

#include "checks.h"

typedef unsigned long long u64;
const u64 GIB = 1ull << 30, BYTES = 6 * GIB;
// Each thread has the word before a multiple of this, and the one at it. Other pages are never touched.
const u64 STEP = 16 << 20;

__device__ u64* word(char* memory) {
  u64 at = (blockIdx.x + 1 - threadIdx.x) * STEP - 8 * (1 - threadIdx.x);
  return (u64*)(memory + at);
}

__global__ void mark(char* memory) { *word(memory) = (char*)word(memory) - memory + 1; }

__global__ void count(char* memory, unsigned* right) {
  atomicAdd(right, *word(memory) == (char*)word(memory) - memory + 1);
}

int main(int argc, char**) {
  char* memory;
  unsigned* right;
  EXPECT((argc > 1 ? cudaMallocManaged(&memory, BYTES) : cudaMalloc(&memory, BYTES)) == cudaSuccess);
  EXPECT(cudaMallocManaged(&right, 4) == cudaSuccess);
  *right = 0;
  mark<<<BYTES / STEP, 2>>>(memory);
  count<<<BYTES / STEP, 2>>>(memory, right);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && *right == 2 * BYTES / STEP);
  for (u64 seam = GIB; seam < BYTES; seam += GIB) {
    u64 pair[2];
    EXPECT(cudaMemcpy(pair, memory + seam - 8, 16, cudaMemcpyDefault) == cudaSuccess);
    EXPECT(pair[0] == seam - 7 && pair[1] == seam + 1);
    EXPECT(cudaMemset(memory + seam - 8, 0xff, 16) == cudaSuccess);
    EXPECT(cudaMemcpy(pair, memory + seam - 8, 16, cudaMemcpyDefault) == cudaSuccess);
    EXPECT(pair[0] == ~0ull && pair[1] == ~0ull);
  }
  if (argc > 1) EXPECT(*(u64*)(memory + BYTES - 8) == BYTES - 7);
  EXPECT(cudaFree(memory) == cudaSuccess);
}
