// Blocks of more than 512 threads, in more shapes than get code of their own.

#include "checks.h"

typedef unsigned long long u64;

__host__ __device__ unsigned seed(unsigned x, unsigned y, unsigned z, unsigned block) {
  return x * 7 + y * 1009 + z * 65537 + block;
}

// Registers, local memory and shared memory all carry values across barriers, which the last threads never reach.
__global__ void mix(unsigned* out, u64* total, int turns) {
  extern __shared__ unsigned row[];
  __shared__ u64 sum;
  unsigned me = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned staying = (blockDim.x * blockDim.y * blockDim.z - 1) / 32 * 32;
  if (me >= staying) return;
  if (me == 0) sum = 0;
  volatile unsigned own[5];
  unsigned value = seed(threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x);
  for (int turn = 0; turn < turns; turn++) {
    own[(me + turn) % 5] = value;
    row[me] = __shfl_xor_sync(~0u, value, 1);
    __syncthreads();
    value = 3 * own[(me + turn) % 5] + row[staying - 1 - me];
    value += __syncthreads_count(value & 1);
  }
  u64 before = atomicAdd(&sum, (u64)value << 8);
  atomicMax(total + 2, before);
  __syncthreads();
  if (me == staying - 1) total[blockIdx.x] = sum;
  out[blockIdx.x * 1024 + me] = value;
}

void check(dim3 block, int shared_bytes, unsigned* out, u64* total) {
  const int turns = 3;
  mix<<<2, block, shared_bytes>>>(out, total, turns);
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
  unsigned staying = (block.x * block.y * block.z - 1) / 32 * 32;
  for (unsigned index = 0; index < 2; index++) {
    std::vector<unsigned> values(staying);
    for (unsigned me = 0; me < staying; me++)
      values[me] = seed(me % block.x, me / block.x % block.y, me / block.x / block.y, index);
    for (int turn = 0; turn < turns; turn++) {
      std::vector<unsigned> old = values;
      unsigned odd = 0;
      for (unsigned me = 0; me < staying; me++) odd += 1 & (values[me] = 3 * old[me] + old[(staying - 1 - me) ^ 1]);
      for (unsigned& value : values) value += odd;
    }
    u64 sum = 0;
    for (unsigned me = 0; me < staying; me++) {
      EXPECT(out[index * 1024 + me] == values[me]);
      sum += (u64)values[me] << 8;
    }
    EXPECT(total[index] == sum);
  }
}

int main() {
  unsigned* out;
  u64* total;
  OK(cudaMallocManaged(&out, 2 * 1024 * sizeof *out));
  OK(cudaMallocManaged(&total, 3 * sizeof *total));
  const dim3 blocks[] = {{1024}, {33, 5, 5}, {513}, {32, 32}, {7, 11, 13}, {500}};
  for (dim3 block : blocks) check(block, 4096, out, total);
  check({1000}, 47 << 10, out, total);

  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, mix));
  EXPECT(attributes.maxThreadsPerBlock == 1024);
  int resident;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, mix, 1024, 4096));
  EXPECT(resident == 1);
}
