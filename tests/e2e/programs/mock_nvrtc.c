// Stands for NVRTC and nvJitLink: it prints its VERSION and the options that it gets.

#include <stdio.h>

int nvrtcCompileProgram(void* program, int count, const char** options) {
  printf("%d", VERSION);
  for (int i = 0; i < count; i++) printf(" %s", options[i]);
  printf("\n");
  return 42;
}

int __nvJitLinkCreate_13_0(void* handle, int count, const char** options) {
  return nvrtcCompileProgram(handle, count, options);
}
