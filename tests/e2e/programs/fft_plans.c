// What the conformance kit cannot show of cuFFT. It needs no headers, and exits with the line of a check that fails.

#include <stddef.h>

#define CHECK(condition) \
  if (!(condition)) return __LINE__

int cuCtxSetCurrent(void*), cuDevicePrimaryCtxRetain(void**, int);
int cuDevicePrimaryCtxReset_v2(int), cuMemAlloc_v2(void**, size_t), cuMemFree_v2(void*), cuCtxSynchronize(void);
int cufftCreate(int*), cufftDestroy(int), cufftSetAutoAllocation(int, int), cufftExecC2R(int, void*, void*);
int cufftMakePlan2d(int, int, int, int, size_t*), cufftXtSetJITCallback(int, char*, void*, size_t, int, void*);

enum { C2R = 0x2c, INVALID_VALUE = 4, NOT_SUPPORTED = 16 };

int main(void) {
  int plan, bare;
  size_t work;
  void *context, *input, *output;
  CHECK(!cufftCreate(&plan) && !cufftMakePlan2d(plan, 64, 64, C2R, &work) && work > 0);

  // The work area went with the reset, and what now has its address must stay.
  CHECK(!cuDevicePrimaryCtxReset_v2(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  CHECK(!cuMemAlloc_v2(&input, work) && !cuMemAlloc_v2(&output, work) && !cufftDestroy(plan));

  CHECK(!cufftCreate(&bare) && cufftXtSetJITCallback(bare, "load", input, 1, 0, NULL) == NOT_SUPPORTED);
  CHECK(!cufftSetAutoAllocation(bare, 0) && !cufftMakePlan2d(bare, 64, 64, C2R, &work));
  CHECK(cufftExecC2R(bare, NULL, output) == INVALID_VALUE);
  CHECK(!cufftExecC2R(bare, input, output) && !cuCtxSynchronize());
  CHECK(!cuMemFree_v2(input) && !cuMemFree_v2(output));
}
