// flags: -G
// What nvcc writes for a debugger: every variable in the frame, generic addresses, no inlining,
// source positions and debug sections.

#include <cooperative_groups.h>

#include "kit.h"

struct Pair {
  u32 key;
  double weight;
};

__device__ u32 lock_word, total;

__device__ Pair heavier(Pair a, const Pair& b) { return a.weight < b.weight ? b : a; }

__device__ u32 depth(u32 n) { return n ? depth(n / 2) + 1 : 0; }

__global__ void heaviest(const u32* in, u32* out) {
  __shared__ Pair pairs[64];
  auto block = cooperative_groups::this_thread_block();
  u32 t = block.thread_rank();
  pairs[t] = {in[t], sqrt((double)(in[t] % 1000)) + t / 1024.0};
  for (u32 half = 32; half; half /= 2) {
    block.sync();
    if (t < half) pairs[t] = heavier(pairs[t], pairs[t + half]);
  }
  block.sync();
  out[t] = pairs[0].key + depth(in[t] % 100) + __shfl_xor_sync(~0u, in[t], 5);
}

__global__ void locked(u32* out) {
  while (atomicCAS(&lock_word, 0, 1)) {
  }
  __threadfence();
  u32 sum = *(volatile u32*)&total += threadIdx.x;
  __threadfence();
  atomicExch(&lock_word, 0);
  atomicMax(out, sum);
}

int main(int argc, char** argv) {
  start(argc, argv);
  Rng rng{1};
  Dev<u32> in(generate<u32>(64, [&] { return rng.next(); })), out(64), sum(1);
  heaviest<<<1, 64>>>(in, out);
  show("heaviest", out.get());
  locked<<<2, 40>>>(sum);
  VAL(sum.get()[0]);
}
