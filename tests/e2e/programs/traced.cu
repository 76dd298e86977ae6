// Work for `zluda trace`. The argument names the case.
#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <thread>

template <int STREAM>
__global__ void churn(unsigned* out, int steps) {
  unsigned value = threadIdx.x;
  for (int step = 0; step < steps; step++) value = value * value + step;
  out[32 * STREAM + threadIdx.x] = value;
}

// Runs a kernel in each of two streams at once, and gives the milliseconds that events measure.
void round_of_two(int steps, float (&times)[2]) {
  static unsigned* out;
  static cudaStream_t streams[2];
  static cudaEvent_t events[2][2];
  if (!out) {
    cudaMalloc(&out, 256);
    for (auto& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (auto& pair : events)
      for (auto& event : pair) cudaEventCreate(&event);
  }
  for (int i = 0; i < 2; i++) {
    cudaEventRecord(events[i][0], streams[i]);
    (i ? churn<1> : churn<0>)<<<1, 32, 0, streams[i]>>>(out, steps);
    cudaEventRecord(events[i][1], streams[i]);
  }
  cudaDeviceSynchronize();
  for (int i = 0; i < 2; i++) cudaEventElapsedTime(&times[i], events[i][0], events[i][1]);
}

// Prints each round's times. The last rounds are long enough for a busy host's pauses to matter little.
void overlap() {
  for (int steps = 256, long_rounds = 0; long_rounds < 12;) {
    float times[2];
    round_of_two(steps, times);
    printf("%f %f\n", times[0], times[1]);
    if (steps < 1 << 30 && (times[0] < 40 || times[1] < 40)) steps *= 2, long_rounds = 0;
    else long_rounds++;
  }
}

template <class... Arguments>
void call(const char* library, const char* function, Arguments... arguments) {
  ((int (*)(Arguments...))dlsym(dlopen(library, RTLD_NOW), function))(arguments...);
}

void ranges() {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringW(domain, L"caf\u00e9");
  nvtxRangeId_t handed_over = nvtxRangeStartA("across threads");
  int outer = nvtxRangePushA("set \"up\""), inner = nvtxRangePushW(L"libraries");
  void* handle;
  int plan;
  call("libcublas.so.13", "cublasCreate_v2", &handle);
  call("libcublasLt.so.13", "cublasLtCreate", &handle);
  call("libcudnn.so.9", "cudnnCreate", &handle);
  call("libcufft.so.12", "cufftCreate", &plan);
  int popped = nvtxRangePop();
  nvtxDomainRangePushEx(domain, &attributes);
  float times[2];
  round_of_two(1, times);
  nvtxMarkA("done");
  nvtxDomainRangePop(domain);
  nvtxRangePop();
  std::thread(nvtxRangeEnd, handed_over).join();
  printf("%d %d %d %d\n", outer, inner, popped, nvtxRangePop());
}

// The alarm ends it.
void hang() {
  cudaLaunchHostFunc(0, [](void*) { alarm(2), sleep(1000); }, nullptr);
  cudaStreamSynchronize(0);
}

void crash() { cudaDeviceGetPCIBusId((char*)8, 16, 0); }

void link(char** files) {
  const char* driver = "libcuda.so.1";
  CUlinkState linker;
  CUmodule module;
  void* image;
  size_t bytes;
  cudaFree(nullptr);
  call(driver, "cuLinkCreate_v2", 0, nullptr, nullptr, &linker);
  for (; *files; files++) call(driver, "cuLinkAddFile_v2", linker, CU_JIT_INPUT_PTX, *files, 0, nullptr, nullptr);
  call(driver, "cuLinkComplete", linker, &image, &bytes);
  call(driver, "cuModuleLoadData", &module, image);
}

int main(int, char** arguments) {
  if (!strcmp(arguments[1], "link")) link(arguments + 2);
  if (!strcmp(arguments[1], "overlap")) overlap();
  if (!strcmp(arguments[1], "ranges")) ranges();
  if (!strcmp(arguments[1], "hang")) hang();
  if (!strcmp(arguments[1], "crash")) crash();
  return cudaGetLastError();
}
