// flags: -lcuda -lcupti -lcublas
// CUPTI's records of kernels, copies and fills, their times and correlation, and its callbacks.

#include <cublas_v2.h>
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>

#include <map>
#include <mutex>

#include "driver.h"

extern "C" __global__ void churn(u32* out, u32 rounds) {
  __shared__ u32 tile[64];
  u32 x = tile[threadIdx.x % 64] = threadIdx.x % 64;
  __syncthreads();
  for (u32 i = 0; i < rounds; i++) x = x * x + tile[x % 64] + i;
  out[0] = x;
}

// It may trap, and it polls: a driver may have to hold back the work behind either.
extern "C" __global__ void checked(u32* out, u32 rounds) {
  if (rounds == 77) __trap();
}

extern "C" __global__ void polling(u32* out, u32) {
  while (((volatile u32*)out)[1] != 0) {}
}

// All that the records have in common, and the rest as text.
struct Work {
  std::string text;
  u64 start, end;
  u32 correlation, stream, context;
};

std::mutex lock;
std::vector<Work> works;
std::map<u32, CUpti_ActivityAPI> calls;
std::map<u32, u64> operators;
size_t buffer_bytes = 1 << 20;

template <class Record, class... Values>
void note(const Record* r, const char* format, Values... values) {
  char text[999];
  snprintf(text, sizeof text, format, values...);
  works.push_back({text, r->start, r->end, r->correlationId, r->streamId, r->contextId});
}

void request(u8** buffer, size_t* bytes, size_t* records) {
  *buffer = (u8*)malloc(*bytes = buffer_bytes), *records = 0;
}

void complete(CUcontext, u32, u8* buffer, size_t, size_t used) {
  std::lock_guard guard(lock);
  for (CUpti_Activity* r = nullptr; cuptiActivityGetNextRecord(buffer, used, &r) == CUPTI_SUCCESS;) {
    if (auto k = (CUpti_ActivityKernel9*)r; r->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      note(k, "%s grid %d %d %d block %d %d %d shared %d %d device %u", k->name, k->gridX, k->gridY, k->gridZ,
           k->blockX, k->blockY, k->blockZ, k->staticSharedMemory, k->dynamicSharedMemory, k->deviceId);
    if (auto c = (CUpti_ActivityMemcpy6*)r; r->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
      note(c, "copy of kind %d from %d to %d, %zu bytes", c->copyKind, c->srcKind, c->dstKind, size_t(c->bytes));
    if (auto f = (CUpti_ActivityMemset4*)r; r->kind == CUPTI_ACTIVITY_KIND_MEMSET)
      note(f, "fill of %d with %x, %zu bytes", f->memoryKind, f->value, size_t(f->bytes));
    if (auto a = (CUpti_ActivityAPI*)r; r->kind == CUPTI_ACTIVITY_KIND_DRIVER) calls[a->correlationId] = *a;
    if (auto e = (CUpti_ActivityExternalCorrelation*)r; r->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION)
      operators[e->correlationId] = e->externalId;
  }
  free(buffer);
}

// The work since the last call, in the order of its calls.
std::vector<Work> finished() {
  CK(cudaDeviceSynchronize());
  CK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  std::lock_guard guard(lock);
  std::sort(works.begin(), works.end(),
            [](auto& a, auto& b) { return std::pair(a.correlation, a.start) < std::pair(b.correlation, b.start); });
  return std::move(works);
}

void record(bool on) {
  for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                    CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION})
    CK(on ? cuptiActivityEnable(kind) : cuptiActivityDisable(kind));
}

// A clock with another start and rate than the driver's, as PyTorch has.
uint64_t ticks() { return std::chrono::steady_clock::now().time_since_epoch().count() * 3 + 12345; }

u32* data;
cudaStream_t streams[2];

CUfunction function(void (*kernel)(u32*, u32)) {
  CUfunction found;
  CK(cudaGetFuncBySymbol(&found, (void*)kernel));
  return found;
}

void launch(CUfunction kernel, cudaStream_t stream, u32 rounds, u32 blocks = 1) {
  void* arguments[] = {&data, &rounds};
  CK(cuLaunchKernel(kernel, blocks, 1, 1, 32, 2, 1, 48, stream, arguments, nullptr));
}

// Prints each piece of work with the call and the operator that it came from.
void list(const char* title, u64 before) {
  auto all = finished();
  printf("%s\n", title);
  u64 after = ticks();
  u32 context, ids[2];
  CUcontext current;
  CK(cuCtxGetCurrent(&current));
  CK(cuptiGetContextId(current, &context));
  for (int i : {0, 1}) CK(cuptiGetStreamIdEx(current, streams[i], 0, ids + i));
  for (auto& work : all) {
    auto call = calls[work.correlation];
    const char* name = "no call";
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, call.cbid, &name);
    // NVIDIA's own conversion of the device's times is some microseconds off.
    const u64 slack = 300'000;
    bool is_ordered = before <= call.start && call.start <= call.end && call.start <= work.start + slack &&
                      work.start <= work.end && work.end <= after + slack;
    printf("  %s by %s in operator %llu, stream %d, context %d, in order %d\n", work.text.c_str(), name,
           operators[work.correlation], int(std::find(ids, ids + 2, work.stream) - ids), work.context == context,
           is_ordered);
  }
}

void kinds_of_work() {
  CUfunction kernels[] = {function(churn), function(checked), function(polling)};
  void* pinned;
  CK(cudaMallocHost(&pinned, 4096));
  std::vector<u8> pageable(4096);
  auto at = [](int words) { return CUdeviceptr(data + words); };
  finished();
  u64 before = ticks(), id = 40, last;
  CK(cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 7));
  for (CUfunction kernel : kernels) {
    CK(cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, ++id));
    for (auto stream : streams) launch(kernel, stream, 5, 3);
    CK(cuptiActivityPopExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, (uint64_t*)&last));
  }
  CK(cuMemcpyHtoDAsync(at(1024), pageable.data(), 1000, streams[0]));
  CK(cuMemcpyHtoDAsync(at(2048), pinned, 2000, streams[1]));
  CK(cuMemcpyDtoDAsync(at(3072), at(1024), 300, streams[0]));
  CK(cuMemcpyDtoHAsync(pinned, at(2048), 44, streams[1]));
  CK(cuMemcpyDtoH(pageable.data(), at(0), 8));
  CK(cuMemsetD8Async(at(1024), 0x5a, 123, streams[1]));
  CK(cuMemsetD32Async(at(2048), 0x1234, 100, streams[0]));
  CK(cuptiActivityPopExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, nullptr));
  list("streams", before);
  VAL(last);
  VAL(cuptiActivityPopExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, nullptr));
}

void graphs() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  for (u32 blocks : {1, 2, 3}) launch(function(churn), streams[0], 5, blocks);
  CK(cudaStreamEndCapture(streams[0], &graph));
  CK(cudaGraphInstantiate(&executable, graph));
  VAL(finished().size());
  for (int round = 0; round < 2; round++) {
    CK(cuGraphLaunch(executable, streams[1]));
    for (auto& work : finished())
      printf("%s in a graph's launch: %d\n", work.text.c_str(),
             calls[work.correlation].cbid == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
  }
}

// A busy host can put a gap between an event and a kernel, so the best of several tries counts.
void times() {
  cudaEvent_t events[2];
  for (auto& event : events) CK(cudaEventCreate(&event));
  bool is_within = true, is_close = false, follows = true;
  CUfunction kernel = function(churn);
  for (u32 rounds = 256, tries = 0; rounds && tries < 20 && !is_close;) {
    CK(cudaEventRecord(events[0], streams[0]));
    for (int i : {1, 2}) launch(kernel, streams[0], rounds * i);
    CK(cudaEventRecord(events[1], streams[0]));
    auto all = finished();
    float by_events, by_records = (all.at(0).end - all[0].start + all.at(1).end - all[1].start) / 3e6;
    CK(cudaEventElapsedTime(&by_events, events[0], events[1]));
    is_within &= by_records <= by_events * 1.01 + 0.01;
    follows &= all[0].end <= all[1].start + 3000;
    if (by_records < 10) rounds *= 2;
    else tries++, is_close = by_records >= by_events * 0.9;
  }
  verdict("within_events", is_within);
  verdict("close_to_events", is_close);
  verdict("one_after_another", follows);
}

// One stream goes on while another waits, and work keeps its record when recording has ended.
void waiting() {
  CUfunction kernel = function(churn);
  Gate gate(streams[0]);
  launch(kernel, streams[0], 5, 7);
  launch(kernel, streams[1], 5, 8);
  CK(cudaStreamSynchronize(streams[1]));
  CK(cuptiActivityFlushAll(0));
  VAL(cudaStreamQuery(streams[0]));
  u64 opened = ticks();
  gate.open = true;
  auto all = finished();
  VAL(all.size());
  verdict("held_back", all.at(1).end <= all[0].start && all[0].start + 300'000 >= opened);
}

void many_and_none() {
  buffer_bytes = 4096;
  CUfunction kernel = function(churn);
  for (int i = 0; i < 200; i++) launch(kernel, streams[i % 2], 1);
  VAL(finished().size());
  size_t dropped;
  CK(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
  VAL(dropped);

  cublasHandle_t handle;
  CK(cublasCreate(&handle));
  float one = 1, *x = (float*)data + 1024;
  CK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 32, 32, 32, &one, x, 32, x, 32, &one, x + 1024, 32));
  auto all = finished();
  verdict("product", std::any_of(all.begin(), all.end(), [](Work& it) {
            return it.text.find(" grid ") != it.text.npos && it.start < it.end;
          }));
  record(false);
  launch(kernel, streams[0], 1);
  VAL(finished().size());
}

void hear(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return (void)printf("resource %u\n", id);
  auto call = (const CUpti_CallbackData*)details;
  if (call->callbackSite == CUPTI_API_ENTER) *call->correlationData = call->correlationId;
  struct Launch { CUfunction kernel; u32 grid[3], block[3], shared; };
  auto arguments = (const Launch*)call->functionParams;
  printf("site %d of %s, %s with %u blocks and %u bytes, kept %d\n", call->callbackSite, call->functionName,
         call->symbolName, arguments->grid[0], arguments->shared,
         *call->correlationData == call->correlationId);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CUpti_SubscriberHandle subscriber, second;
  CK(cuptiSubscribe(&subscriber, hear, nullptr));
  VAL(cuptiSubscribe(&second, hear, nullptr));
  for (u32 id : {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
    CK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id));
  CK(cuptiActivityRegisterTimestampCallback(ticks));
  CK(cuptiActivityRegisterCallbacks(request, complete));
  VAL(cuptiActivityRegisterCallbacks(nullptr, complete));
  VAL(cuptiGetVersion(nullptr));
  const char* name;
  CK(cuptiGetResultString(CUPTI_ERROR_MAX_LIMIT_REACHED, &name));
  puts(name);

  CK(cudaMalloc(&data, 16384));
  CK(cudaMemset(data, 0, 16384));
  for (auto& stream : streams) CK(cudaStreamCreate(&stream));
  CK(cudaDeviceSynchronize());
  record(true);
  kinds_of_work();
  graphs();
  times();
  waiting();
  many_and_none();

  CK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
  launch(function(churn), streams[0], 1, 9);
  CK(cudaDeviceReset());
  CK(cuptiUnsubscribe(subscriber));
}
