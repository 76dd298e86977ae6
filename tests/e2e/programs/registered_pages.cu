// Registered memory that starts and ends within pages, whose other bytes the host goes on using.

#include <sys/mman.h>

#include "checks.h"

__global__ void add(unsigned char* bytes, int count) {
  for (int at = threadIdx.x; at < count; at += blockDim.x) bytes[at] += at % 5;
}

int main() {
  const int all = 1 << 18, start = 1001;
  auto* pages = (unsigned char*)mmap(0, all, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int count : {100, 200000}) {
    for (int at = 0; at < all; at++) pages[at] = at;
    unsigned char* on_device;
    OK(cudaHostRegister(pages + start, count, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&on_device, pages + start, 0));
    add<<<1, 64>>>(on_device, count);
    OK(cudaDeviceSynchronize());
    for (int at = 0; at < all; at++) pages[at]++;
    add<<<1, 64>>>(on_device, count);
    OK(cudaDeviceSynchronize());
    OK(cudaHostUnregister(pages + start));
    for (int at = 0; at < all; at++) {
      int added = start <= at && at < start + count ? (at - start) % 5 * 2 : 0;
      EXPECT(pages[at] == (unsigned char)(at + 1 + added));
    }
  }
}
