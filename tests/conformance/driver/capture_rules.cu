// flags: -lcuda
// What each call does to a capture in progress.

#include "calls.h"

static CUstream a, b, free_running;
static CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Makes a call during a capture on `a`, and prints its result, that of the capture, and its size.
template <class Call>
static void during(const char* text, Call call) {
  CUgraph graph = nullptr;
  size_t nodes = 0;
  CK(cuStreamBeginCapture(a, mode));
  const CUresult result = call(), ended = cuStreamEndCapture(a, &graph);
  if (!ended) CK(cuGraphGetNodes(graph, nullptr, &nodes));
  printf("%s -> %d, then %d with %zu nodes\n", text, result, ended, nodes);
  CK(cuCtxSynchronize());
}

#define DURING(...) during(#__VA_ARGS__, [&] { return __VA_ARGS__; })

template <class Call>
static CUresult elsewhere(Call call) {
  CUresult result;
  CUcontext context;
  CK(cuCtxGetCurrent(&context));
  std::thread([&] { cuCtxSetCurrent(context), result = call(); }).join();
  return result;
}

int main() {
  begin();
  a = new_stream(CU_STREAM_NON_BLOCKING), b = new_stream(CU_STREAM_NON_BLOCKING),
  free_running = new_stream();
  Log log;
  CUevent outside = new_event(), never = new_event(), inside = new_event();
  CUdeviceptr p, managed, pooled;
  CUgraph graph, other = new_graph();
  CUgraphExec exec;
  CUgraphNode node;
  CUmodule module;
  CUstreamCaptureStatus status;
  size_t size;
  u64 host = 0;
  void* pinned;
  CK(cuEventRecord(outside, b));
  CK(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL));
  CK(cuMemAllocAsync(&pooled, 64, b));
  CK(cuGraphAddEmptyNode(&node, other, nullptr, 0));
  CK(cuGraphInstantiate(&exec, other, 0));
  CK(log.append(0, a));
  log.take();
  puts("# on the stream");
  DURING(cuStreamQuery(a));
  DURING(cuStreamWaitEvent(a, outside, 0));
  DURING(cuStreamWaitEvent(a, never, 0));
  DURING(cuStreamWaitEvent(a, outside, CU_EVENT_WAIT_EXTERNAL));
  DURING(cuEventRecordWithFlags(inside, a, CU_EVENT_RECORD_EXTERNAL));
  DURING(cuStreamAddCallback(a, [](CUstream, CUresult, void*) {}, nullptr, 0));
  DURING(cuLaunchHostFunc(a, [](void*) {}, nullptr));
  DURING(cuStreamWriteValue32(a, log.p, 0, 0));
  DURING(cuMemcpyHtoDAsync(log.p, &host, 8, a));
  DURING(cuMemcpyDtoHAsync(&host, log.p, 8, a));
  DURING(cuMemcpyDtoDAsync(log.p, log.p + 8, 0, a));
  DURING(cuMemsetD8Async(0, 0, 100, a));
  DURING(cuLaunchKernel(log.function, 0, 1, 1, 1, 1, 1, 0, a, log.args, nullptr));
  DURING(cuMemPrefetchAsync(managed, 64, DEVICE_0, 0, a));
  DURING(cuStreamAttachMemAsync(a, managed, 0, CU_MEM_ATTACH_GLOBAL));
  DURING(cuMemFreeAsync(pooled, a));
  DURING(cuGraphLaunch(exec, a));
  puts("# events");
  DURING(cuEventRecord(inside, a), cuEventQuery(inside));
  DRC(cuEventQuery(inside));
  DURING(cuEventRecord(inside, a), cuStreamWaitEvent(nullptr, inside, 0));
  DURING(cuEventRecord(inside, a), cuStreamWaitEvent(b, inside, 0));
  DRC(cuEventQuery(inside));
  DRC(cuEventSynchronize(inside));
  DRC(cuStreamWaitEvent(b, inside, 0));
  DURING(cuStreamWaitEvent(a, inside, 0));
  DURING(cuEventRecord(inside, a), cuStreamWaitEvent(b, inside, 0), cuStreamEndCapture(b, &graph));
  CK(cuStreamBeginCapture(b, CU_STREAM_CAPTURE_MODE_RELAXED));
  CK(log.append(1, b));
  CK(cuEventRecord(inside, b));
  CK(cuStreamBeginCapture(a, mode));
  DRC(cuStreamWaitEvent(a, inside, 0));
  DRC(cuStreamEndCapture(a, &graph));
  DRC(cuStreamEndCapture(b, &graph));
  for (auto each : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                    CU_STREAM_CAPTURE_MODE_RELAXED}) {
    printf("# beside the stream, in mode %d\n", mode = each);
    DURING(cuCtxSynchronize());
    DURING(cuStreamSynchronize(free_running));
    DURING(cuStreamQuery(free_running));
    DURING(cuEventQuery(outside));
    DURING(cuEventSynchronize(never));
    DURING(cuMemcpyDtoH(&host, log.p, 8));
    DURING(cuMemcpyHtoD(log.p, &host, 8));
    DURING(cuMemsetD8(log.p, 0, 8));
    DURING(cuMemAllocHost(&pinned, 8));
    DURING(cuMemFree(0));
    DURING(cuMemAllocAsync(&p, 8, free_running));
    DURING(cuMemFreeAsync(0, free_running));
    DURING(cuMemGetInfo(&size, &size));
    DURING(cuModuleLoadData(&module, append_ptx));
    DURING(elsewhere([&] { return cuMemAlloc(&p, 8); }));
    DURING(elsewhere([&] { return cuStreamEndCapture(a, &graph); }));
  }
  puts("# a relaxed thread");
  CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_RELAXED;
  mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  DRC(cuThreadExchangeStreamCaptureMode(&own));
  VAL(own);
  DURING(cuMemAlloc(&p, 8));
  puts("# editing a capture");
  const CUgraphNode* frontier;
  cuuint64_t id;
  CK(cuStreamBeginCapture(free_running, mode));
  DRC(cuStreamIsCapturing(nullptr, &status));
  CK(log.append(1, free_running));
  DRC(cuStreamGetCaptureInfo(free_running, &status, &id, &graph, &frontier, nullptr, &size));
  VAL(status * 10 + size);
  auto params = log.node(2);
  CK(cuGraphAddKernelNode(&node, graph, frontier, 1, &params));
  DRC(cuStreamUpdateCaptureDependencies(free_running, &node, nullptr, 1,
                                        CU_STREAM_SET_CAPTURE_DEPENDENCIES));
  DRC(cuStreamUpdateCaptureDependencies(a, &node, nullptr, 1, 0));
  CK(log.append(3, free_running));
  DRC(cuGraphDestroy(graph));
  DRC(cuStreamEndCapture(free_running, &graph));
  CK(cuGraphInstantiate(&exec, graph, 0));
  CK(cuGraphLaunch(exec, a));
  VAL(log.take());
}
