// flags: -lcuda
// What a stream says of itself, callbacks, waiting on memory, and events of a whole context.

#include "calls.h"

static void queries(CUcontext context) {
  CUstream a, b = new_stream();
  CUcontext owner;
  CUgreenCtx green;
  CUdevice device;
  CUstreamAttrValue value{};
  unsigned flags;
  int priority;
  u64 id, other;
  DRC(cuStreamCreateWithPriority(&a, CU_STREAM_NON_BLOCKING, 5));
  DRC(cuStreamGetPriority(a, &priority));
  VAL(priority);
  for (CUstream stream : {a, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    CK(cuStreamGetFlags(stream, &flags));
    CK(cuStreamGetCtx(stream, &owner));
    CK(cuStreamGetDevice(stream, &device));
    CK(cuStreamGetGreenCtx(stream, &green));
    CK(cuStreamGetId(stream, &id));
    CK(cuStreamGetId(nullptr, &other));
    printf("flags=%u context=%d device=%d green=%d is_null=%d\n", flags, owner == context, device,
           green != nullptr, id == other);
  }
  DRC(cuStreamDestroy(CU_STREAM_LEGACY));
  DRC(cuStreamDestroy(CU_STREAM_PER_THREAD));
  const auto policy = CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY;
  DRC(cuStreamGetAttribute(a, policy, &value));
  VAL(value.syncPolicy);
  value.syncPolicy = CU_SYNC_POLICY_YIELD;
  DRC(cuStreamSetAttribute(a, policy, &value));
  DRC(cuStreamCopyAttributes(b, a));
  CK(cuStreamGetAttribute(b, policy, &(value = {})));
  VAL(value.syncPolicy);
  DRC(cuStreamSetAttribute(a, policy, &(value = {})));
  DRC(cuStreamSetAttribute(a, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value));
  DRC(cuStreamGetAttribute(a, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
}

static CUresult inside[3];

static void callbacks() {
  const CUstream stream = new_stream();
  auto call_driver = [](void*) {
    CUdeviceptr p;
    CUcontext context;
    inside[0] = cuMemAlloc(&p, 16);
    inside[1] = cuCtxGetCurrent(&context);
  };
  auto callback = [](CUstream seen, CUresult status, void* given) {
    inside[2] = seen == given ? status : CUDA_ERROR_UNKNOWN;
  };
  inside[2] = CUDA_ERROR_NOT_READY;
  DRC(cuLaunchHostFunc(stream, call_driver, nullptr));
  DRC(cuStreamAddCallback(stream, callback, stream, 0));
  DRC(cuStreamAddCallback(stream, callback, stream, 1));
  DRC(cuLaunchHostFunc(stream, nullptr, nullptr));
  DRC(cuStreamSynchronize(stream));
  for (CUresult result : inside) VAL(result);
}

static void values(Log& log) {
  const CUstream a = new_stream(CU_STREAM_NON_BLOCKING), b = new_stream(CU_STREAM_NON_BLOCKING);
  const CUdeviceptr word = zeroed(16);
  DRC(cuStreamWaitValue64(a, word, 1ull << 40, CU_STREAM_WAIT_VALUE_AND));
  CK(log.append(2, a));
  DRC(cuStreamQuery(a));
  CK(log.append(1, b));
  DRC(cuStreamWriteValue64(b, word, 3ull << 40, 0));
  VAL(log.take());
  CUstreamBatchMemOpParams batch[2]{};
  batch[0].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, word + 8, {7}};
  batch[1].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, word + 8, {7}, CU_STREAM_WAIT_VALUE_EQ};
  DRC(cuStreamBatchMemOp(a, 2, batch, 0));
  DRC(cuStreamSynchronize(a));
  VAL(download<u32>(word, 3)[2]);
  DRC(cuStreamBatchMemOp(a, 0, batch, 0));
  DRC(cuStreamWriteValue64(a, word + 4, 0, 0));
  DRC(cuStreamWaitValue32(a, word, 0, 9));
}

static void events(CUcontext context, Log& log) {
  const CUstream a = new_stream(CU_STREAM_NON_BLOCKING), b = new_stream(CU_STREAM_NON_BLOCKING),
                 blocking = new_stream();
  const CUevent all = new_event(), later = new_event();
  float ms;
  DRC(cuEventRecordWithFlags(all, a, CU_EVENT_RECORD_EXTERNAL));
  DRC(cuStreamWaitEvent(a, all, CU_EVENT_WAIT_EXTERNAL));
  Gate gate(a);
  CK(log.append(1, a));
  DRC(cuCtxRecordEvent(context, all));
  DRC(cuEventQuery(all));
  DRC(cuCtxWaitEvent(context, all));
  CK(log.append(2, b));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  DRC(cuStreamQuery(b));
  gate.open = true;
  VAL(log.take());
  Gate second(blocking);
  DRC(cuStreamQuery(nullptr));
  second.open = true;
  DRC(cuStreamSynchronize(nullptr));
  DRC(cuStreamQuery(blocking));
  DRC(cuEventRecordWithFlags(all, a, 0));
  CK(cuEventSynchronize(all));
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  CK(cuEventRecord(later, a));
  CK(cuEventSynchronize(later));
  DRC(cuEventElapsedTime(&ms, later, all));
  VAL(ms < 0);
}

int main() {
  const CUcontext context = begin();
  Log log;
  CK(log.append(0, nullptr));  // Loading a kernel may synchronise, so get it over with.
  log.take();
  puts("# queries");
  queries(context);
  puts("# callbacks");
  callbacks();
  puts("# values");
  values(log);
  puts("# events");
  events(context, log);
}
