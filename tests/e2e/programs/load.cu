// Prints the first error of loading the module in a file and finding its kernel `k`.
#include <cstdio>
#include <cuda.h>

int main(int, char **arguments) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUresult status = cuInit(0);
    if (!status) status = cuDevicePrimaryCtxRetain(&context, 0);
    if (!status) status = cuCtxSetCurrent(context);
    if (!status) status = cuModuleLoad(&module, arguments[1]);
    if (!status) status = cuModuleGetFunction(&kernel, module, "k");
    printf("status %d\n", status);
    return status != CUDA_SUCCESS;
}
