// What a Vulkan device with small subgroups and strict barriers has to emulate, checked on the host.

#include <cmath>
#include <cstring>
#include "checks.h"

using u32 = unsigned;
constexpr u32 THREADS = 80, BLOCKS = 3, LAST_ROUND = 10;

// Warps leave a loop of barriers one by one. Unrolling puts them at different instructions.
__global__ void dwindling(u32* out) {
  __shared__ u32 cell[THREADS];
  u32 t = threadIdx.x, v = t;
  for (u32 round = 0;; round++) {
    cell[t] = v;
    __syncthreads();
    v = v * 3 + cell[t / 2];
    __syncthreads();
    if (round == LAST_ROUND - t / 32 * 3) break;
  }
  out[t] = v;
}

// Each warp, and each half of it, goes round a different number of times.
__global__ void uneven_shuffles(u32* out) {
  u32 t = threadIdx.x, v = t, half = 0xffffu << (t & 16);
  for (u32 round = 0; round <= t / 16; round++) v = v * 5 + __shfl_xor_sync(half, v, round + 1);
  out[t] = v;
}

// A sum as programs wrote it before `__syncwarp`.
__global__ void volatile_sum(u32* out) {
  __shared__ volatile u32 cell[THREADS];
  u32 t = threadIdx.x;
  cell[t] = t * t;
  __syncthreads();
  if (t < 32)
    for (u32 step = 32; step; step /= 2) cell[t] += cell[t + step];
  __syncthreads();
  out[t] = cell[0];
}

__global__ void reverse_in_place(u32* out) {
  u32 t = threadIdx.x, v = out[t];
  __syncthreads();
  out[THREADS - 1 - t] = v;
}

// More shared memory than the device has, with a shuffle that needs some of its own.
__global__ void spilled(u32* out, u32 words) {
  extern __shared__ u32 cells[];
  u32 t = threadIdx.x;
  for (u32 i = t; i < words; i += THREADS) cells[i] = i + blockIdx.x;
  __syncthreads();
  atomicAdd(&cells[words - 1], 1);
  __syncthreads();
  out[blockIdx.x * THREADS + t] = __shfl_sync(__activemask(), cells[words - 1 - t], t & 16);
}

__device__ __noinline__ u32 descend(u32 depth, const volatile u32* above) {
  volatile u32 frame[8] = {above[0] + depth};
  return depth ? descend(depth - 1, frame) ^ frame[0] : frame[0];
}

// It needs far more stack than a thread has by default.
__global__ void deep_recursion(u32* out, u32 depth) {
  u32 root = threadIdx.x;
  out[threadIdx.x] = descend(depth, &root);
}

__global__ void tiny_doubles(double* out, const double* in) {
  const double *x = in + 3 * (blockIdx.x * THREADS + threadIdx.x), a = x[0], b = x[1], c = x[2];
  out += 4 * (blockIdx.x * THREADS + threadIdx.x);
  out[0] = __dmul_rn(a, b);
  out[1] = fma(a, b, c);
  out[2] = __dadd_rn(a, c);
  out[3] = c / b;
}

void check_doubles() {
  constexpr u32 COUNT = 200 * THREADS;
  double *in, *out;
  OK(cudaMallocManaged(&in, 3 * COUNT * sizeof *in));
  OK(cudaMallocManaged(&out, 4 * COUNT * sizeof *out));
  auto near = [](int power) { return ldexp(drand48() * 4 - 2, power + lrand48() % 9 - 4); };
  for (u32 i = 0; i < COUNT; i++) {
    int first = -1070 + lrand48() % 120;
    double a = near(first), b = near(-1022 - first - (i % 3 ? 0 : lrand48() % 60));
    double c = i % 2 ? near(-1024) : near(-1026) - a * b;
    in[3 * i] = a, in[3 * i + 1] = b, in[3 * i + 2] = c;
  }
  tiny_doubles<<<COUNT / THREADS, THREADS>>>(out, in);
  OK(cudaDeviceSynchronize());
  for (u32 i = 0; i < COUNT; i++) {
    double a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
    double wanted[] = {a * b, fma(a, b, c), a + c, c / b};
    EXPECT(!memcmp(wanted, out + 4 * i, sizeof wanted));
  }
}

int main() {
  u32 *out, v[THREADS];
  OK(cudaMallocManaged(&out, BLOCKS * sizeof v));
  auto count_up = [&] {
    for (u32 t = 0; t < THREADS; t++) v[t] = t;
  };
  auto agrees = [&] { return !cudaDeviceSynchronize() && !memcmp(out, v, sizeof v); };

  dwindling<<<1, THREADS>>>(out);
  count_up();
  for (u32 round = 0; round <= LAST_ROUND; round++)
    for (u32 t = THREADS; t--;)
      if (round <= LAST_ROUND - t / 32 * 3) v[t] = v[t] * 3 + v[t / 2];
  EXPECT(agrees());

  uneven_shuffles<<<1, THREADS>>>(out);
  count_up();
  for (u32 round = 0; round < THREADS / 16; round++) {
    std::vector<u32> old(v, v + THREADS);
    for (u32 t = 16 * round; t < THREADS; t++) v[t] = old[t] * 5 + old[t ^ (round + 1)];
  }
  EXPECT(agrees());

  reverse_in_place<<<1, THREADS>>>(out);
  for (u32 t = 0; t < THREADS / 2; t++) std::swap(v[t], v[THREADS - 1 - t]);
  EXPECT(agrees());

  volatile_sum<<<1, THREADS>>>(out);
  for (u32& sum : v) sum = 63 * 64 * 127 / 6;
  EXPECT(agrees());

  for (u32 words : {1000, 8192, 12000}) {
    spilled<<<BLOCKS, THREADS, 4 * words>>>(out, words);
    OK(cudaDeviceSynchronize());
    for (u32 i = 0; i < BLOCKS * THREADS; i++) {
      u32 source = i % THREADS & ~15;
      EXPECT(out[i] == words - 1 - source + i / THREADS + (source ? 0 : THREADS));
    }
  }
  check_doubles();

  constexpr u32 DEPTH = 300;
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10));
  deep_recursion<<<1, THREADS>>>(out, DEPTH);
  for (u32 t = 0; t < THREADS; t++) {
    v[t] = 0;
    for (u32 depth = DEPTH + 1, sum = t; depth--;) v[t] ^= sum += depth;
  }
  EXPECT(agrees());
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 10));
  deep_recursion<<<1, THREADS>>>(out, DEPTH);
  EXPECT(cudaDeviceSynchronize() == cudaErrorHardwareStackError);
}
