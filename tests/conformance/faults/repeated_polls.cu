// A stream that launches the same polling kernel again and again, with work behind it, holds up no other
// stream, though others wait for it.

#include <unistd.h>

#include "kit.h"

__global__ void poll(volatile u32* flag, u32 wanted, u32* out) {
  while (*flag != wanted) {
  }
  *out = wanted;
}

__global__ void set(volatile u32* flag, u32 value) { *flag = value; }

__global__ void add(u32* sum, const u32* term) { atomicAdd(sum, *term); }

int main(int argc, char** argv) {
  start(argc, argv);
  alarm(120);
  const u32 count = 7;
  cudaStream_t own, others[count];
  cudaEvent_t event;
  CK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  CK(cudaEventCreate(&event));
  Dev<u32> flag(1), seen(1), sum(1);
  u32* pinned;
  CK(cudaMallocHost(&pinned, 4));
  *pinned = 0;
  // A kernel's first launch may wait for all others.
  set<<<1, 1, 0, own>>>(flag, 0);
  add<<<1, 1, 0, own>>>(sum, seen);
  for (int i = 0; i < 3; i++) {
    poll<<<1, 1, 0, own>>>(flag, 0, seen);
    CK(cudaStreamSynchronize(own));
  }

  for (auto& stream : others) CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (u32 round = 1; round <= count + 2; round++) {
    bool by_host = round > count;
    poll<<<1, 1, 0, own>>>(by_host ? pinned : flag.p, round, seen);
    add<<<1, 1, 0, own>>>(sum, seen);
    CK(cudaEventRecord(event, own));
    for (u32 other = 0; other < count; other++) {
      if (other + 1 == round) continue;
      CK(cudaStreamWaitEvent(others[other], event));
      add<<<1, 1, 0, others[other]>>>(sum, seen);
    }
    usleep(2000);
    RC(cudaEventQuery(event));
    if (by_host) {
      *(volatile u32*)pinned = round;
    } else {
      set<<<1, 1, 0, others[round - 1]>>>(flag, round);
    }
    CK(cudaDeviceSynchronize());
    VAL(sum.get()[0]);
  }
}
