// Prints the first error of a launch, or else its result.
#include <cstdio>

__global__ void add(int *sum, int a, int b) { *sum = a + b; }

int main() {
    int *on_device, sum = 0;
    cudaError_t status = cudaMalloc(&on_device, sizeof sum);
    if (status == cudaSuccess) {
        add<<<1, 1>>>(on_device, 40, 2);
        status = cudaGetLastError();
    }
    if (status == cudaSuccess) status = cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost);
    printf(status == cudaSuccess ? "sum %d\n" : "error %d\n", status == cudaSuccess ? sum : status);
    return status != cudaSuccess;
}
