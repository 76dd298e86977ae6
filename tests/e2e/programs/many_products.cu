// A kernel with so many matrix products that they run in loops gives what a kernel with few does.

#include <cstring>
#include "checks.h"

using u32 = unsigned;
constexpr int THREADS = 64, ROUNDS = 18, SUMS = 3;

__device__ float4 halves(uint4 a, uint2 b, float4 c) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
}

__device__ int2 bytes(u32 a, u32 b, int2 c) {
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(c.x), "+r"(c.y)
      : "r"(a), "r"(b));
  return c;
}

// Two halves that are 0, 1 or -1, so that every sum is exact.
__device__ u32 small(u32 seed) { return (seed & 0x10001) * 0x3c00 | (seed << 13 & 0x80008000); }

// Sums go on in place, are used twice, start from shared zeros, and become the next product's factors.
template <int UNROLLED>
__global__ void products(float* out, const uint4* in) {
  float4 sums[SUMS] = {};
  int2 counts = {};
  float seen = 0;
#pragma unroll UNROLLED
  for (int round = 0; round < ROUNDS; round += 6) {
    uint4 a = in[round * THREADS + threadIdx.x];
    float4 fresh;
#pragma unroll UNROLLED
    for (int step = 0; step < 6; step++) {
      uint4 b = in[(round + step) * THREADS + (threadIdx.x ^ 5)];
#pragma unroll
      for (int i = 0; i < SUMS; i++) {
        float4 middle = halves(a, {b.x, i ? b.y : b.z}, sums[i]);
        sums[i] = halves(a, {b.w, b.z}, middle);
        if (i == 1) seen += middle.y;
      }
      fresh = halves(b, {a.x, a.w}, {});
    }
    sums[0] = halves({small(fresh.x + 99), a.y, small(fresh.w + 99), a.z}, {a.w, a.x}, sums[0]);
    counts = bytes(a.x, a.y, bytes(a.z, a.w, counts));
  }
  out += 16 * threadIdx.x;
  memcpy(out, sums, sizeof sums);
  out[12] = seen, out[13] = counts.x, out[14] = counts.y;
}

__global__ void fill(u32* in) { in[blockIdx.x * 256 + threadIdx.x] = small((blockIdx.x * 256 + threadIdx.x) * 2654435761u >> 7); }

int main() {
  uint4* in;
  float* out;
  OK(cudaMalloc(&in, ROUNDS * THREADS * sizeof *in));
  OK(cudaMallocManaged(&out, 2 * 16 * THREADS * sizeof *out));
  OK(cudaMemset(out, 0, 2 * 16 * THREADS * sizeof *out));
  fill<<<ROUNDS, 256>>>((u32*)in);
  products<1><<<1, THREADS>>>(out, in);
  products<ROUNDS><<<1, THREADS>>>(out + 16 * THREADS, in);
  OK(cudaDeviceSynchronize());
  int nonzero = 0;
  for (int i = 0; i < 16 * THREADS; i++) {
    EXPECT(out[i] == out[16 * THREADS + i]);
    nonzero += out[i] != 0;
  }
  EXPECT(nonzero > 8 * THREADS);
}
