// Products of shapes that reach each kind of kernel, in each type and transposition.

#pragma once

#include "blas.h"

struct Shape {
  const char* name;
  int m, n, k, count;
  // Otherwise the pointers and leading dimensions are as odd as the type allows.
  bool is_aligned;
};

template <class In, class Out, class Scale>
void product(std::string name, cudaDataType in, cudaDataType out, cublasComputeType_t compute, Shape shape, int variant) {
  auto [kind, m, n, k, count, is_aligned] = shape;
  // Some GPUs sum bytes in integers only if they are aligned, and A is transposed. Some odd shapes are still refused.
  if (std::is_integral_v<Out>) is_aligned = true, variant = 1;
  const int unit = sizeof(In) == 1 ? 4 : 1, shift = is_aligned ? 0 : unit;
  const auto p = variant & 1 ? T : N, q = variant & 2 ? is_complex<In> ? C : T : N;
  auto leading = [&, is_aligned = is_aligned](int rows) { return is_aligned ? (rows + 15) / 16 * 16 : (rows / unit + 1 | 1) * unit; };
  const int lda = leading(p == N ? m : k), ldb = leading(q == N ? k : n), ldc = leading(m);
  const int step_a = lda * (p == N ? k : m), step_b = ldb * (q == N ? n : k), step_c = ldc * n;
  rng = {u64(m + n + k + variant)};
  Array<In> a(numbers<In>(step_a * count), shift), b(numbers<In>(step_b * count), shift);
  const Out unread = std::is_integral_v<Out> ? number<Out>(77) : number<Out>(NAN, NAN);
  Array<Out> c(std::vector<Out>(step_c * count, unread), shift);
  Dev<In*> as(parts(a, count)), bs(parts(b, count));
  Dev<Out*> cs(parts(c, count));
  const Scale alpha = number<Scale>(-1, 1), zero = number<Scale>(0), beta = number<Scale>(2, -1);
  const auto any = CUBLAS_GEMM_DEFAULT;
  Line line(name + " " + "NTC"[p] + "NTC"[q] + " " + kind);
  for (const Scale* scale : {&zero, &beta}) {
    int status;
    if (count == 1) status = cublasGemmEx(h, p, q, m, n, k, &alpha, a, in, lda, b, in, ldb, scale, c, out, ldc, compute, any);
    else if (scale == &zero) status = cublasGemmStridedBatchedEx(h, p, q, m, n, k, &alpha, a, in, lda, step_a, b, in, ldb, step_b, scale, c, out, ldc, step_c, count, compute, any);
    else status = cublasGemmBatchedEx(h, p, q, m, n, k, &alpha, (void**)as.p, in, lda, (void**)bs.p, in, ldb, scale, (void**)cs.p, out, ldc, count, compute, any);
    if (status) printf("status %d: ", status);
    line.add(c);
  }
}

// `is_wanted` gets the numbers of a type, a shape and a pair of transpositions.
template <class Filter>
void products(const std::vector<Shape>& shapes, Filter is_wanted) {
  using bf16 = __nv_bfloat16;
  CK(cublasCreate(&h));
  CK(cublasSetMathMode(h, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  const struct {
    const char* name;
    decltype(&product<float, float, float>) run;
    cudaDataType in, out;
    cublasComputeType_t compute;
  } types[] = {
      {"f32", product<float, float, float>, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
      {"f16", product<half, half, half>, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F},
      {"f64", product<double, double, double>, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
      {"bf16", product<bf16, bf16, float>, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F},
      {"i8 to i32", product<int8_t, int, int>, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
      {"f16 to f32", product<half, float, float>, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
      {"c32", product<cuComplex, cuComplex, cuComplex>, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
      {"tf32", product<float, float, float>, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
      {"f16 by f32", product<half, half, float>, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F},
      {"c64", product<cuDoubleComplex, cuDoubleComplex, cuDoubleComplex>, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
      {"bf16 to f32", product<bf16, float, float>, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
      {"i8 to f32", product<int8_t, float, float>, CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32F},
  };
  for (int type = 0; type < (int)std::size(types); type++) {
    auto [name, run, in, out, compute] = types[type];
    for (int shape = 0; shape < (int)shapes.size(); shape++)
      for (int variant = 0; variant < 4; variant++)
        if (is_wanted(type, shape, variant)) run(name, in, out, compute, shapes[shape], variant);
  }
}

// Their sums stay small enough to be exact in each type.
const std::vector<Shape> SHAPES = {
    {"tiles", 136, 132, 72, 1, true},          {"odd tiles", 131, 70, 37, 1, false},
    {"few columns", 259, 3, 131, 1, false},    {"few rows", 5, 261, 136, 1, true},
    {"a column", 264, 1, 520, 1, true},        {"a row", 1, 131, 259, 1, false},
    {"long sums", 19, 17, 2053, 1, false},     {"small matrices", 7, 5, 9, 67, false},
    {"a batch of tiles", 72, 40, 24, 3, true},
};
