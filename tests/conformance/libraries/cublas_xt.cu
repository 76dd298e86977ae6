// flags: -lcublas
// cublasXt, which takes matrices in the host's memory or the device's, and works on them in tiles.

#include <cublasXt.h>

#include "blas.h"

cublasXtHandle_t xt;

#define XT(real, complex) PICK(cublasXtS##real, cublasXtD##real, cublasXtC##complex, cublasXtZ##complex)
// Runs a call that writes to `c`.
#define CASE(name, ...)                        \
  {                                            \
    std::vector<E> result = numbers<E>(ld * ld); \
    E* c = result.data();                      \
    CK(__VA_ARGS__);                           \
    Line(named<E>(name) + variant, 4).add(result); \
  }

// Each size is between two and three tiles.
const int TILE = 8, m = 21, n = 19, k = 17, ld = 23;

template <class E>
void routines() {
  const E alpha = number<E>(2, -1), beta = number<E>(-1, 3), two = number<E>(2), half = number<E>(0.5), zero = {};
  const Real<E> real = 3;
  auto first = numbers<E>(ld * ld), second = numbers<E>(ld * ld), triangle = numbers<E>(ld * ld, 1.0 / 64);
  for (int i = 0; i < ld; i++) triangle[i * ld + i] = number<E>(i % 3 + 1, i % 2);
  const E *a = first.data(), *b = second.data(), *t = triangle.data();
  for (auto [side, uplo, op] : {std::tuple{LEFT, LOWER, N}, std::tuple{RIGHT, UPPER, T}, std::tuple{LEFT, UPPER, C}, std::tuple{RIGHT, LOWER, N}}) {
    const std::string variant = {' ', "LR"[side], "LU"[uplo], "NTC"[op]};
    const auto plain = op == N ? N : T, adjoint = op == N ? N : C;
    const auto diag = op == T ? UNIT : STORED;
    CASE("gemm", XT(gemm, gemm)(xt, op, side == LEFT ? N : C, m, n, k, &alpha, a, ld, b, ld, &beta, c, ld));
    CASE("symm", XT(symm, symm)(xt, side, uplo, m, n, &alpha, a, ld, b, ld, &beta, c, ld));
    CASE("hemm", XT(symm, hemm)(xt, side, uplo, m, n, &alpha, a, ld, b, ld, &beta, c, ld));
    CASE("spmm", XT(spmm, spmm)(xt, side, uplo, m, n, &alpha, a, b, ld, &beta, c, ld));
    CASE("syrk", XT(syrk, syrk)(xt, uplo, plain, n, k, &alpha, a, ld, &beta, c, ld));
    CASE("herk", XT(syrk, herk)(xt, uplo, adjoint, n, k, &real, a, ld, &real, c, ld));
    CASE("syrkx", XT(syrkx, syrkx)(xt, uplo, plain, n, k, &alpha, a, ld, a, ld, &beta, c, ld));
    CASE("herkx", XT(syrkx, herkx)(xt, uplo, adjoint, n, k, &two, a, ld, a, ld, &real, c, ld));
    CASE("syr2k", XT(syr2k, syr2k)(xt, uplo, plain, n, k, &alpha, a, ld, b, ld, &beta, c, ld));
    CASE("her2k", XT(syr2k, her2k)(xt, uplo, adjoint, n, k, &alpha, a, ld, b, ld, &real, c, ld));
    CASE("trmm", XT(trmm, trmm)(xt, side, uplo, op, diag, m, n, &alpha, a, ld, b, ld, c, ld));
    CASE("trmm in place", XT(trmm, trmm)(xt, side, uplo, op, diag, m, n, &alpha, a, ld, c, ld, c, ld));
    CASE("trsm", XT(trmm, trmm)(xt, side, uplo, op, diag, m, n, &two, t, ld, b, ld, c, ld) ||
                     XT(trsm, trsm)(xt, side, uplo, op, diag, m, n, &half, t, ld, c, ld));
  }
  const std::string variant;
  Dev<E> on_device(first), nans(std::vector<E>(ld * ld, number<E>(NAN, NAN)));
  CASE("gemm from the device", XT(gemm, gemm)(xt, N, N, m, n, k, &alpha, on_device, ld, b, ld, &beta, c, ld));
  CK(XT(gemm, gemm)(xt, N, N, m, n, k, &alpha, a, ld, b, ld, &zero, nans, ld));
  Line(named<E>("gemm over NaNs on the device")).add(nans);
}

void settings() {
  int device = 0, absent = 99, number = -1;
  float x[16] = {}, one = 1;
  cublasXtPinnedMemMode_t mode;
  CK(cublasXtCreate(&xt));
  CK(cublasXtMaxBoards(&number));
  VAL(number > 0);
  number = 0;
  CK(cublasXtGetNumBoards(1, &device, &number));
  VAL(number);
  TRY(cublasXtSgemm(xt, N, N, 2, 2, 2, &one, x, 2, x, 2, &one, x + 8, 2));
  TRY(cublasXtDeviceSelect(xt, 0, &device));
  TRY(cublasXtDeviceSelect(xt, 1, &absent));
  (void)cudaGetLastError();
  CK(cublasXtDestroy(xt) || cublasXtCreate(&xt));
  TRY(cublasXtDeviceSelect(xt, 1, &device));
  TRY(cublasXtDeviceSelect(xt, 1, &device));
  CK(cublasXtGetBlockDim(xt, &number));
  VAL(number);
  TRY(cublasXtSetBlockDim(xt, 0));
  TRY(cublasXtSetBlockDim(xt, -1));
  TRY(cublasXtSetBlockDim(xt, TILE));
  CK(cublasXtGetBlockDim(xt, &number));
  VAL(number);
  for (int tried : {2, 1, 0}) {
    TRY(cublasXtSetPinningMemMode(xt, (cublasXtPinnedMemMode_t)tried));
    CK(cublasXtGetPinningMemMode(xt, &mode));
    VAL(mode);
  }
  TRY(cublasXtSetCpuRoutine(xt, CUBLASXT_GEMM, CUBLASXT_FLOAT, nullptr));
  TRY(cublasXtSetCpuRoutine(xt, CUBLASXT_TRSM, CUBLASXT_FLOAT, nullptr));
  TRY(cublasXtSetCpuRatio(xt, CUBLASXT_GEMM, CUBLASXT_FLOAT, 0));
  TRY(cublasXtSetCpuRatio(xt, CUBLASXT_TRSM, CUBLASXT_FLOAT, 0));
  TRY(cublasXtSgemm(xt, (cublasOperation_t)7, N, 2, 2, 2, &one, x, 2, x, 2, &one, x + 8, 2));
  TRY(cublasXtSgemm(xt, N, N, 2, 2, 2, &one, x, 1, x, 2, &one, x + 8, 2));
  TRY(cublasXtSgemm(xt, N, N, 0, 2, 2, &one, x, 2, x, 2, &one, x + 8, 2));
  TRY(cublasXtStrsm(xt, LEFT, LOWER, N, UNIT, 2, 2, &one, x, 2, x + 8, 1));
}

int main(int argc, char** argv) {
  start(argc, argv);
  settings();
  routines<float>(), routines<double>(), routines<cuComplex>(), routines<cuDoubleComplex>();
  VAL(cublasXtDestroy(xt));
}
