// flags: -lcuda
// Device queries, context settings and limits, and the primary context's life.

#include <cudaProfiler.h>

#include "calls.h"

static int attribute(CUdevice_attribute which) {
  int value;
  CK(cuDeviceGetAttribute(&value, which, 0));
  return value;
}

static void state() {
  unsigned flags;
  int active;
  CK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  printf("primary: scheduling=%u active=%d\n", flags & CU_CTX_SCHED_MASK, active);
}

static size_t limit(CUlimit which) {
  size_t value = 12345;
  CK(cuCtxGetLimit(&value, which));
  return value;
}

static void notified(CUasyncNotificationInfo*, void*, CUasyncCallbackHandle) {}

static void queries() {
  int major, minor, value;
  size_t width;
  char text[64];
  CUdevprop old;
  CUdevResource resource;
  CUasyncCallbackHandle notification;
  DRC(cuDeviceComputeCapability(&major, &minor, 0));
  VAL(major == attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  DRC(cuDeviceGetProperties(&old, 0));
  printf("%d %d %d %d\n", old.maxThreadsPerBlock, old.SIMDWidth, old.maxThreadsDim[2],
         old.memPitch);
  DRC(cuDeviceGetTexture1DLinearMaxWidth(&width, CU_AD_FORMAT_FLOAT, 1, 0));
  VAL(width >= 1 << 27);
  DRC(cuDeviceGetName(text, 4, 0));
  VAL(strnlen(text, 4));
  DRC(cuDeviceGetPCIBusId(text, 5, 0));
  DRC(cuDeviceGetByPCIBusId(&value, "nonsense"));
  DRC(cuDeviceGetByPCIBusId(&value, "00ff:fe:1e.0"));
  DRC(cuDeviceGetExecAffinitySupport(&value, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0));
  VAL(value);
  DRC(cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
  VAL(resource.sm.smCount == attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  DRC(cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_INVALID));
  CUatomicOperation operations[] = {CU_ATOMIC_OPERATION_INTEGER_ADD, (CUatomicOperation)99};
  unsigned can[2];
  DRC(cuDeviceGetHostAtomicCapabilities(can, operations, 1, 0));
  VAL(can[0] || !attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED));
  DRC(cuDeviceGetHostAtomicCapabilities(can, operations, 2, 0));
  DRC(cuDeviceGetP2PAtomicCapabilities(can, operations, 1, 0, 0));
  DRC(cuDeviceGetP2PAttribute(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 0));
  DRC(cuDeviceRegisterAsyncNotification(0, notified, nullptr, &notification));
  DRC(cuDeviceUnregisterAsyncNotification(0, notification));
}

static void primary_context() {
  CUcontext primary;
  CUdevice device;
  CUdeviceptr p;
  unsigned version;
  u64 id, next_id;
  DRC(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD));
  DRC(cuDevicePrimaryCtxSetFlags(0, 3));
  DRC(cuDevicePrimaryCtxSetFlags(0, 0x1000));
  state();
  primary = use_primary_context();
  state();
  CK(cuCtxGetId(primary, &id));
  DRC(cuCtxDestroy(primary));
  DRC(cuDevicePrimaryCtxReset(0));
  state();
  DRC(cuMemAlloc(&p, 16));
  DRC(cuCtxGetDevice(&device));
  DRC(cuCtxGetApiVersion(primary, &version));
  DRC(cuCtxSetCurrent(primary));
  DRC(cuDevicePrimaryCtxRetain(&primary, 0));
  DRC(cuMemAlloc(&p, 16));
  CK(cuCtxGetId(nullptr, &next_id));
  VAL(id != next_id);
  DRC(cuDevicePrimaryCtxRelease(0));
  state();
  DRC(cuDevicePrimaryCtxRelease(0));
  state();
  DRC(cuDevicePrimaryCtxRelease(0));
  DRC(call_version("cuDevicePrimaryCtxRelease", 7000, 0));
  CK(cuDevicePrimaryCtxRetain(&primary, 0));
  DRC(call_version("cuDevicePrimaryCtxRelease", 7000, 0));
  state();
  CK(cuDevicePrimaryCtxRetain(&primary, 0));
  CK(cuDevicePrimaryCtxRetain(&primary, 0));
  DRC(call_version("cuDevicePrimaryCtxReset", 7000, 0));
  state();
  DRC(cuDevicePrimaryCtxRelease(0));
  CK(cuCtxSetCurrent(nullptr));
}

static void settings() {
  CUcontext context, same, other;
  CUfunc_cache cache;
  CUsharedconfig banks;
  CUexecAffinityParam affinity;
  CUdevResource resource;
  unsigned flags, version;
  size_t value, total;
  int least, greatest;
  DRC(cuCtxCreate(&context, nullptr, 0x1000, 0));
  DRC(call_version("cuCtxCreate", 3020, &context, 0u, 0));
  DRC(cuCtxGetApiVersion(context, &version));
  VAL(version);
  DRC(cuCtxSetFlags(CU_CTX_SCHED_SPIN));
  CK(cuCtxGetFlags(&flags));
  VAL(flags & CU_CTX_SCHED_MASK);
  DRC(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
  DRC(cuCtxSetCacheConfig((CUfunc_cache)9));
  DRC(cuCtxGetCacheConfig(&cache));
  VAL(cache);
  DRC(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
  DRC(cuCtxGetSharedMemConfig(&banks));
  VAL(banks);
  DRC(cuCtxGetStreamPriorityRange(&least, &greatest));
  VAL(least);
  DRC(cuCtxResetPersistingL2Cache());
  DRC(cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
  DRC(cuCtxGetDevResource(context, &resource, CU_DEV_RESOURCE_TYPE_SM));
  VAL(resource.sm.smCount == attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  DRC(cuMemGetInfo(&value, &total));
  VAL(value <= total);
  DRC(cuProfilerStart());
  DRC(cuProfilerStop());
  puts("# limits");
  DRC(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1001));
  VAL(limit(CU_LIMIT_STACK_SIZE));
  DRC(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1 << 20));
  DRC(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 16 << 20));
  VAL(limit(CU_LIMIT_PRINTF_FIFO_SIZE));
  DRC(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1000));
  VAL(limit(CU_LIMIT_MALLOC_HEAP_SIZE));
  DRC(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 10000001));
  VAL(limit(CU_LIMIT_MALLOC_HEAP_SIZE));
  VAL(limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT));
  DRC(cuCtxSetLimit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 32));
  VAL(limit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY));
  DRC(cuCtxSetLimit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 256));
  DRC(cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0));
  DRC(cuCtxGetLimit(&value, CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH));
  DRC(cuCtxGetLimit(&value, CU_LIMIT_SHMEM_SIZE));
  VAL(limit(CU_LIMIT_CIG_ENABLED));
  DRC(cuCtxSetLimit(CU_LIMIT_CIG_ENABLED, 1));
  puts("# peers on one device, and attaching");
  CK(cuCtxCreate(&other, nullptr, 0, 0));
  DRC(cuCtxEnablePeerAccess(context, 0));
  DRC(cuCtxEnablePeerAccess(other, 0));
  DRC(cuCtxDisablePeerAccess(context));
  DRC(cuCtxAttach(&same, 0));
  VAL(same == other);
  DRC(cuCtxDetach(other));
  DRC(cuCtxSynchronize());
  DRC(cuCtxDetach(other));
  CK(cuCtxGetCurrent(&same));
  VAL(same == context);
}

static int messages;

static void logs() {
  CUlogsCallbackHandle listener;
  CUlogIterator start, position;
  CUmodule module;
  char text[25600];
  size_t size = sizeof text;
  use_primary_context();
  auto count = [](void*, CUlogLevel, char* message, size_t length) {
    messages += length && *message;
  };
  DRC(cuLogsRegisterCallback(count, nullptr, &listener));
  DRC(cuLogsCurrent(&start, 0));
  DRC(cuModuleLoadData(&module, PTX_HEADER "nonsense"));
  DRC(cuLogsDumpToMemory(&(position = start), text, &size, 0));
  VAL(size > 0 && position != start);
  DRC(cuLogsDumpToMemory(&position, text, &(size = sizeof text), 0));
  VAL(size);
  DRC(cuLogsDumpToFile(&start, "/dev/null", 0));
  VAL(start == position);
  DRC(cuLogsUnregisterCallback(listener));
  VAL(messages > 0);
}

int main() {
  in_own_process("queries", queries);
  in_own_process("the primary context", primary_context);
  in_own_process("settings", settings);
  in_own_process("the log", logs);
}
