// Takes the address of the mock NVRTC's function. Without PIE, that is a stub which the program exports.

int nvrtcCompileProgram(void* program, int count, const char** options);

int main(void) {
  int (*volatile compile)(void*, int, const char**) = nvrtcCompileProgram;
  const char* target = "-arch=sm_80";
  return compile(0, 1, &target) != 42;
}
