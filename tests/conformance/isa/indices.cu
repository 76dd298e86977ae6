// Indices whose top bits the address's scaling shifts out, and kernels of many sizes with a high product.

#include "kit.h"

struct Field {
  u32 index : 30, flags : 2;
};

// nvcc drops each mask, since the scaling by 4 makes it needless.
__global__ void masked(u32* out, const u32* in) {
  __shared__ u32 shared[64];
  u32 local[8], t = threadIdx.x;
  for (int i = 0; i < 8; i++) local[i] = in[64 + i] + t;
  shared[t] = 3 * t;
  __syncthreads();
  out[t] = local[in[t] & 0x3fffffff];
  out[64 + t] = local[((const Field*)in)[63 - t].index];
  out[128 + t] = shared[in[t] & 0x3fffffff];
}

__constant__ u32 key = 0x9e3779b9;

template <int Branches, bool Loops>
__global__ void high_product(u32* out, const u32* in) {
  u32 t = threadIdx.x, value = __umulhi(in[t], key);
#pragma unroll
  for (int i = 0; i < Branches; i++)
    if (t >> i & 1) out[64 * (i + 1) + t] = value + i;
#pragma unroll 1
  for (u32 i = 0; Loops && i < t; i++) value += in[i];
  out[t] = value;
}

template <int... Branches>
void high_products(const Dev<u32>& in) {
  for (auto kernel : {high_product<Branches, false>..., high_product<Branches, true>...}) {
    Dev<u32> out(512);
    kernel<<<1, 64>>>(out, in);
    show("high product", out.get());
  }
}

int main(int argc, char** argv) {
  start(argc, argv);
  Rng rng{5};
  Dev<u32> in(generate<u32>(72, [&] { return (u32)rng.next() & 0xc0000007; })), out(192);
  masked<<<1, 64>>>(out, in);
  show("masked", out.get());
  high_products<1, 2, 3, 4, 5, 6>(in);
}
