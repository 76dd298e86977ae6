// flags: -lcublas
// cuBLAS with mixed types, scalars on the device, 64-bit sizes, streams and graphs.

#include "blas.h"

template <class In, class Out, class Scale>
void product(std::string name, cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
  const int m = 68, n = 20, k = 36, ld = 72;
  const Scale alpha = number<Scale>(2), beta = number<Scale>(-1);
  const auto any = CUBLAS_GEMM_DEFAULT;
  Dev<In> a(numbers<In>(3 * ld * ld)), b(numbers<In>(3 * ld * ld));
  Dev<Out> c(numbers<Out>(3 * ld * n));
  Dev<In*> as(parts(a, 3)), bs(parts(b, 3));
  Dev<Out*> cs(parts(c, 3));
  Line line("GemmEx " + name);
  // Some GPUs take bytes only with A transposed.
  CK(cublasGemmEx(h, sizeof(In) == 1 ? T : N, N, m, n, k, &alpha, a, in, ld, b, in, ld, &beta, c, out, ld, compute, any));
  line.add(c);
  CK(cublasGemmStridedBatchedEx(h, T, N, m, n, k, &alpha, a, in, ld, ld * ld, b, in, ld, 0, &beta, c, out, ld, ld * n, 3, compute, any));
  line.add(c);
  CK(cublasGemmBatchedEx(h, T, N, m, n, k, &alpha, (void**)as.p, in, ld, (void**)bs.p, in, ld, &beta, (void**)cs.p, out, ld, 3, compute, any));
  line.add(c);
}

void halves() {
  Dev<half> a(numbers<half>(900)), b(numbers<half>(900)), c(numbers<half>(900));
  Dev<float> wide(numbers<float>(900));
  const half two = 2.0f;
  const float three = 3;
  const auto F16 = CUDA_R_16F, F32 = CUDA_R_32F;
  Line line("Hgemm, SgemmEx, vectors of halves", 4);
  CK(cublasHgemm(h, N, N, 20, 10, 8, &two, a, 24, b, 24, &two, c, 24));
  CK(cublasSgemmEx(h, N, N, 20, 10, 8, &three, a, F16, 24, b, F16, 24, &three, wide, F32, 24));
  CK(cublasHSSgemvStridedBatched(h, N, 20, 10, &three, a, 24, 8, b, 1, 8, &three, wide + 400, 1, 32, 2));
  CK(cublasAxpyEx(h, 300, &three, F32, a, F16, 1, c + 500, F16, 1, F32));
  CK(cublasScalEx(h, 300, &three, F32, c + 600, F16, 1, F32));
  line.add(c), line.add(wide);
  half result;
  CK(cublasDotEx(h, 300, a, F16, 1, b, F16, 1, &result, F16, F32));
  line.add(result);
  CK(cublasNrm2Ex(h, 12, a, F16, 1, &result, F16, F32));
  line.add(result);
}

// Large enough to be cut into parts.
void large() {
  const int m = 131, n = 97, k = 790;
  const float one = 1;
  Dev<float> a(numbers<float>(m * k)), b(numbers<float>(k * n)), c(numbers<float>(m * n));
  Dev<half> x(numbers<half>(m * k)), y(numbers<half>(k * n));
  CK(cublasSgemm_64(h, N, N, m, n, k, &one, a, m, b, k, &one, c, m));
  CK(cublasSgemmEx(h, T, N, m, n, k, &one, x, CUDA_R_16F, k, y, CUDA_R_16F, k, &one, c, CUDA_R_32F, m));
  Line line("large products");
  line.add(c);
  int64_t index = -1;
  CK(cublasIsamax_64(h, m * n, c, 1, &index));
  VAL(index);
}

void copies() {
  std::vector<float> host = numbers<float>(100), back(100);
  Dev<float> device(100);
  CK(cublasSetVector(10, 4, host.data(), 3, device, 2));
  CK(cublasSetMatrix(4, 5, 4, host.data(), 6, device + 30, 7));
  CK(cublasGetMatrixAsync(5, 6, 4, device + 30, 7, back.data(), 8, 0));
  CK(cublasGetVector(12, 4, device, 1, back.data() + 60, 3));
  show("copies to the device", device.get());
  show("copies from the device", back);
}

void streams() {
  const int n = 40;
  Dev<float> a(numbers<float>(n * n, 1.0 / 64)), b(numbers<float>(n * n)), c(n * n), x(numbers<float>(40000));
  Dev<float> scalars(std::vector<float>{2, 0, 0, 3, 4, 0, 0});
  Dev<int> index(1);
  cudaStream_t stream, other;
  CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  CK(cublasSetStream(h, stream));
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
  // Each step needs what the one before has written.
  auto work = [&] {
    CK(cublasSgemm(h, N, N, n, n, n, scalars, a, n, b, n, scalars + 1, c, n));
    CK(cublasStrmv(h, LOWER, N, UNIT, n, a, n, c, 1));
    CK(cublasStrsv(h, LOWER, N, UNIT, n, a, n, c, 1));
    CK(cublasSdot(h, 40000, x, 1, x, 1, scalars + 2));
    CK(cublasSaxpy(h, n, scalars + 2, b, 1, c + n, 1));
    CK(cublasIsamax(h, n * n, c, 1, index));
    CK(cublasSrotg(h, scalars + 3, scalars + 4, scalars + 5, scalars + 6));
  };
  auto report = [&](const char* name) {
    CK(cudaStreamSynchronize(stream));
    Line line(name, 64);
    line.add(c), line.add(index), line.add(scalars);
  };
  auto set_alpha = [&](float alpha) {
    CK(cudaMemcpyAsync(scalars, &alpha, 4, cudaMemcpyHostToDevice, other));
    CK(cudaStreamSynchronize(other));
  };
  work();
  report("scalars on the device");

  Gate gate(stream);
  work();
  VAL(cudaStreamQuery(stream));
  (void)cudaGetLastError();
  set_alpha(-3);
  gate.open = true;
  report("scalars are read when the work runs");

  Dev<char> workspace(4 << 20);
  for (bool lends : {false, true}) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    if (lends) CK(cublasSetWorkspace(h, workspace, workspace.n));
    CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CK(cudaStreamEndCapture(stream, &graph));
    report("a capture runs nothing");
    CK(cudaGraphInstantiate(&executable, graph));
    for (float alpha : {4, 5}) {
      set_alpha(alpha);
      CK(cudaGraphLaunch(executable, stream));
      report("a graph");
    }
    CK(cudaGraphExecDestroy(executable));
    CK(cudaGraphDestroy(graph));
  }

  // A graph keeps the host's scalars as they were, and outlives the handle. This kernel is new to the library.
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  float alpha = 2;
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST));
  CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CK(cublasSgemm(h, T, T, n, n, n, &alpha, b, n, b, n, &alpha, c, n));
  CK(cublasSscal(h, n, &alpha, c, 3));
  CK(cudaStreamEndCapture(stream, &graph));
  alpha = 100;
  CK(cublasDestroy(h));
  CK(cudaGraphInstantiate(&executable, graph));
  CK(cudaGraphLaunch(executable, stream));
  report("a graph with the host's scalars");
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  using bf16 = __nv_bfloat16;
  product<half, half, half>("f16", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
  product<half, half, float>("f16 by f32", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F);
  product<half, float, float>("f16 to f32", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  product<bf16, bf16, float>("bf16", CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  product<bf16, float, float>("bf16 to f32", CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  product<int8_t, int, int>("i8 to i32", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  product<int8_t, float, float>("i8 to f32", CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  product<float, float, float>("tf32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
  product<double, double, double>("f64", CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  halves(), large(), copies();
  // A thread that has made no call of the runtime.
  Dev<float> x(numbers<float>(10));
  float sum = 0;
  std::thread([&] { CK(cublasSasum(h, 10, x, 1, &sum)); }).join();
  VAL(sum);
  streams();
}
