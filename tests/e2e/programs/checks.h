// For programs that check themselves, because no single NVIDIA GPU could record their output.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(...)                                             \
  do {                                                          \
    if (!(__VA_ARGS__)) {                                       \
      fprintf(stderr, "line %d: %s\n", __LINE__, #__VA_ARGS__); \
      exit(1);                                                  \
    }                                                           \
  } while (0)

#define OK(...) EXPECT((int)(__VA_ARGS__) == 0)

inline int read_back(const int* p) {
  int value;
  OK(cudaMemcpy(&value, p, sizeof value, cudaMemcpyDefault));
  return value;
}
