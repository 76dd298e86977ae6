// What works between two devices that may reach nothing of each other: copies, fills, values, events and graphs.

#include <cuda.h>

#include <numeric>
#include <vector>

#include "checks.h"

constexpr int WIDTH = 1500, HEIGHT = 1000, COUNT = WIDTH * HEIGHT, BYTES = 4 * COUNT;

__global__ void append(int* word, int digit) { *word = *word * 10 + digit; }

int main() {
  int *memory[2], *pinned[2], count;
  cudaStream_t streams[2];
  cudaEvent_t events[2];
  cudaDeviceProp properties[2];
  OK(cudaGetDeviceCount(&count));
  EXPECT(count == 2);
  for (int device : {0, 1}) {
    OK(cudaSetDevice(device));
    OK(cudaGetDeviceProperties(properties + device, device));
    OK(cudaMalloc(memory + device, BYTES));
    OK(cudaMallocHost(pinned + device, BYTES));
    OK(cudaStreamCreate(streams + device));
    OK(cudaEventCreate(events + device));
  }
  EXPECT(memcmp(&properties[0].uuid, &properties[1].uuid, 16));

  // Each copy has at least one side on the other device.
  std::vector<int> source(COUNT), found(COUNT);
  std::iota(source.begin(), source.end(), 0);
  OK(cudaMemcpyAsync(pinned[0], source.data(), BYTES, cudaMemcpyDefault, streams[1]));
  OK(cudaMemcpyAsync(memory[1], pinned[0], BYTES, cudaMemcpyDefault, streams[1]));
  OK(cudaMemcpyPeerAsync(memory[0], 0, memory[1], 1, BYTES, streams[1]));
  OK(cudaMemcpyAsync(pinned[1], memory[0], BYTES, cudaMemcpyDefault, streams[1]));
  OK(cudaStreamSynchronize(streams[1]));
  EXPECT(std::equal(source.begin(), source.end(), pinned[1]));
  OK(cudaMemset(memory[0], 0, BYTES));
  OK(cudaMemcpy2D(memory[0] + 1, 4 * WIDTH, memory[1], 4 * WIDTH, 4 * WIDTH - 4, HEIGHT, cudaMemcpyDefault));
  OK(cudaMemcpy(found.data(), memory[0], BYTES, cudaMemcpyDefault));
  for (int i = 0; i < COUNT; i++) EXPECT(found[i] == (i % WIDTH ? i - 1 : 0));

  // A word goes back and forth, and gains a digit on each device.
  const auto round_trip = [&] {
    for (int device : {0, 1}) {
      OK(cudaSetDevice(device));
      append<<<1, 1, 0, streams[device]>>>(memory[device], device + 1);
      OK(cudaMemcpyAsync(memory[!device], memory[device], 4, cudaMemcpyDefault, streams[device]));
      OK(cudaEventRecord(events[device], streams[device]));
      OK(cudaStreamWaitEvent(streams[!device], events[device]));
    }
    OK(cudaSetDevice(0));
  };
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  for (int round = 0; round < 2; round++) round_trip();
  OK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  round_trip();
  OK(cudaStreamEndCapture(streams[0], &graph));
  OK(cudaGraphInstantiate(&exec, graph));
  for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(exec, streams[0]));
  EXPECT(read_back(memory[0]) == 12121212);

  OK(cuStreamWaitValue32(streams[0], (CUdeviceptr)pinned[1], 77, CU_STREAM_WAIT_VALUE_EQ));
  OK(cudaMemsetAsync(pinned[1] + 1, 1, 4, streams[0]));
  OK(cuStreamWriteValue32(streams[0], (CUdeviceptr)(pinned[1] + 2), 88, 0));
  EXPECT(cudaStreamQuery(streams[0]) == cudaErrorNotReady);
  *pinned[1] = 77;
  OK(cudaStreamSynchronize(streams[0]));
  EXPECT(pinned[1][1] == 0x01010101 && pinned[1][2] == 88);
}
