// flags: -Wno-deprecated-declarations
// Calls of the runtime that reach the driver in ways of their own.

#include "kit.h"

__device__ u32 table[4] = {5, 6, 7, 8};
__managed__ u32 seen = 1;

__global__ void follow() { seen += table[2]; }

__global__ void say(int n) { printf("kernel %d\n", n); }

__global__ void add(u32* p, u32 amount) { p[threadIdx.x] += amount; }

__global__ void read_layer(cudaTextureObject_t texture, float* out) {
  *out = tex1DLayered<float>(texture, 1.5f, 2);
}

static void printing(cudaStream_t stream) {
  say<<<1, 1, 0, stream>>>(1);
  CK(cudaLaunchHostFunc(stream, [](void*) { puts("host function"); }, nullptr));
  CK(cudaStreamSynchronize(stream));
  say<<<1, 1>>>(2);
  CK(cudaDeviceSynchronize());
}

static void arrays() {
  Rng rng{3};
  auto values = generate<float>(24, [&] { return rng.real(); });
  std::vector<float> back(24);
  const auto format = cudaCreateChannelDesc<float>();
  cudaArray_t flat, other, layered;
  cudaExtent extent;
  unsigned flags;
  CK(cudaMallocArray(&flat, &format, 8, 3));
  CK(cudaMallocArray(&other, &format, 8, 3));
  RC(cudaMemcpyToArray(flat, 0, 0, values.data(), 96, cudaMemcpyHostToDevice));
  RC(cudaMemcpyToArray(flat, 8, 0, values.data(), 68, cudaMemcpyHostToDevice));
  RC(cudaMemcpy2DArrayToArray(other, 0, 0, flat, 0, 0, 32, 3));
  RC(cudaMemcpyFromArray(back.data(), other, 4, 0, 88, cudaMemcpyDeviceToHost));
  show("wrapped", back);
  CK(cudaMalloc3DArray(&layered, &format, {8, 0, 3}, cudaArrayLayered));
  RC(cudaArrayGetInfo(nullptr, &extent, &flags, layered));
  printf("%zu %zu %zu %u\n", extent.width, extent.height, extent.depth, flags);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {values.data(), 32, 8, 1};
  copy.dstArray = layered;
  copy.extent = {8, 1, 3};
  copy.kind = cudaMemcpyHostToDevice;
  RC(cudaMemcpy3D(&copy));
  cudaTextureObject_t texture;
  cudaResourceDesc resource{cudaResourceTypeArray, {{layered}}};
  cudaTextureDesc sampling{};
  Dev<float> out(1);
  CK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  read_layer<<<1, 1>>>(texture, out);
  VAL(out.get()[0] == values[17]);
  RC(cudaDestroyTextureObject(texture));
  RC(cudaFreeArray(nullptr));
}

static void pitched(cudaStream_t stream) {
  cudaPitchedPtr volume;
  u8* host;
  CK(cudaMalloc3D(&volume, {40, 6, 5}));
  CK(cudaMallocHost(&host, 1200));
  RC(cudaMemset3DAsync(volume, 1, {40, 6, 5}, stream));
  RC(cudaMemset3DAsync(volume, 2, {7, 6, 2}, stream));
  RC(cudaMemset2DAsync((u8*)volume.ptr + 33, volume.pitch, 3, 7, 30, stream));
  RC(cudaMemcpy2DAsync(host, 40, volume.ptr, volume.pitch, 40, 30, cudaMemcpyDefault, stream));
  RC(cudaMemcpy2DAsync(host + 35, 40, (u8*)volume.ptr + 3, volume.pitch, 10, 4, cudaMemcpyDefault,
                       stream));
  CK(cudaStreamSynchronize(stream));
  show("volume", std::vector<u8>(host, host + 1200));
}

static void graphs(cudaStream_t stream) {
  Dev<u32> words(4);
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaGraphNode_t kernel, to_symbol, from_symbol;
  cudaKernelNodeParams params;
  cudaMemcpy3DParms copy;
  cudaEvent_t start, stop;
  size_t one = 1;
  u32 host[4];
  float ms;
  CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<1, 4, 0, stream>>>(words, 3);
  CK(cudaStreamEndCapture(stream, &graph));
  CK(cudaGraphGetNodes(graph, &kernel, &one));
  RC(cudaGraphAddMemcpyNodeToSymbol(&to_symbol, graph, &kernel, 1, table, words, 8, 4,
                                    cudaMemcpyDeviceToDevice));
  RC(cudaGraphAddMemcpyNodeFromSymbol(&from_symbol, graph, &to_symbol, 1, host, table, 16, 0,
                                      cudaMemcpyDeviceToHost));
  RC(cudaGraphMemcpyNodeGetParams(from_symbol, &copy));
  printf("kind=%d width=%zu\n", copy.kind, copy.extent.width);
  CK(cudaGraphKernelNodeGetParams(kernel, &params));
  CK(cudaGraphInstantiate(&exec, graph));
  CK(cudaEventCreate(&start));
  CK(cudaEventCreate(&stop));
  CK(cudaEventRecord(start));
  for (u32 amount : {10, 200}) {
    params.kernelParams[1] = &amount;
    RC(cudaGraphExecKernelNodeSetParams(exec, kernel, &params));
    RC(cudaGraphLaunch(exec, nullptr));
  }
  CK(cudaEventRecord(stop));
  CK(cudaEventSynchronize(stop));
  RC(cudaEventElapsedTime(&ms, start, stop));
  printf("%u %u %u %u\n", host[0], host[1], host[2], host[3]);
}

int main(int argc, char** argv) {
  start(argc, argv);
  unsigned flags;
  cudaStream_t stream;
  cudaFunction_t function;
  const char* name;
  void* entry;
  RC(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
  seen += 100;
  follow<<<1, 1>>>();
  CK(cudaDeviceSynchronize());
  VAL(seen);
  RC(cudaGetDeviceFlags(&flags));
  VAL(flags);
  RC(cudaGetFuncBySymbol(&function, (void*)add));
  RC(cudaFuncGetName(&name, (void*)add));
  puts(name);
  RC(cudaGetDriverEntryPointByVersion("cuMemAlloc", &entry, 12000, cudaEnableDefault));
  RC(cudaCtxResetPersistingL2Cache());
  CK(cudaStreamCreate(&stream));
  printing(stream);
  arrays();
  pitched(stream);
  graphs(stream);
  puts("# resets");
  for (int round = 0; round < 2; round++) {
    RC(cudaDeviceReset());
    RC(cudaInitDevice(0, 0, 0));
    Dev<u32> word(1);
    std::thread([&] { add<<<1, 1>>>(word, 9); }).join();
    VAL(word.get()[0]);
  }
}
