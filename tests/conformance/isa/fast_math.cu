// flags: --use_fast_math -lineinfo
// A module in which every operation flushes subnormal numbers, with source positions.

#include "cases.h"

__global__ void exact(const float* in, float* out) {
  float a = in[threadIdx.x], b = in[threadIdx.x + 1], r = a < b ? fmaxf(a, -b) : a - b;
  out[threadIdx.x] = isnan(r) ? 1 : a == 0 ? copysignf(2, r) : r;
}

__global__ void moved(const float* in, float* out) {
  float a = in[threadIdx.x];
  out[threadIdx.x] = a + 1 > 0.5f ? a : 3;
}

__global__ void approximate(const float* in, float* out) {
  float x = in[threadIdx.x];
  out[threadIdx.x] = expf(x) * sinf(x) + logf(2 + x) / sqrtf(3 + x) + powf(2 + x, x) + tanhf(x);
}

int main(int argc, char** argv) {
  start(argc, argv);
  Rng rng{1};
  Dev<u32> edges(generate<u32>(513, [&] { return input(Kind::f32, rng.below(32), rng); }));
  Dev<float> out(512);
  exact<<<1, 512>>>((float*)edges.p, out);
  show("exact", out.get());
  moved<<<1, 512>>>((float*)edges.p, out);
  show("moved", out.get());
  auto xs = generate<float>(512, [&] { return rng.real(); });
  std::vector<double> want;
  for (double x : xs) want.push_back(exp(x) * sin(x) + log(2 + x) / sqrt(3 + x) + pow(2 + x, x) + tanh(x));
  Dev<float> in(xs);
  approximate<<<1, 512>>>(in, out);
  near("approximate", out.get(), want, 1e-3);
}
