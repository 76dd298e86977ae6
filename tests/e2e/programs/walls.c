// As a library, it asks for what only NVIDIA's driver has. With -DPROGRAM, it calls that library.

#include <stdio.h>
#include <stdlib.h>

int hit(const char* what);

#ifdef PROGRAM
int main(int count, char** arguments) { return count == 2 ? hit(arguments[1]) != 0 : 2; }
#else
#include <cuda.h>
#include <string.h>

// `what` is a table's id, `link`, or an image's file.
int hit(const char* what) {
  CUcontext context;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) exit(2);
  volatile int result;
  if (strlen(what) == 32) {
    CUuuid id;
    const void* table;
    for (int i = 0; i < 16; i++) sscanf(what + 2 * i, "%2hhx", &id.bytes[i]);
    result = cuGetExportTable(&table, &id);
  } else if (!strcmp(what, "link")) {
    CUlinkState linker;
    cuLinkCreate(0, NULL, NULL, &linker);
    result = cuLinkAddData(linker, CU_JIT_INPUT_NVVM, "IR", 2, "part", 0, NULL, NULL);
  } else {
    CUmodule module;
    char* image = malloc(1 << 16);
    if (!fread(image, 1, 1 << 16, fopen(what, "rb"))) exit(2);
    result = cuModuleLoadData(&module, image);
  }
  return result;
}
#endif
