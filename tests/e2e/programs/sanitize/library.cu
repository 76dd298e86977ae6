// On the CPU device cuBLAS computes in host code. What it writes counts as written, and nothing else does.
#include "cases.h"
#include <cublas_v2.h>

__global__ void negate(float *data) { data[GID] = -data[GID]; }

// The product is all zeros, and fills the first 64 of 65 columns.
static void multiply_and_read(int columns) {
    cublasHandle_t handle;
    REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
    float *in = zeros<float>(64 * 64), *out = unwritten<float>(64 * 65), one = 1, zero = 0;
    REQUIRE(!cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 64, 64, 64, &one, in, 64, in, 64, &zero, out, 64));
    negate<<<columns, 64>>>(out);
}
CASE(product) { multiply_and_read(64); }
CASE(beyond_product) { multiply_and_read(65); }
