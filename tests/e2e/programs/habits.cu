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

int main() {
  detach_from_primary();
  instantiate_wrongly();
}
