// What the programs of `driver/` share. They use the driver API of CUDA 13 alone.

#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

// `append` adds a decimal digit to a number, which then spells out the order in which kernels ran.
inline const char* const append_ptx = PTX_HEADER R"(
.visible .entry append(.param .u64 log, .param .u32 digit) {
  .reg .u64 p, a, d;
  ld.param.u64 p, [log];
  ld.param.u32 d, [digit];
  ld.global.u64 a, [p];
  mad.lo.u64 a, a, 10, d;
  st.global.u64 [p], a;
  ret;
})";

inline CUfunction load_function(const char* ptx, const char* name) {
  CUmodule module;
  CUfunction function;
  CK(cuModuleLoadData(&module, ptx));
  CK(cuModuleGetFunction(&function, module, name));
  return function;
}

inline CUcontext begin() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  return use_primary_context();
}

// For a part that must start with a fresh driver.
inline void in_own_process(const char* title, void (*part)()) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  printf("# %s\n", title);
  if (!fork()) {
    CK(cuInit(0));
    part();
    exit(0);
  }
  int status;
  wait(&status);
  VAL(status);
}

inline CUdeviceptr zeroed(size_t bytes) {
  CUdeviceptr p;
  CK(cuMemAlloc(&p, bytes));
  CK(cuMemsetD8(p, 0, bytes));
  CK(cuCtxSynchronize());
  return p;
}

inline CUstream new_stream(unsigned flags = 0) {
  CUstream stream;
  CK(cuStreamCreate(&stream, flags));
  return stream;
}

inline CUevent new_event(unsigned flags = 0) {
  CUevent event;
  CK(cuEventCreate(&event, flags));
  return event;
}

inline CUgraph new_graph() {
  CUgraph graph;
  CK(cuGraphCreate(&graph, 0));
  return graph;
}

// An entry point as an older toolkit knew it.
template <class... Arguments>
inline CUresult call_version(const char* name, int version, Arguments... arguments) {
  void* function;
  CK(cuGetProcAddress(name, &function, version, 0, nullptr));
  return ((CUresult(*)(Arguments...))function)(arguments...);
}

// A number on the device, and the launches that append to it.
struct Log {
  CUfunction function = load_function(append_ptx, "append");
  CUdeviceptr p = zeroed(16);
  u32 digit;
  void* args[2] = {&p, &digit};

  CUresult append(u32 next, CUstream stream) {
    digit = next;
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, args, nullptr);
  }

  CUDA_KERNEL_NODE_PARAMS node(u32 next) {
    digit = next;
    return {function, 1, 1, 1, 1, 1, 1, 0, args};
  }

  // Waits for all work, and starts the next number.
  u64 take() {
    CK(cuCtxSynchronize());
    u64 value = download<u64>(p, 1)[0];
    CK(cuMemsetD8(p, 0, 8));
    CK(cuCtxSynchronize());
    return value;
  }
};

constexpr CUmemLocation DEVICE_0{CU_MEM_LOCATION_TYPE_DEVICE, 0},
    HOST{CU_MEM_LOCATION_TYPE_HOST, 0};
constexpr CUmemAllocationType PINNED = CU_MEM_ALLOCATION_TYPE_PINNED;
