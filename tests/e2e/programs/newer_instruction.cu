// A kernel with an instruction of a newer GPU, on a path that an argument picks.

#include "checks.h"

__global__ void pick(int* word, bool newer) {
  if (newer) asm volatile("multimem.st.relaxed.sys.global.b32 [%0], 1;" ::"l"(word));
  *word = 7;
}

int main() {
  int* word;
  OK(cudaMalloc(&word, 4));
  pick<<<1, 32>>>(word, false);
  OK(cudaGetLastError());
  EXPECT(read_back(word) == 7);
  pick<<<1, 32>>>(word, true);
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalInstruction);
}
