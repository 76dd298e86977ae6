// Launches a kernel that is quick at first, and then as the argument says: the `same`, with `longer` loops each time,
// or with a length that it reads from `memory`.

#include <cstring>

#include "checks.h"

__global__ void counted(volatile int* word, int turns) {
  for (int turn = 0; turn < turns; turn++) word[1] = turn;
}

__global__ void told(volatile int* word) {
  for (int turn = 0; turn < word[0]; turn++) word[1] = turn;
}

int main(int, char** argv) {
  int* words;
  OK(cudaMallocManaged(&words, 8));
  words[0] = 1;
  for (int launch = -50; launch < 300; launch++) {
    if (!strcmp(argv[1], "memory")) told<<<1, 1>>>(words);
    else counted<<<1, 1>>>(words, !strcmp(argv[1], "longer") && launch > 0 ? launch + 1 : 1);
    if (launch < 0) OK(cudaDeviceSynchronize());
  }
  OK(cudaDeviceSynchronize());
}
