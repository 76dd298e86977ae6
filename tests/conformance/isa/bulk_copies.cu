// flags: -arch=compute_90
// Bulk copies of plain ranges, and mbarriers that count their bytes. Thrust's `transform` uses them.

#include "kit.h"

#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int TILE = 512, ROUNDS = 3;

enum When { EXPECT_FIRST, COPY_FIRST, EXPECT_APART };

// The last thread copies each tile in two parts. All reverse it, and the first copies it out.
template <When WHEN>
__global__ void reverse(const u32* in, u32* out) {
  __shared__ alignas(16) u32 tile[TILE], reversed[TILE];
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) ptx::mbarrier_init(&barrier, WHEN == EXPECT_APART ? (u32)blockDim.x : 1u);
  ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();
  for (int round = 0; round < ROUNDS; round++) {
    int start = (blockIdx.x * ROUNDS + round) * TILE, split = 4 + 60 * round;
    auto expect = [&] { ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, 4 * TILE); };
    auto copy = [&](int first, int count) {
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile + first, in + start + first, 4 * count, &barrier);
    };
    bool copies = threadIdx.x == blockDim.x - 1;
    if (copies && WHEN == EXPECT_FIRST) expect();
    if (copies && WHEN == EXPECT_APART)
      asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" ::"r"((u32)__cvta_generic_to_shared(&barrier)), "r"(4 * TILE) : "memory");
    if (WHEN == EXPECT_APART) ptx::mbarrier_arrive(&barrier);
    if (copies) copy(0, split), copy(split, TILE - split);
    if (copies && WHEN == COPY_FIRST) expect();
    while (!ptx::mbarrier_try_wait_parity(&barrier, round & 1)) {}
    for (int at = threadIdx.x; at < TILE; at += blockDim.x) reversed[at] = tile[TILE - 1 - at];
    ptx::fence_proxy_async(ptx::space_shared);
    __syncthreads();
    if (threadIdx.x == 0) {
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out + start, reversed, sizeof reversed);
      ptx::cp_async_bulk_commit_group();
      ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

template <When WHEN>
void run(const char* name, const u32* in) {
  Dev<u32> out(4 * ROUNDS * TILE);
  reverse<WHEN><<<4, 96>>>(in, out);
  show(name, out.get());
}

int main(int argc, char** argv) {
  start(argc, argv);
  u32 next = 0;
  Dev<u32> in(generate<u32>(4 * ROUNDS * TILE, [&] { return next += 2654435761u; }));
  run<EXPECT_FIRST>("expect first", in);
  run<COPY_FIRST>("copy first", in);
  run<EXPECT_APART>("expect apart", in);
}
