// flags: -lcuda
// What still works after a fault, after a context's end, in a forked child, and during exit.

#include "calls.h"

static const char ptx[] = PTX_HEADER ".visible .entry fail() { trap; }";

static void after_fault() {
  CUcontext context = use_primary_context();
  const CUstream stream = new_stream();
  const CUevent event = new_event();
  const CUfunction fail = load_function(ptx, "fail");
  CUdeviceptr p = zeroed(16);
  CUgraph graph;
  CUdevice device;
  CUmodule module;
  size_t size;
  unsigned flags;
  static CUresult told, called;
  Gate gate(stream);
  CK(cuLaunchKernel(fail, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
  CK(cuEventRecord(event, stream));
  CK(cuLaunchHostFunc(stream, [](void*) { called = CUDA_ERROR_UNKNOWN; }, nullptr));
  CK(cuStreamAddCallback(
      stream, [](CUstream, CUresult status, void*) { told = status; }, nullptr, 0));
  gate.open = true;
  DRC(cuEventSynchronize(event));
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  VAL(told);
  VAL(called);
  DRC(cuStreamQuery(stream));
  DRC(cuCtxGetDevice(&device));
  DRC(cuCtxGetFlags(&flags));
  DRC(cuCtxPushCurrent(context));
  DRC(cuMemGetInfo(&size, &size));
  DRC(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, p));
  DRC(cuModuleLoadData(&module, ptx));
  DRC(cuGraphCreate(&graph, 0));
  DRC(cuMemFree(p));
  DRC(cuEventDestroy(event));
  DRC(cuStreamDestroy(stream));
  DRC(cuDevicePrimaryCtxReset(0));
}

static void after_context() {
  CUcontext context;
  CUdeviceptr pooled;
  void* pinned;
  unsigned type;
  CK(cuCtxCreate(&context, nullptr, 0, 0));
  const CUdeviceptr p = zeroed(16);
  CK(cuMemAllocHost(&pinned, 16));
  CK(cuMemAllocAsync(&pooled, 16, nullptr));
  CK(cuMemsetD32(pooled, 5, 1));
  CK(cuCtxSynchronize());
  CK(cuCtxDestroy(context));
  DRC(cuMemFree(p));
  use_primary_context();
  DRC(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pinned));
  DRC(cuMemFree(p));
  DRC(cuMemcpyDtoH(&type, pooled, 4));
  VAL(type);
  DRC(cuMemFree(pooled));
}

static void without_context() {
  CUdeviceptr p;
  void* pinned;
  CUstream stream;
  CUgraph graph;
  unsigned type;
  use_primary_context();
  p = zeroed(16);
  stream = new_stream();
  const CUevent event = new_event();
  CK(cuMemAllocHost(&pinned, 16));
  CK(cuCtxSetCurrent(nullptr));
  DRC(cuMemsetD8Async(p, 1, 16, stream));
  DRC(cuEventRecord(event, stream));
  DRC(cuEventSynchronize(event));
  DRC(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, p));
  DRC(cuMemGetAddressRange(&p, nullptr, p));
  DRC(cuMemHostGetFlags(&type, pinned));
  DRC(cuMemFree(0));
  DRC(cuMemFree(p));
  DRC(cuMemFreeHost(pinned));
  DRC(cuStreamDestroy(stream));
  DRC(cuGraphCreate(&graph, 0));
}

static void after_fork() {
  int count;
  use_primary_context();
  if (fork()) return (void)wait(nullptr);
  DRC(cuDeviceGetCount(&count));
  DRC(cuInit(0));
  DRC(cuDriverGetVersion(&count));
}

static void at_exit() {
  CUdeviceptr p;
  VAL(cuMemAlloc(&p, 16));
}

int main() {
  in_own_process("after a fault", after_fault);
  in_own_process("after a context's end", after_context);
  in_own_process("with no current context", without_context);
  in_own_process("in a forked child", after_fork);
  puts("# exit handlers from after and from before cuInit");
  atexit(at_exit);
  use_primary_context();
  atexit(at_exit);
}
