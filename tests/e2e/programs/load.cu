// Prints the first error of loading the module in a file and finding its kernel `k`.
// With `--text PTX` it loads that, and prints the JIT's error log too. With `--read FILE` it reads the file itself.
#include <cstdio>
#include <cuda.h>

int main(int count, char **arguments) {
    char log[256] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUresult status = cuInit(0);
    if (!status) status = cuDevicePrimaryCtxRetain(&context, 0);
    if (!status) status = cuCtxSetCurrent(context);
    if (!status && count == 2) status = cuModuleLoad(&module, arguments[1]);
    static char image[1 << 16];
    if (count == 3 && arguments[1][2] == 'r' && fread(image, 1, sizeof image, fopen(arguments[2], "rb"))) arguments[2] = image;
    if (!status && count == 3) status = cuModuleLoadDataEx(&module, arguments[2], 2, options, values);
    if (!status) status = cuModuleGetFunction(&kernel, module, "k");
    printf("status %d\n%s", status, log);
    return status != CUDA_SUCCESS;
}
