// What the driver recycles or buffers must never show: pooled and graph memory, compiled variants,
// texture slots, printed lines, and a context after its reset.

#include <random>
#include <thread>

#include "checks.h"

__device__ int mismatches;

__global__ void stamp(int* p, int n, int value) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) p[i] = value;
}

__global__ void check(const int* p, int n, int value) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    if (p[i] != value) atomicAdd(&mismatches, 1);
}

__global__ void check_texture(cudaTextureObject_t texture, int value) {
  if (tex1Dfetch<int>(texture, 0) != value) atomicAdd(&mismatches, 1);
}

__global__ void count_threads(int* count) { atomicAdd(count, blockDim.x); }

__global__ void say(int thread, int line) { printf("thread %d line %d\n", thread, line); }

__global__ void fail() { __trap(); }

static void expect_no_mismatch() {
  int count;
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpyFromSymbol(&count, mismatches, 4));
  EXPECT(count == 0);
}

template <class Work>
static void on_four_threads(Work work) {
  std::vector<std::thread> threads;
  for (int id = 0; id < 4; id++) threads.emplace_back(work, id);
  for (auto& thread : threads) thread.join();
}

// Keeps a few stamped allocations alive, and checks each just before it is freed.
static void churn(cudaStream_t stream, int seed, int steps) {
  std::mt19937 random(seed);

  struct {
    int *p, n, value;
  } live[4] = {};

  for (int step = 0; step < steps + 4; step++) {
    auto& slot = live[step < steps ? random() % 4 : step - steps];
    if (slot.p) check<<<1, 32, 0, stream>>>(slot.p, slot.n, slot.value);
    OK(cudaFreeAsync(slot.p, stream));
    if (step >= steps) continue;
    slot = {nullptr, int(1 + random() % 500), int(random())};
    OK(cudaMallocAsync(&slot.p, 4 * slot.n, stream));
    stamp<<<1, 32, 0, stream>>>(slot.p, slot.n, slot.value);
  }
}

static void pools() {
  cudaMemPool_t pool;
  size_t reserved;
  on_four_threads([](int id) { churn(cudaStreamPerThread, id, 100); });
  expect_no_mismatch();
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved));
  EXPECT(reserved == 0);
}

static void graph_memory() {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  size_t held;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  churn(cudaStreamPerThread, 9, 100);
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &held));
  EXPECT(held < 20 * 2000);
  OK(cudaGraphInstantiate(&exec, graph));
  for (int launch = 0; launch < 2; launch++) OK(cudaGraphLaunch(exec, cudaStreamPerThread));
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphExecDestroy(exec));
  expect_no_mismatch();
}

static void textures_and_block_shapes() {
  int* p;
  OK(cudaMalloc(&p, 2048));
  for (int half : {0, 1}) stamp<<<1, 32>>>(p + 256 * half, 1, half);
  for (int round = 0; round < 300; round++) {
    cudaTextureObject_t texture;
    cudaTextureDesc sampling{};
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {p + round % 2 * 256, cudaCreateChannelDesc<int>(), 4};
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    check_texture<<<1, 1>>>(texture, round % 2);
    OK(cudaDestroyTextureObject(texture));
  }
  expect_no_mismatch();
  on_four_threads([&](int) {
    for (int threads = 1; threads <= 6; threads++) count_threads<<<1, threads>>>(p);
  });
  EXPECT(read_back(p) == 4 * 91);
}

int main() {
  pools();
  graph_memory();
  textures_and_block_shapes();
  on_four_threads([](int id) {
    for (int line = 0; line < 50; line++) {
      say<<<1, 1, 0, cudaStreamPerThread>>>(id, line);
      if (line % 7 == 0) OK(cudaStreamSynchronize(cudaStreamPerThread));
    }
  });
  OK(cudaDeviceSynchronize());
  auto* nowhere = (char*)0x0bad0bad0000;
  EXPECT(cudaMemcpy(nowhere, nowhere + 8, 8, cudaMemcpyDefault) == cudaErrorInvalidValue);
  fail<<<1, 1>>>();
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
  OK(cudaDeviceReset());
  pools();
}
