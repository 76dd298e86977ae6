// What real clients do, and NVIDIA's driver allows.

#include <cuda.h>

#include "checks.h"

// PyCUDA detaches from the primary context at exit.
static void detach_from_primary() {
  CUcontext context, current;
  OK(cudaFree(0));
  OK(cuCtxGetCurrent(&context));
  for (int time = 0; time < 2; time++) OK(cuCtxDetach(context));
  OK(cuCtxGetCurrent(&current));
  EXPECT(current == context);
  OK(cudaDeviceSynchronize());
}

// cudarc expects a wrong pair of flags to be called wrong, not unsupported.
static void instantiate_wrongly() {
  CUgraph graph;
  CUgraphExec exec;
  OK(cuGraphCreate(&graph, 0));
  int flags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
  EXPECT(cuGraphInstantiateWithFlags(&exec, graph, flags) == CUDA_ERROR_INVALID_VALUE);
}

// Triton's pipelined loops load before a barrier what they only use after a branch behind it, by
// when other warps have overwritten it.
__global__ void load_early(int* out, int rounds, int threshold) {
  __shared__ int tile[128];
  int sum = 0;
  tile[threadIdx.x] = threadIdx.x;
  for (int round = 0; round < rounds; round++) {
    __syncthreads();
    int first_warps = tile[threadIdx.x % 32];
    __syncthreads();
    int next = 0;
    if (round < threshold) next = out[128 + threadIdx.x];
    tile[threadIdx.x] = next;
    sum += first_warps;
  }
  out[threadIdx.x] = sum;
}

static void load_before_barrier() {
  int* out;
  OK(cudaMalloc(&out, 1024));
  OK(cudaMemset(out, 0, 1024));
  load_early<<<1, 128>>>(out, 1, 1);
  for (int thread : {5, 37, 127}) EXPECT(read_back(out + thread) == thread % 32);
}

int main() {
  load_before_barrier();
  detach_from_primary();
  instantiate_wrongly();
}
