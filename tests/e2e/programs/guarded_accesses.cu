// An access that no thread reaches is not made, even if all would have had the same address.

#include "checks.h"

using u32 = unsigned;
constexpr u32 THREADS = 40, FAR = 0x1fffffff;

struct Link {
  const Link* next;
  u32 value;
};

__constant__ u32 table[4] = {10, 11, 12, 13};

__global__ void optional_load(u32* out, const u32* in) { out[threadIdx.x] = in ? *in : 7; }

__global__ void optional_volatile_load(u32* out, const volatile u32* in) { out[threadIdx.x] = in ? *in : 7; }

__global__ void load_by_few(u32* out, const u32* in, u32 count) { out[threadIdx.x] = threadIdx.x < count ? *in : 7; }

__global__ void optional_store(u32* out, u32* flag) {
  if (flag) *flag = 1;
  out[threadIdx.x] = 7;
}

__global__ void optional_atomic(u32* out, u32* total) {
  if (total) atomicMax(total, 3);
  out[threadIdx.x] = 7;
}

__global__ void constant_in_range(u32* out, u32 index) { out[threadIdx.x] = index < 4 ? table[index] : 7; }

__global__ void shared_in_range(u32* out, u32 index) {
  __shared__ u32 cells[THREADS];
  cells[threadIdx.x] = 3 * threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = index < THREADS ? cells[index] : 7;
}

__global__ void list_sum(u32* out, const Link* link) {
  u32 sum = 0;
  for (; link; link = link->next) {
    sum += link->value;
    if (!link->next) break;
    sum += link->next->value;
  }
  out[threadIdx.x] = sum;
}

int main() {
  u32 *out, *cell;
  Link* links;
  OK(cudaMallocManaged(&out, THREADS * sizeof *out));
  OK(cudaMallocManaged(&cell, sizeof *cell));
  OK(cudaMallocManaged(&links, 2 * sizeof *links));
  *cell = 5, links[0] = {links + 1, 100}, links[1] = {nullptr, 20};
  auto gives = [&](u32 wanted, auto kernel, auto... arguments) {
    for (u32 t = 0; t < THREADS; t++) out[t] = ~wanted;
    kernel<<<1, THREADS>>>(out, arguments...);
    bool is_right = !cudaDeviceSynchronize();
    for (u32 t = 0; t < THREADS; t++) is_right &= out[t] == wanted;
    return is_right;
  };
  EXPECT(gives(5, optional_load, cell) && gives(7, optional_load, nullptr));
  EXPECT(gives(5, optional_volatile_load, cell) && gives(7, optional_volatile_load, nullptr));
  EXPECT(gives(5, load_by_few, cell, THREADS) && gives(7, load_by_few, nullptr, 0));
  EXPECT(gives(7, optional_store, cell) && gives(7, optional_store, nullptr));
  EXPECT(gives(7, optional_atomic, cell) && gives(7, optional_atomic, nullptr));
  EXPECT(gives(12, constant_in_range, 2) && gives(7, constant_in_range, FAR));
  EXPECT(gives(6, shared_in_range, 2) && gives(7, shared_in_range, FAR));
  EXPECT(gives(140, list_sum, links) && gives(0, list_sum, nullptr));
}
