// 64-bit atomic sums in shared memory carry between their halves, whether or not their results are used.

#include "kit.h"

const u32 BINS = 8, THREADS = 256, EACH = 16;

template <bool USES_RESULT>
__global__ void count(const u64* terms, u64* totals, u32* torn) {
  __shared__ u64 bins[BINS + 1];
  if (threadIdx.x <= BINS) bins[threadIdx.x] = 0;
  __syncthreads();
  for (u32 i = threadIdx.x; i < THREADS * EACH; i += THREADS) {
    atomicAdd(&bins[terms[i] % 251 % BINS], terms[i]);
    // Every sum carries, and the counter is always a multiple of the term.
    if (USES_RESULT && atomicAdd(&bins[BINS], 0xfffffffbull) % 0xfffffffb) atomicAdd(torn, 1);
  }
  __syncthreads();
  if (threadIdx.x <= BINS) totals[threadIdx.x] = bins[threadIdx.x];
}

int main(int argc, char** argv) {
  start(argc, argv);
  Rng rng{1};
  for (u32 bits : {1, 31, 32, 33, 64}) {
    Dev<u64> terms(generate<u64>(THREADS * EACH, [&] { return rng.next() >> (64 - bits); })), totals(BINS + 1);
    Dev<u32> torn(1);
    count<false><<<1, THREADS>>>(terms, totals, torn);
    show("unused results, terms of " + std::to_string(bits) + " bits", totals.get());
    count<true><<<1, THREADS>>>(terms, totals, torn);
    show("used results, terms of " + std::to_string(bits) + " bits", totals.get());
    VAL(torn.get()[0]);
  }
}
