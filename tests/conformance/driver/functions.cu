// flags: -lcuda
// Loading and linking from files, the attributes of functions and kernels, occupancy, and the forms
// of a launch.

#include "calls.h"

static const char ptx[] = PTX_HEADER R"(
.visible .global .attribute(.managed) .align 4 .u32 shared_with_host = 41;
.visible .global .align 4 .u32 ordinary;
.visible .entry exact() .reqntid 32, 2 { ret; }
.visible .entry bounded() .maxntid 64 { ret; }
.visible .entry next(.param .u64 out) {
  .reg .u64 p; .reg .u32 a;
  ld.param.u64 p, [out];
  atom.global.add.u32 a, [shared_with_host], 1;
  st.global.u32 [p], a;
  ret;
})";

static CUresult launch(CUfunction f, unsigned x, unsigned y, unsigned shared = 0) {
  return cuLaunchKernel(f, 1, 1, 1, x, y, 1, shared, nullptr, nullptr, nullptr);
}

static void kernels() {
  CUlibrary library, owner;
  CUkernel kernel;
  CUfunction f;
  CUdeviceptr p;
  size_t size;
  int value;
  const auto dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  CK(cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  DRC(cuLibraryGetManaged(&p, &size, library, "ordinary"));
  DRC(cuLibraryGetManaged(nullptr, nullptr, library, "shared_with_host"));
  DRC(cuLibraryGetManaged(&p, &size, library, "shared_with_host"));
  VAL(++*(u32*)p);
  CK(cuLibraryGetKernel(&kernel, library, "next"));
  VAL(run_once((CUfunction)kernel));
  VAL(*(u32*)p);
  CK(cuLibraryGetKernel(&kernel, library, "bounded"));
  DRC(cuKernelGetLibrary(&owner, kernel));
  VAL(owner == library);
  DRC(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_SHARED, 0));
  DRC(cuKernelSetAttribute(dynamic, 50000, kernel, 0));
  DRC(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NUM_REGS, 5, kernel, 0));
  CK(cuKernelGetFunction(&f, kernel));
  CK(cuFuncGetAttribute(&value, dynamic, f));
  VAL(value);
  DRC(launch(f, 1, 1, 50000));
  DRC(cuFuncSetAttribute(f, dynamic, 100));
  DRC(launch(f, 1, 1, 101));
  CK(cuKernelGetAttribute(&value, dynamic, kernel, 0));
  VAL(value);
  DRC(cuFuncSetCacheConfig(f, CU_FUNC_CACHE_PREFER_EQUAL));
  DRC(cuFuncSetSharedMemConfig(f, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE));
  DRC(launch(f, 13, 5));
  DRC(launch(f, 8, 8));
  CK(cuLibraryGetKernel(&kernel, library, "exact"));
  DRC(launch((CUfunction)kernel, 64, 1));
  DRC(launch((CUfunction)kernel, 32, 2));
  DRC(cuLibraryUnload(nullptr));
}

static void modules() {
  CUmodule module;
  CUfunction f;
  CUfunctionLoadingState state;
  CUmoduleLoadingMode mode;
  CUlinkState linker;
  void* image;
  size_t size, offset;
  char path[] = "/tmp/functions-XXXXXX";
  int file = mkstemp(path);
  CK(file < 0 || write(file, ptx, strlen(ptx)) < 0 || close(file));
  DRC(cuModuleGetLoadingMode(&mode));
  VAL(mode);
  CK(cuLinkCreate(0, nullptr, nullptr, &linker));
  DRC(cuLinkAddFile(linker, CU_JIT_INPUT_PTX, "no-such-file", 0, nullptr, nullptr));
  CK(cuLinkDestroy(linker));
  CK(cuLinkCreate(0, nullptr, nullptr, &linker));
  DRC(cuLinkAddFile(linker, CU_JIT_INPUT_PTX, path, 0, nullptr, nullptr));
  unlink(path);
  CK(cuLinkComplete(linker, &image, &size));
  DRC(cuModuleLoadFatBinary(&module, image));
  CK(cuModuleLoadData(&module, image));
  CK(cuModuleGetFunction(&f, module, "next"));
  DRC(cuFuncIsLoaded(&state, f));
  VAL(state);
  DRC(cuFuncLoad(f));
  DRC(cuFuncGetParamInfo(f, 0, &offset, &size));
  VAL(size);
  VAL(run_once(f));
  char info[64] = "untouched", errors[8] = "";
  CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                            CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                            (CUjit_option)999};
  void* values[] = {info, (void*)sizeof info, errors, (void*)sizeof errors, nullptr};
  DRC(cuModuleLoadDataEx(&module, ptx, 5, options, values));
  DRC(cuModuleLoadDataEx(&module, PTX_HEADER "nonsense", 4, options, values));
  printf("info=%zu %zu errors=%zu %zu\n", strlen(info), (size_t)values[1], strnlen(errors, 8),
         (size_t)values[3]);
}

static void occupancy(CUfunction f) {
  int blocks, same, grid, block;
  size_t room;
  DRC(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f, 0, 0));
  DRC(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f, 64, 0));
  DRC(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&same, f, 64, 0, 1));
  VAL(blocks > 0 && blocks == same);
  DRC(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&same, f, 64, 0, 2));
  DRC(cuOccupancyMaxPotentialBlockSize(&grid, &block, f, nullptr, 0, 100));
  VAL(block > 0 && block <= 100);
  auto per_thread = [](int threads) -> size_t { return threads * 200; };
  DRC(cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &block, f, per_thread, 0, 0, 0));
  VAL(block > 0 && block * 200 <= 49152);
  DRC(cuOccupancyAvailableDynamicSMemPerBlock(&room, f, 1, 64));
  VAL(room >= 49152);
  DRC(cuOccupancyAvailableDynamicSMemPerBlock(&room, f, 1000, 64));
}

static void launches(Log& log) {
  const CUstream stream = new_stream();
  const CUevent started = new_event(CU_EVENT_DISABLE_TIMING);
  CUlaunchAttribute attributes[4]{{CU_LAUNCH_ATTRIBUTE_IGNORE},
                                  {CU_LAUNCH_ATTRIBUTE_PRIORITY},
                                  {CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT},
                                  {(CUlaunchAttributeID)99}};
  attributes[2].value.launchCompletionEvent.event = started;
  CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, attributes, 3};
  log.digit = 1;
  DRC(cuLaunchKernelEx(&config, log.function, log.args, nullptr));
  DRC(cuEventSynchronize(started));
  config.numAttrs = 4;
  DRC(cuLaunchKernelEx(&config, log.function, log.args, nullptr));
  log.digit = 2;
  DRC(cuLaunchCooperativeKernel(log.function, 1, 1, 1, 1, 1, 1, 0, stream, log.args));
  VAL(log.take());
  u64 packed[4] = {log.p, 3};
  for (size_t size : {12, 16, 32}) {
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, packed,
                     CU_LAUNCH_PARAM_END};
    DRC(cuLaunchKernel(log.function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra));
  }
  VAL(log.take());
  CUcontext other;
  CK(cuCtxCreate(&other, nullptr, 0, 0));
  DRC(log.append(4, nullptr));
  DRC(log.append(5, stream));
  DRC(cuEventRecord(started, nullptr));
  CK(cuCtxDestroy(other));
  VAL(log.take());
}

int main() {
  begin();
  Log log;
  puts("# kernels");
  kernels();
  puts("# modules");
  modules();
  puts("# occupancy");
  occupancy(log.function);
  puts("# launches");
  launches(log);
}
