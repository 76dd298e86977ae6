// Copies and kernels that overlap in two streams, with NVTX ranges. docs/timeline.svg shows its trace.
#include <cublas_v2.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

constexpr int SIDE = 512, COUNT = SIDE * SIDE;

__global__ void smooth(float* values, int rounds) {
  float& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int round = 0; round < rounds; round++) value = sqrtf(value + 1);
}

int main() {
  cublasHandle_t blas;
  cudaStream_t streams[2];
  float *host, *matrices, one = 1, zero = 0;
  cublasCreate(&blas);
  for (auto& stream : streams) cudaStreamCreate(&stream);
  cudaMallocHost(&host, 2 * COUNT * sizeof(float));
  cudaMalloc(&matrices, 4 * COUNT * sizeof(float));
  for (int i = 0; i < 2 * COUNT; i++) host[i] = i % 7;
  for (const char* step : {"warm-up", "first step", "second step"}) {
    nvtxRangePushA(step);
    for (int i = 0; i < 2; i++) {
      float *input = matrices + 2 * i * COUNT, *square = input + COUNT;
      cudaMemcpyAsync(input, host + i * COUNT, COUNT * sizeof(float), cudaMemcpyDefault, streams[i]);
      smooth<<<COUNT / 256, 256, 0, streams[i]>>>(input, 1500);
      cublasSetStream(blas, streams[i]);
      cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, input, SIDE, input, SIDE, &zero, square, SIDE);
      cudaMemcpyAsync(host + i * COUNT, square, COUNT * sizeof(float), cudaMemcpyDefault, streams[i]);
    }
    cudaDeviceSynchronize();
    nvtxRangePop();
  }
  printf("%.1f\n", host[0]);
}
