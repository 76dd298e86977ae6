// Copies of pageable memory that shares a page with a registered range.

#include "kit.h"

int main(int argc, char** argv) {
  start(argc, argv);
  auto* plain = (u32*)aligned_alloc(4096, 6 * 4096);
  for (u32 i = 0; i < 6 * 1024; i++) plain[i] = i;
  CK(cudaHostRegister(plain + 2500, 5000, 0));
  for (u32 first : {400, 3800}) {
    Dev<u32> copy(2000);
    CK(cudaMemcpy(copy, plain + first, 8000, cudaMemcpyHostToDevice));
    show("to the device", copy.get());
    CK(cudaMemcpy(plain + first + 1, copy, 8000, cudaMemcpyDeviceToHost));
  }
  show("from the device", std::vector<u32>(plain, plain + 6 * 1024));
}
