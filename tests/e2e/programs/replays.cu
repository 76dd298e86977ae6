// Launches a graph of two branches ten times, and then five times more with a change before each.

#include <cstdio>

__global__ void add(int* sum, int term) { *sum += term; }

int main() {
  int *sums, found[2];
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t nodes[20];
  cudaMalloc(&sums, sizeof found);
  cudaMemset(sums, 0, sizeof found);
  cudaGraphCreate(&graph, 0);
  int *sum, term = 1;
  void* arguments[] = {&sum, &term};
  cudaKernelNodeParams launch = {(void*)add, 1, 1, 0, arguments};
  for (int i = 0; i < 20; i++) {
    sum = sums + i % 2;
    cudaGraphAddKernelNode(nodes + i, graph, i < 2 ? nullptr : nodes + i - 2, i >= 2, &launch);
  }
  cudaGraphInstantiate(&executable, graph);
  for (int i = 0; i < 15; i++) {
    term = i;
    if (i >= 10) cudaGraphExecKernelNodeSetParams(executable, nodes[19], &launch);
    cudaGraphLaunch(executable, 0);
    cudaDeviceSynchronize();
  }
  cudaMemcpy(found, sums, sizeof found, cudaMemcpyDeviceToHost);
  printf("%d %d", found[0], found[1]);
  return cudaGetLastError();
}
