// flags: -ftz=true -diag-suppress=177
// Kernels in which every operation flushes, so that a device may run them in its own flushing mode. The
// results lie around the least normal number, and some operations are ones that a compiler could drop.

#include "cases.h"

#define EACH(X)                                                                  \
  X(add, __fadd_rn(a, b))                                                        \
  X(mul, __fmul_rn(a, b))                                                        \
  X(fma, __fmaf_rn(a, b, c))                                                     \
  X(div, __fdiv_rn(a, b))                                                        \
  X(sqrt, __fsqrt_rn(a))                                                         \
  X(min, fminf(a, c))                                                            \
  X(lesser, a < c ? a : c)                                                       \
  X(identities, identities(a, threadIdx.x % 4))                                  \
  X(chosen_factor, __fmul_rn(a, threadIdx.x & 1 ? 1.f : b))                      \
  X(ceiling, ceilf(a))                                                           \
  X(saturated, __saturatef(a))                                                   \
  X(tiny_power, __int_as_float(exp2f(-120.f - threadIdx.x % 16) == 0))           \
  X(reciprocal, __int_as_float(isinf(__fdividef(1, a)) + 2 * isinf(rsqrtf(fabsf(a)))))

__device__ float identities(float x, int which) {
  float r;
  if (which == 0) asm("mul.rn.ftz.f32 %0, %1, 0f3f800000;" : "=f"(r) : "f"(x));
  if (which == 1) asm("mul.rn.ftz.f32 %0, %1, 0fbf800000;" : "=f"(r) : "f"(x));
  if (which == 2) asm("add.rn.ftz.f32 %0, %1, 0f80000000;" : "=f"(r) : "f"(x));
  if (which == 3) asm("fma.rn.ftz.f32 %0, %1, 0f3f800000, 0f80000000;" : "=f"(r) : "f"(x));
  return r;
}

#define DEFINE(name, result)                                    \
  __global__ void kernel_##name(const float* in, float* out) {  \
    int at = blockIdx.x * blockDim.x + threadIdx.x;             \
    float a = in[3 * at], b = in[3 * at + 1], c = in[3 * at + 2], r = result; \
    out[at] = isnan(r) ? 5 : r;                                 \
  }
EACH(DEFINE)

// The mode must not outlast a launch.
__global__ void plain(const float* in, float* out) {
  asm("add.rn.f32 %0, %1, %1;" : "=f"(out[threadIdx.x]) : "f"(in[3 * threadIdx.x]));
}

int main(int argc, char** argv) {
  start(argc, argv);
  Rng rng{1};
  const u32 small[] = {0, 1, 0x400000, 0x7ffffe, 0x7fffff, 0x800000, 0x800001, 0x800002, 0xc00000, 0xffffff, 0x1000000};
  const u32 factors[] = {0x3f000000, 0x3effffff, 0x3f7ffffc, 0x3f7ffffe, 0x3f7fffff, 0x3f800000, 0x3f800001, 0x40000000, 0x33800000, 0x800001};
  std::vector<u32> inputs;
  for (int at = 0; at < 2048; at++)
    for (u32 bits : {small[rng.below(11)], factors[rng.below(10)], small[rng.below(11)]}) inputs.push_back(bits | (u32)rng.below(2) << 31);
  Dev<u32> in(inputs);
  Dev<float> out(2048);
#define RUN(name, result)                     \
  kernel_##name<<<8, 256>>>((float*)in.p, out); \
  show(#name, out.get());
  EACH(RUN)
  plain<<<1, 256>>>((float*)in.p, out);
  show("plain", out.get());
}
