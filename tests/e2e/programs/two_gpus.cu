// Copies, events, peer access, pools, mappings and a graph across two devices.

#include <cuda.h>

#include "checks.h"

__device__ int launches;
__managed__ int everywhere;

__global__ void append(int* to, const int* from, int digit) {
  *to = *from * 10 + digit;
  launches++;
  everywhere++;
}

struct Gpu {
  int* word;
  cudaStream_t stream;
  cudaEvent_t event;

  explicit Gpu(int device) {
    OK(cudaSetDevice(device));
    OK(cudaMalloc(&word, 4096));
    OK(cudaMemset(word, 0, 4096));
    OK(cudaStreamCreate(&stream));
    OK(cudaEventCreate(&event));
  }
};

static void without_peer_access(Gpu& a, Gpu& b) {
  int count;
  cudaPointerAttributes attributes;
  OK(cudaSetDevice(0));
  append<<<1, 1, 0, a.stream>>>(a.word, a.word, 1);
  OK(cudaMemcpyPeerAsync(b.word, 1, a.word, 0, 4, a.stream));
  EXPECT(cudaEventRecord(b.event, a.stream) == cudaErrorInvalidResourceHandle);
  OK(cudaEventRecord(a.event, a.stream));
  OK(cudaSetDevice(1));
  OK(cudaStreamWaitEvent(b.stream, a.event));
  for (int digit : {2, 3}) append<<<1, 1, 0, b.stream>>>(b.word, b.word, digit);
  OK(cudaSetDevice(0));
  OK(cudaMemcpyPeer(a.word, 0, b.word, 1, 4));
  EXPECT(read_back(a.word) == 123 && everywhere == 3);
  OK(cudaMemcpyFromSymbol(&count, launches, 4));
  EXPECT(count == 1);
  OK(cudaMemset(b.word + 1, 1, 4));
  OK(cudaMemcpy2D(a.word + 8, 16, b.word, 4, 4, 2, cudaMemcpyDefault));
  EXPECT(read_back(a.word + 12) == 0x01010101);
  OK(cudaPointerGetAttributes(&attributes, b.word));
  EXPECT(attributes.device == 1);
}

static void with_peer_access(Gpu& a, Gpu& b) {
  int can;
  OK(cudaDeviceCanAccessPeer(&can, 0, 1));
  EXPECT(can);
  OK(cudaDeviceGetP2PAttribute(&can, cudaDevP2PAttrAccessSupported, 0, 1));
  EXPECT(can);
  OK(cudaDeviceEnablePeerAccess(1, 0));
  EXPECT(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
  append<<<1, 1>>>(a.word, b.word, 4);
  EXPECT(read_back(a.word) == 1234);
  Gpu later(1);
  OK(cudaSetDevice(0));
  append<<<1, 1>>>(later.word, a.word, 9);
  OK(cudaDeviceSynchronize());
  EXPECT(read_back(later.word) == 12349);
  OK(cudaFree(later.word));
  OK(cudaDeviceDisablePeerAccess(1));
  EXPECT(cudaDeviceDisablePeerAccess(1) == cudaErrorPeerAccessNotEnabled);
}

static void pool_of_the_other(Gpu& a) {
  cudaMemPool_t pool;
  cudaMemAccessDesc grant{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  int* p;
  OK(cudaDeviceGetDefaultMemPool(&pool, 1));
  OK(cudaMemPoolSetAccess(pool, &grant, 1));
  OK(cudaMallocFromPoolAsync(&p, 4, pool, a.stream));
  append<<<1, 1, 0, a.stream>>>(p, a.word, 5);
  EXPECT(read_back(p) == 12345);
  OK(cudaFreeAsync(p, a.stream));
}

// Memory of device 1, which only one device may use.
static int* mapping_for(int device, CUresult expected = CUDA_SUCCESS) {
  CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
  CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  CUdeviceptr p;
  size_t page;
  OK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  OK(cuMemCreate(&memory, page, &properties, 0));
  OK(cuMemAddressReserve(&p, page, 0, 0, 0));
  OK(cuMemMap(p, page, 0, memory, 0));
  EXPECT(cuMemSetAccess(p, page, &grant, 1) == expected);
  return (int*)p;
}

static void mapping_of_the_other(Gpu& a, Gpu& b) {
  int *open = mapping_for(0), *closed = mapping_for(1);
  append<<<1, 1>>>(open, a.word, 6);
  EXPECT(read_back(open) == 12346);
  for (cudaStream_t stream : {b.stream, a.stream}) {
    OK(cudaMemsetAsync(a.word + 1, 0, 4, stream));
    OK(cudaMemcpyPeerAsync(closed, 1, a.word, 0, 4, stream));
    OK(cudaMemcpyPeerAsync(a.word + 1, 0, closed, 1, 4, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(read_back(a.word + 1) == 1234);
  }
}

static void one_graph(Gpu& a, Gpu& b) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  int* log;
  OK(cudaMallocHost(&log, 4));
  *log = 0;
  OK(cudaStreamBeginCapture(a.stream, cudaStreamCaptureModeGlobal));
  append<<<1, 1, 0, a.stream>>>(log, log, 1);
  OK(cudaEventRecord(a.event, a.stream));
  OK(cudaSetDevice(1));
  OK(cudaStreamWaitEvent(b.stream, a.event));
  append<<<1, 1, 0, b.stream>>>(log, log, 2);
  OK(cudaEventRecord(b.event, b.stream));
  OK(cudaSetDevice(0));
  OK(cudaStreamWaitEvent(a.stream, b.event));
  OK(cudaStreamEndCapture(a.stream, &graph));
  OK(cudaGraphInstantiate(&exec, graph));
  for (int launch = 0; launch < 2; launch++) OK(cudaGraphLaunch(exec, a.stream));
  OK(cudaStreamSynchronize(a.stream));
  EXPECT(*log == 1212);
}

// With an argument, peers must be refused virtual memory.
int main(int argc, char**) {
  int count;
  OK(cudaGetDeviceCount(&count));
  EXPECT(count == 2);
  Gpu a(0), b(1);
  without_peer_access(a, b);
  with_peer_access(a, b);
  pool_of_the_other(a);
  if (argc > 1) mapping_for(0, CUDA_ERROR_NOT_SUPPORTED);
  else mapping_of_the_other(a, b);
  one_graph(a, b);
  OK(cudaDeviceReset());
  OK(cudaSetDevice(1));
  EXPECT(read_back(b.word) == 123);
}
