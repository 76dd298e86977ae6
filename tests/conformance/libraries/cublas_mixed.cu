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
  CK(SIZED(cublasGemmEx)(h, sizeof(In) == 1 ? T : N, N, m, n, k, &alpha, a, in, ld, b, in, ld, &beta, c, out, ld, compute, any));
  line.add(c);
  CK(SIZED(cublasGemmStridedBatchedEx)(h, T, N, m, n, k, &alpha, a, in, ld, ld * ld, b, in, ld, 0, &beta, c, out, ld, ld * n, 3, compute, any));
  line.add(c);
  CK(SIZED(cublasGemmBatchedEx)(h, T, N, m, n, k, &alpha, (void**)as.p, in, ld, (void**)bs.p, in, ld, &beta, (void**)cs.p, out, ld, 3, compute, any));
  line.add(c);
}

void halves() {
  Dev<half> a(numbers<half>(900)), b(numbers<half>(900)), c(numbers<half>(900));
  Dev<float> singles(numbers<float>(900));
  const half two = 2.0f;
  const float three = 3;
  const auto F16 = CUDA_R_16F, F32 = CUDA_R_32F;
  Line line("Hgemm, SgemmEx, vectors of halves", 4);
  CK(SIZED(cublasHgemm)(h, N, N, 20, 10, 8, &two, a, 24, b, 24, &two, c, 24));
  CK(SIZED(cublasSgemmEx)(h, N, N, 20, 10, 8, &three, a, F16, 24, b, F16, 24, &three, singles, F32, 24));
  Dev<half*> as(parts(a, 3)), bs(parts(b, 3)), cs(parts(c, 3));
  CK(SIZED(cublasHgemmBatched)(h, T, N, 5, 6, 7, &two, as, 9, bs, 8, &two, cs, 6, 3));
  CK(SIZED(cublasHgemmStridedBatched)(h, T, N, 5, 6, 7, &two, a, 9, 50, b, 8, 3, &two, c + 41, 6, 300, 3));
  CK(cublasAxpyEx(h, 300, &three, F32, a, F16, 1, c + 500, F16, 1, F32));
  CK(cublasScalEx(h, 300, &three, F32, c + 600, F16, 1, F32));
  line.add(c), line.add(singles);
  half result;
  CK(cublasDotEx(h, 300, a, F16, 1, b, F16, 1, &result, F16, F32));
  line.add(result);
  CK(cublasNrm2Ex(h, 12, a, F16, 1, &result, F16, F32));
  line.add(result);
}

template <class In, class Out, class Listed, class Strided>
void by_vectors(const char* name, Listed listed, Strided strided) {
  const float alpha = 2, beta = -1;
  Array<In> a(numbers<In>(900)), x(numbers<In>(120));
  Array<Out> y(numbers<Out>(150));
  Dev<In*> as(parts(a, 3)), xs(parts(x, 3));
  Dev<Out*> ys(parts(y, 3));
  CK(listed(h, N, 21, 11, &alpha, as, 23, xs, 1, &beta, ys, 2, 3));
  CK(strided(h, T, 21, 11, &alpha, a, 23, 7, x, 1, 9, &beta, y, 1, 31, 3));
  Line(name).add(y);
}

#define BY_VECTORS(types, ...) \
  by_vectors<__VA_ARGS__>(#types "gemv", SIZED(cublas##types##gemvBatched), SIZED(cublas##types##gemvStridedBatched))

// `call` takes what the three grouped products have in common.
template <class E, class Scale, class Size, class Call>
void groups(std::string name, Call call) {
  const cublasOperation_t transa[] = {N, T, N}, transb[] = {T, N, N};
  const Size m[] = {16, 8, 0}, n[] = {24, 40, 8}, k[] = {8, 32, 8}, ld[] = {24, 32, 8}, counts[] = {2, 3, 1};
  const Scale alpha[] = {2, -1, 1}, beta[] = {1, 0, 1};
  Dev<E> a(numbers<E>(6 * 1280)), b(numbers<E>(6 * 1280)), c(numbers<E>(6 * 1280));
  Dev<E*> as(parts(a, 6)), bs(parts(b, 6)), cs(parts(c, 6));
  CK(call(h, transa, transb, m, n, k, alpha, as.p, ld, bs.p, ld, beta, cs.p, ld, 3, counts));
  Line(name + " in groups").add(c);
}

template <class Size, class Single, class Double, class Mixed>
void all_groups(Single single, Double twice, Mixed mixed) {
  groups<float, float, Size>("Sgemm", single);
  groups<double, double, Size>("Dgemm", twice);
  groups<half, float, Size>("GemmEx", [=](auto h, auto p, auto q, auto m, auto n, auto k, auto alpha, auto a, auto lda, auto b, auto ldb, auto beta, auto c, auto ldc, int count, auto counts) {
    const auto F16 = CUDA_R_16F;
    return mixed(h, p, q, m, n, k, alpha, (void**)a, F16, lda, (void**)b, F16, ldb, beta, (void**)c, F16, ldc, count, counts, CUBLAS_COMPUTE_32F);
  });
}

void quantised() {
  const int m = 37, n = 70, k = 19, ld = 73;
  auto bytes = [] { return generate<u8>(ld * ld, [] { return rng.next(); }); };
  Array<u8> a(bytes(), 1), b(bytes(), 3);
  for (auto [p, q, r, shift] : {std::tuple{N, N, N, 10}, std::tuple{T, N, T, 9}, std::tuple{N, T, N, 0}, std::tuple{T, T, T, 14}}) {
    Array<u8> c(bytes(), 1);
    CK(cublasUint8gemmBias(h, p, q, r, m, n, k, a, 120, ld, b, 131, ld, c, 30000, ld, 3, shift));
    show("Uint8gemmBias", c.get());
  }
}

// Large enough to be cut into parts.
void large() {
  const int m = 131, n = 97, k = 790;
  const float one = 1;
  Dev<float> a(numbers<float>(m * k)), b(numbers<float>(k * n)), c(numbers<float>(m * n));
  Dev<half> x(numbers<half>(m * k)), y(numbers<half>(k * n));
  CK(cublasSgemm_64(h, N, N, m, n, k, &one, a, m, b, k, &one, c, m));
  CK(SIZED(cublasSgemmEx)(h, T, N, m, n, k, &one, x, CUDA_R_16F, k, y, CUDA_R_16F, k, &one, c, CUDA_R_32F, m));
  Line line("large products");
  line.add(c);
  int64_t index = -1;
  CK(cublasIsamax_64(h, m * n, c, 1, &index));
  VAL(index);
}

void copies() {
  std::vector<float> host = numbers<float>(100), back(100);
  Dev<float> device(100);
  CK(SIZED(cublasSetVector)(10, 4, host.data(), 3, device, 2));
  CK(SIZED(cublasSetMatrix)(4, 5, 4, host.data(), 6, device + 30, 7));
  CK(SIZED(cublasGetMatrixAsync)(5, 6, 4, device + 30, 7, back.data(), 8, nullptr));
  CK(SIZED(cublasGetVector)(12, 4, device, 1, back.data() + 60, 3));
  CK(SIZED(cublasSetVectorAsync)(5, 4, host.data() + 7, 1, device + 70, 2, nullptr));
  CK(SIZED(cublasSetMatrixAsync)(2, 3, 4, host.data() + 9, 3, device + 85, 4, nullptr));
  CK(SIZED(cublasGetVectorAsync)(4, 4, device + 70, 2, back.data() + 50, 1, nullptr));
  CK(SIZED(cublasGetMatrix)(2, 2, 4, device + 85, 4, back.data() + 55, 2));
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

void in_both_forms() {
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
  BY_VECTORS(HSH, half, half), BY_VECTORS(HSS, half, float), BY_VECTORS(TST, bf16, bf16), BY_VECTORS(TSS, bf16, float);
  halves(), copies();
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  for (bool pass : {true, false}) wide = pass, in_both_forms();
  all_groups<int>(cublasSgemmGroupedBatched, cublasDgemmGroupedBatched, cublasGemmGroupedBatchedEx);
  all_groups<int64_t>(cublasSgemmGroupedBatched_64, cublasDgemmGroupedBatched_64, cublasGemmGroupedBatchedEx_64);
  quantised(), large();
  // A thread that has made no call of the runtime.
  Dev<float> x(numbers<float>(10));
  float sum = 0;
  std::thread([&] { CK(cublasSasum(h, 10, x, 1, &sum)); }).join();
  VAL(sum);
  streams();
}
