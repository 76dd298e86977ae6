// flags: -lcublas
// Spoils each argument of a good call in turn. A line has, for each argument, the status for each value tried.

#include "blas.h"

// The values to try for an argument of this type.
template <class A>
std::vector<A> spoilt(A) {
  if constexpr (std::is_same_v<A, cublasHandle_t>) return {nullptr};
  else if constexpr (std::is_same_v<A, int> || std::is_same_v<A, int64_t>) return {-1, 0, 3};
  else if constexpr (std::is_same_v<A, cublasOperation_t>) return {T, C, CUBLAS_OP_CONJG, (A)7};
  else if constexpr (std::is_same_v<A, cublasFillMode_t>) return {CUBLAS_FILL_MODE_FULL, (A)3};
  else if constexpr (std::is_same_v<A, cublasSideMode_t> || std::is_same_v<A, cublasDiagType_t>) return {(A)2};
  else return {};
}

// Some routines also give the number of the bad argument here.
int info;

template <class... A, class... Given>
void sweep(const char* name, cublasStatus_t (*function)(A...), Given&&... good) {
  std::tuple<A...> arguments(good...);
  printf("%s -> %d:", name, std::apply(function, arguments));
  auto spoil = [&](auto& argument) {
    auto kept = argument;
    auto values = spoilt(kept);
    printf(values.empty() ? " ." : " ");
    for (auto value : values) {
      argument = value, info = 99;
      printf("%x", quietly([&] { return std::apply(function, arguments); }));
      if (info != 99) printf("(%d)", info);
    }
    argument = kept;
  };
  std::apply([&](auto&... each) { (spoil(each), ...); }, arguments);
  puts("");
  CK(cudaDeviceSynchronize());
}

#define SWEEP(name, ...) sweep(#name, cublas##name, h, __VA_ARGS__)

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  // With an alpha of 0 and a beta of 1, most good calls have nothing to do.
  const float zero = 0, one = 1, *alpha = &zero, *beta = &one, flag[5] = {-2};
  const cuComplex complex_zero = {}, complex_one = {1, 0}, *p = &complex_zero, *q = &complex_one;
  Dev<float> memory(4096);
  Dev<int> pivots(std::vector<int>(64, 1)), statuses(16);
  float *a = memory + 512, *x = memory + 1536, *y = memory + 2560, out;
  auto *ca = (cuComplex*)a, *cx = (cuComplex*)x, *cy = (cuComplex*)y;
  Dev<float*> as(std::vector<float*>{a, a + 64, a + 128}), xs(std::vector<float*>{x, x + 64, x + 128}), ys(std::vector<float*>{y, y + 64, y + 128});
  int index;
  const auto C32 = CUDA_C_32F, F32 = CUDA_R_32F;

  SWEEP(Saxpy, 4, alpha, x, 1, y, 1);
  SWEEP(Sscal, 4, beta, x, 1);
  SWEEP(Scopy, 4, x, 1, y, 1);
  SWEEP(Sswap, 4, x, 1, y, 1);
  SWEEP(Srot, 4, x, 1, y, 1, beta, alpha);
  SWEEP(Srotm, 4, x, 1, y, 1, flag);
  SWEEP(Sdot, 4, x, 1, y, 1, &out);
  SWEEP(Snrm2, 4, x, 1, &out);
  SWEEP(Sasum, 4, x, 1, &out);
  SWEEP(Isamax, 4, x, 1, &index);
  SWEEP(Isamin, 4, x, 1, &index);

  SWEEP(Sgbmv, N, 4, 4, 1, 2, alpha, a, 4, x, 1, beta, y, 1);
  SWEEP(Ssymv, LOWER, 4, alpha, a, 4, x, 1, beta, y, 1);
  SWEEP(Chemv, LOWER, 4, p, ca, 4, cx, 1, q, cy, 1);
  SWEEP(Ssbmv, LOWER, 4, 2, alpha, a, 3, x, 1, beta, y, 1);
  SWEEP(Chbmv, LOWER, 4, 2, p, ca, 3, cx, 1, q, cy, 1);
  SWEEP(Sspmv, LOWER, 4, alpha, a, x, 1, beta, y, 1);
  SWEEP(Chpmv, LOWER, 4, p, ca, cx, 1, q, cy, 1);
  SWEEP(Strmv, LOWER, N, UNIT, 4, a, 4, x, 1);
  SWEEP(Strsv, LOWER, N, UNIT, 4, a, 4, x, 1);
  SWEEP(Stbmv, LOWER, N, UNIT, 4, 2, a, 3, x, 1);
  SWEEP(Stbsv, LOWER, N, UNIT, 4, 2, a, 3, x, 1);
  SWEEP(Stpmv, LOWER, N, UNIT, 4, a, x, 1);
  SWEEP(Stpsv, LOWER, N, UNIT, 4, a, x, 1);
  SWEEP(Sger, 4, 4, alpha, x, 1, y, 1, a, 4);
  SWEEP(Ssyr, LOWER, 4, alpha, x, 1, a, 4);
  SWEEP(Cher, LOWER, 4, alpha, cx, 1, ca, 4);
  SWEEP(Ssyr2, LOWER, 4, alpha, x, 1, y, 1, a, 4);
  SWEEP(Sspr, LOWER, 4, alpha, x, 1, a);
  SWEEP(Sspr2, LOWER, 4, alpha, x, 1, y, 1, a);
  SWEEP(Stpttr, LOWER, 4, x, a, 4);
  SWEEP(Strttp, LOWER, 4, a, 4, x);

  SWEEP(Sgemm, N, N, 4, 4, 4, alpha, a, 4, x, 4, beta, y, 4);
  SWEEP(Cgemm3m, N, N, 4, 4, 4, p, ca, 4, cx, 4, q, cy, 4);
  SWEEP(SgemmEx, N, N, 4, 4, 4, alpha, a, F32, 4, x, F32, 4, beta, y, F32, 4);
  SWEEP(GemmEx_64, N, N, 4, 4, 4, alpha, a, F32, 4, x, F32, 4, beta, y, F32, 4, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  SWEEP(SgemmBatched, N, N, 4, 4, 4, alpha, as, 4, xs, 4, beta, ys, 4, 2);
  SWEEP(SgemmStridedBatched, N, N, 4, 4, 4, alpha, a, 4, 16, x, 4, 16, beta, y, 4, 16, 2);
  SWEEP(Uint8gemmBias, N, N, N, 4, 4, 4, (u8*)a, 0, 4, (u8*)x, 0, 4, (u8*)y, 0, 4, 1, 1);
  SWEEP(Ssymm, LEFT, LOWER, 4, 4, alpha, a, 4, x, 4, beta, y, 4);
  SWEEP(Chemm, RIGHT, LOWER, 4, 4, p, ca, 4, cx, 4, q, cy, 4);
  SWEEP(Ssyrk, LOWER, N, 4, 4, alpha, a, 4, beta, y, 4);
  SWEEP(Csyrk, LOWER, N, 4, 4, p, ca, 4, q, cy, 4);
  SWEEP(Cherk, LOWER, N, 4, 4, alpha, ca, 4, beta, cy, 4);
  SWEEP(CsyrkEx, LOWER, N, 4, 4, p, ca, C32, 4, q, cy, C32, 4);
  SWEEP(CherkEx, LOWER, N, 4, 4, alpha, ca, C32, 4, beta, cy, C32, 4);
  SWEEP(Ssyr2k, LOWER, N, 4, 4, alpha, a, 4, x, 4, beta, y, 4);
  SWEEP(Csyr2k, LOWER, N, 4, 4, p, ca, 4, cx, 4, q, cy, 4);
  SWEEP(Cher2k, LOWER, N, 4, 4, p, ca, 4, cx, 4, beta, cy, 4);
  SWEEP(Ssyrkx, LOWER, N, 4, 4, alpha, a, 4, x, 4, beta, y, 4);
  SWEEP(Csyrkx, LOWER, N, 4, 4, p, ca, 4, cx, 4, q, cy, 4);
  SWEEP(Cherkx, LOWER, N, 4, 4, p, ca, 4, cx, 4, beta, cy, 4);
  SWEEP(Strmm, LEFT, LOWER, N, UNIT, 4, 4, alpha, a, 4, x, 4, y, 4);
  SWEEP(Strsm, LEFT, LOWER, N, UNIT, 4, 4, alpha, a, 4, x, 4);
  SWEEP(StrsmBatched, RIGHT, LOWER, N, UNIT, 4, 4, alpha, as, 4, xs, 4, 2);
  SWEEP(Sgeam, N, N, 4, 4, beta, a, 4, beta, x, 4, y, 4);
  SWEEP(Sdgmm, LEFT, 4, 4, a, 4, x, 1, y, 4);

  SWEEP(SgetrfBatched, 4, as, 4, pivots + 32, statuses, 2);
  // Version 13.1 does not check this count, and fails to launch an empty batch.
  auto solve_two = [](cublasHandle_t h, cublasOperation_t op, int n, int sides, float** a, int lda, int* pivots, float** b, int ldb) {
    return cublasSgetrsBatched(h, op, n, sides, a, lda, pivots, b, ldb, &info, 2);
  };
  sweep("SgetrsBatched", +solve_two, h, N, 4, 2, as, 4, pivots, xs, 4);
  SWEEP(SgetriBatched, 4, as, 4, pivots, xs, 4, statuses, 2);
  SWEEP(SmatinvBatched, 4, as, 4, xs, 4, statuses, 2);
  SWEEP(SgeqrfBatched, 4, 4, as, 4, xs, &info, 2);
  SWEEP(SgelsBatched, N, 4, 4, 2, as, 4, xs, 4, &info, statuses, 2);
  TRY(cublasSmatinvBatched(h, 33, as, 33, xs, 33, statuses, 1));
  TRY(cublasSgelsBatched(h, N, 4, 4, 2, as, 4, xs, 4, &info, nullptr, 2));
  TRY(cublasSgetrfBatched(h, 0, nullptr, 0, nullptr, nullptr, 2));
  TRY(cublasSgetrfBatched(h, 0, nullptr, 1, nullptr, nullptr, 2));
  VAL(cudaDeviceSynchronize());
}
