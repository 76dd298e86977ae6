// Times cuBLAS on the products of a file in the form of gemm-shapes.txt.
// Usage: gemm [--once] TYPE FILE, where the type is f32, f64, f16, bf16, tf32 or i8.
// It prints each product's type, shape and milliseconds, and exits with 1 at a wrong result.

#include <cublas_v2.h>

#include "library.h"

constexpr int SAMPLES = 24, ROUNDS = 20;

struct Shape {
  long batches, m, n, k;
  char form;
};

static cublasHandle_t handle;
static bool once;

template <class E, class Result, class Scalar>
static double measure(Shape shape, cudaDataType factors, cudaDataType result, cublasComputeType_t compute, double error) {
  long batches = shape.batches, m = shape.m, n = shape.n, k = shape.k;
  bool turns_a = shape.form == 'A', turns_b = shape.form == 'T';
  Operand<E> a(batches * m * k, 1), b(batches * k * n, 2);
  Operand<Result> c(batches * m * n, 3);
  Scalar one = 1, zero = 0;
  // cuBLAS is column-major, so it computes the transposed product.
  auto batched = [&] {
    CHECK(cublasGemmStridedBatchedEx(handle, cublasOperation_t(turns_b), cublasOperation_t(turns_a), n, m, k, &one,
                                     (void*)b.address, factors, turns_b ? k : n, k * n, (void*)a.address, factors,
                                     turns_a ? m : k, m * k, &zero, (void*)c.address, result, n, m * n, batches, compute,
                                     CUBLAS_GEMM_DEFAULT));
  };
  auto work = [&] {
    if (batches > 1) return batched();
    if constexpr (std::is_same_v<E, float>) {
      if (m == 1) {
        CHECK(cublasSgemv(handle, cublasOperation_t(turns_b), turns_b ? k : n, turns_b ? n : k, &one, (float*)b.address,
                          turns_b ? k : n, (float*)a.address, 1, &zero, (float*)c.address, 1));
        return;
      }
    }
    CHECK(cublasGemmEx(handle, cublasOperation_t(turns_b), cublasOperation_t(turns_a), n, m, k, &one, (void*)b.address,
                       factors, turns_b ? k : n, (void*)a.address, factors, turns_a ? m : k, &zero, (void*)c.address,
                       result, n, compute, CUBLAS_GEMM_DEFAULT));
  };
  double best = best_milliseconds(work, once ? 0 : ROUNDS);

  std::mt19937_64 random(4);
  for (int sample = 0; sample < SAMPLES; sample++) {
    long at = sample ? random() % (batches * m * n) : batches * m * n - 1;
    long batch = at / (m * n), row = at / n % m, column = at % n;
    double wanted = 0;
    for (long inner = 0; inner < k; inner++) {
      wanted += a[batch * m * k + (turns_a ? inner * m + row : row * k + inner)] *
                b[batch * k * n + (turns_b ? column * k + inner : inner * n + column)];
    }
    Result found;
    CHECK(cuMemcpyDtoH(&found, c.address + at * sizeof found, sizeof found));
    if (!(std::abs(double(found) - wanted) <= error * (std::sqrt(k) + std::abs(wanted)))) {
      std::fprintf(stderr, "element %ld is %g, not %g\n", at, double(found), wanted);
      std::exit(1);
    }
  }
  return best;
}

static double measure(const std::string& type, Shape shape) {
  if (type == "f32") return measure<float, float, float>(shape, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 1e-4);
  if (type == "f64") return measure<double, double, double>(shape, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 1e-12);
  if (type == "f16") return measure<__half, __half, float>(shape, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, 2e-3);
  if (type == "bf16") return measure<__nv_bfloat16, __nv_bfloat16, float>(shape, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 1e-2);
  if (type == "tf32") return measure<float, float, float>(shape, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 2e-3);
  if (type == "i8") return measure<int8_t, int, int>(shape, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 0);
  std::fprintf(stderr, "there is no type %s\n", type.c_str());
  std::exit(2);
}

int main(int count, char** arguments) {
  once = count > 1 && arguments[1] == std::string("--once");
  std::ifstream shapes(arguments[count - 1]);
  if (count != 3 + once || !shapes) {
    std::fprintf(stderr, "usage: gemm [--once] TYPE FILE\n");
    return 2;
  }
  const char* type = arguments[count - 2];
  open_device();
  CHECK(cublasCreate(&handle));
  for (std::string line; std::getline(shapes, line);) {
    if (line.empty() || line[0] == '#') continue;
    Shape shape;
    if (!(std::istringstream(line) >> shape.batches >> shape.m >> shape.n >> shape.k >> shape.form)) {
      std::fprintf(stderr, "`%s` is no shape\n", line.c_str());
      return 2;
    }
    std::printf("%s %s %.5f\n", type, line.c_str(), measure(type, shape));
  }
}
