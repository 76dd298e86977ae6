// Runs a kernel on device and pinned memory through the driver API, and prints what it computed.
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

static const char PTX[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".entry squares(.param .u64 numbers, .param .u64 total) {\n"
    "  .reg .b32 i, x; .reg .b64 p, q;\n"
    "  ld.param.u64 p, [numbers]; ld.param.u64 q, [total];\n"
    "  mov.u32 i, %tid.x; mad.wide.u32 p, i, 4, p;\n"
    "  ld.global.u32 x, [p]; mul.lo.u32 x, x, x; st.global.u32 [p], x;\n"
    "  red.global.add.u32 [q], x; ret;\n"
    "}";

// On Windows, this type serves for any function of integers and pointers.
typedef int (*Function)(UINT64, ...);

static void call(const char *name, const UINT64 a[11]) {
    Function function = (Function)GetProcAddress(LoadLibraryA("nvcuda.dll"), name);
    int error = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
    if (error) {
        fprintf(stderr, "%s returned %d\n", name, error);
        exit(1);
    }
}
#define CALL(name, ...) call(#name, (UINT64[11]){__VA_ARGS__})
#define AT(object) (UINT64)&object

int main(void) {
    UINT64 context, module, kernel, device;
    unsigned numbers[100], *total;
    void *arguments[] = {&device, &total};
    for (int i = 0; i < 100; i++) numbers[i] = i;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, AT(context), 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, AT(module), AT(PTX));
    CALL(cuModuleGetFunction, AT(kernel), module, AT("squares"));
    CALL(cuMemAlloc_v2, AT(device), sizeof numbers);
    CALL(cuMemAllocHost_v2, AT(total), sizeof *total);
    *total = 0;
    CALL(cuMemcpyHtoD_v2, device, AT(numbers), sizeof numbers);
    CALL(cuLaunchKernel, kernel, 1, 1, 1, 100, 1, 1, 0, 0, AT(arguments), 0);
    CALL(cuMemcpyDtoH_v2, AT(numbers), device, sizeof numbers);
    printf("last %u, total %u", numbers[99], *total);
}
