// Trees of calls that would be hundreds of times larger if they were inlined. The host runs the same code.

#include "kit.h"

#define BOTH __host__ __device__
constexpr int THREADS = 96, LEVELS = 7;

struct Mixed {
  u64 wide;
  float real;
  u16 narrow;
  bool flag;
};

// The pointers lead to local, shared or global memory.
template <int level>
BOTH __noinline__ Mixed tree(Mixed in, u32* own, u32* other, u32* calls) {
  u32 kept[4], x = (u32)in.wide ^ in.narrow ^ *own;
#pragma unroll
  for (int i = 0; i < 12; i++) x = (x ^ x >> (i % 13 + 3)) * (0x9e3779b1u + 2 * (level * 32 + i)) + i;
  for (int i = 0; i < 4; i++) kept[(x + i) % 4] = x * (i + 3);
#ifdef __CUDA_ARCH__
  atomicAdd(calls, 1);
#else
  ++*calls;
#endif
  *other += x;
  Mixed out = {in.wide * 5 + x, (float)((int)in.real % 1000 + (int)(x % 64)), (u16)(x >> 7), in.flag != (x >> 20 & 1)};
  if constexpr (level > 0) {
    if (x % 16 == 5) return out;
    if (out.flag) {
      out = tree<level - 1>(out, kept + x % 4, own, calls);
    } else {
      for (u32 i = 0; i <= (x >> 9 & 1); i++) out = tree<level - 1>(out, other, kept + i, calls);
    }
    if (x % 4 == 0) out.wide += tree<(level - 1) / 2 * 2>(in, own, kept + 3, calls).wide;
    if (x % 7 == 0) out.real += tree<level - 1>(in, own, other, calls).real;
  }
  out.wide += kept[out.narrow % 4] + in.narrow;
  return out;
}

BOTH inline u64 start(u64 seed, u32* own, u32* other, u32* calls) {
  Mixed out = tree<LEVELS>({seed, 1, (u16)seed, false}, own, other, calls);
  return out.wide ^ (u64)out.real << 20 ^ out.narrow ^ (u64)out.flag << 50;
}

// In each round a thread goes on from its neighbour's result, if `meets`.
template <int rounds, bool meets, int words>
__global__ void run(u64* results, u32* global, u32* calls) {
  __shared__ u32 shared[THREADS];
  __shared__ u64 passed[THREADS];
  u32 t = threadIdx.x, frame[words];
  for (int i = 0; i < words; i++) frame[i] = i;
  shared[t] = t;
  u64 seed = t;
#pragma unroll
  for (int round = 0; round < rounds; round++) {
    seed = start(seed, round % 2 ? global + t : frame + seed % words, shared + t, calls);
    if (meets) {
      passed[t] = seed;
      __syncthreads();
      seed = __shfl_xor_sync(~0u, passed[(t + 33) % THREADS], 1);
      __syncthreads();
    }
  }
  results[t] = seed + frame[seed % words] + shared[t];
}

template <int rounds, bool meets, int words>
void check(const char* name) {
  Dev<u64> results(THREADS);
  Dev<u32> global(THREADS), calls(1);
  run<rounds, meets, words><<<1, THREADS>>>(results, global, calls);

  std::vector<u64> seeds(THREADS);
  std::vector<u32> shared(THREADS), words_of(THREADS);
  std::vector<std::vector<u32>> frames(THREADS);
  u32 count = 0;
  for (int t = 0; t < THREADS; t++) {
    seeds[t] = shared[t] = t;
    for (int i = 0; i < words; i++) frames[t].push_back(i);
  }
  for (int round = 0; round < rounds; round++) {
    for (int t = 0; t < THREADS; t++)
      seeds[t] = start(seeds[t], round % 2 ? &words_of[t] : &frames[t][seeds[t] % words], &shared[t], &count);
    auto passed = seeds;
    for (int t = 0; meets && t < THREADS; t++) seeds[t] = passed[((t ^ 1) + 33) % THREADS];
  }
  for (int t = 0; t < THREADS; t++) seeds[t] = seeds[t] + frames[t][seeds[t] % words] + shared[t];
  bool agrees = results.get() == seeds && global.get() == words_of && calls.get()[0] == count;
  printf("%s: %s after %u calls\n", name, agrees ? "ok" : "FAIL", count);
}

int main() {
  check<1, false, 4>("one call");
  check<3, false, 4>("several calls");
  check<2, true, 4>("barriers between few calls");
  check<6, true, 4>("barriers between many calls");
  check<2, false, 5000>("a large frame");
}
