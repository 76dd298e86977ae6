// flags: -lcublas
// The results of cuBLAS's routines, in each precision and with both sizes of integer.

#include "blas.h"

template <class E>
void vectors() {
  using R = Real<E>;
  const E alpha = number<E>(2, -1);
  const R cosine = 0.5, real = -3;
  const int n = 301;
  Line axpy(named<E>("axpy")), scal(named<E>("scal")), moves(named<E>("copy, swap")), rot(named<E>("rot"));
  for (auto [incx, incy] : {std::pair{1, 1}, std::pair{2, -3}}) {
    ARRAY(x, 3 * n);
    ARRAY(y, 3 * n);
    CK(ANY(axpy)(h, n, &alpha, x, incx, y, incy));
    axpy.add(y);
    CK(ANY(scal)(h, n, &alpha, x, incx));
    CK(ANY(scal)(h, n, &alpha, x, -1));
    CK(ONE_OF(cublasSscal, cublasDscal, cublasCsscal, cublasZdscal)(h, n, &real, y, incx));
    scal.add(x), scal.add(y);
    CK(ANY(rot)(h, n, x, incx, y, incy, &cosine, &alpha));
    CK(ONE_OF(cublasSrot, cublasDrot, cublasCsrot, cublasZdrot)(h, n, x, incx, y, incy, &cosine, &real));
    rot.add(x), rot.add(y);
    CK(ANY(swap)(h, n, x, incx, y, incy));
    CK(ANY(copy)(h, n - 9, x, incx, y + 5, incy));
    moves.add(x), moves.add(y);
  }
}

#define FINDER(name) PICK(cublasIs##name, cublasId##name, cublasIc##name, cublasIz##name)
#define INDEX(name)                                                                    \
  CK(wide ? FINDER(name##_64)(h, n, x, step, &far) : FINDER(name)(h, n, x, step, &at)); \
  index.add(wide ? far : at)

template <class E>
void reductions() {
  using R = Real<E>;
  auto length = ONE_OF(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2);
  Line dot(named<E>("dot")), asum(named<E>("asum")), index(named<E>("amax, amin")), nrm2(named<E>("nrm2"), 4);
  for (auto [n, step] : {std::pair{0, 1}, std::pair{1, 1}, std::pair{40001, 1}, std::pair{700, 3}, std::pair{9, -2}, std::pair{9, 0}}) {
    auto values = numbers<E>(3 * n + 1);
    if (n > 600) values[600] = values[3 * (n / 4)] = number<E>(-7, 1);
    Array<E> x(values);
    ARRAY(y, 3 * n + 1);
    E sum = number<E>(9, 9);
    R size = 9;
    int at = 9;
    int64_t far = -1;
    CK(EITHER(dot, dotu)(h, n, x, step, y, step, &sum));
    dot.add(sum);
    CK(EITHER(dot, dotc)(h, n, x, step, y, step == 1 ? 1 : -1, &sum));
    dot.add(sum);
    CK(ONE_OF(cublasSasum, cublasDasum, cublasScasum, cublasDzasum)(h, n, x, step, &size));
    asum.add(size);
    CK(length(h, n, x, step, &size));
    nrm2.add(size);
    INDEX(amax);
    INDEX(amin);
  }
  // The squares of these overflow and underflow.
  for (int exponent : {-1, 1}) {
    double unit = std::ldexp(1.0, exponent * (is_double<E> ? 700 : 90));
    Dev<E> x(std::vector<E>{number<E>(3 * unit), number<E>(-4 * unit)});
    R size;
    CK(length(h, 2, x, 1, &size));
    nrm2.add(size / unit);
  }
}

template <class E>
void rotations() {
  using R = Real<E>;
  for (auto [p, q] : {std::pair{3, 4}, std::pair{-12, 5}, std::pair{5, -12}, std::pair{0, -2}, std::pair{-2, 0}, std::pair{0, 0}}) {
    E a = number<E>(p, -p), b = number<E>(q, 2 * q), s;
    R c;
    CK(PLAIN(rotg)(h, &a, &b, &c, &s));
    Line line(named<E>("rotg ") + std::to_string(p) + " " + std::to_string(q), 64);
    line.add(a), line.add(b), line.add(c), line.add(s);
  }
  if constexpr (!is_complex<E>) {
    Line rotm(named<E>("rotm"));
    for (E flag : {-2, -1, 0, 1}) {
      ARRAY(x, 50);
      ARRAY(y, 50);
      E parameters[] = {flag, 2, 3, 4, 5};
      CK(PICK(SIZED(cublasSrotm), SIZED(cublasDrotm))(h, 25, x, 2, y, -1, parameters));
      rotm.add(x), rotm.add(y);
    }
    E cases[][4] = {{4, 1, 2, 1}, {1, 4, 1, 2}, {1, 0, 3, 2}, {-1, 2, 3, 2}, {1, -4, 1, 2}, {0x1p30, 1, 2, 1}};
    for (auto& v : cases) {
      E parameters[5] = {};
      CK(PICK(cublasSrotmg, cublasDrotmg)(h, v, v + 1, v + 2, v + 3, parameters));
      printf("%s", named<E>("rotmg").c_str());
      for (int i = 0; i < 8; i++) printf(" %.4g", (i < 3 ? v[i] : parameters[i - 3]) + 0.0);
      puts("");
    }
  }
}

template <class E>
void matrix_and_vectors() {
  const E alpha = number<E>(2, -1), beta = number<E>(-1, 3);
  const Real<E> real = 3;
  const int m = 45, n = 37, ld = 50;
  ARRAY(a, ld * n);
  ARRAY(x, 2 * ld);
  ARRAY(z, 2 * ld);
#define CASE(name, size, ...)             \
  {                                       \
    Line line(named<E>(name) + variant);  \
    ARRAY(y, size);                       \
    CK(__VA_ARGS__);                      \
    line.add(y);                          \
  }
  for (auto op : {N, T, C}) {
    std::string variant = {' ', "NTC"[op]};
    CASE("gemv", 2 * ld, ANY(gemv)(h, op, m, n, &alpha, a, ld, x, 1, &beta, y, 1));
    CASE("gbmv", 2 * ld, ANY(gbmv)(h, op, m, n, 3, 5, &alpha, a, 10, x, -2, &beta, y, 2));
    CASE("gemvStridedBatched", 2 * ld,
         ANY(gemvStridedBatched)(h, op, 9, 7, &alpha, a, ld, 10, x, 1, 0, &beta, y, 2, 20, 3));
  }
  std::string variant;
  CASE("ger", ld * n, EITHER(ger, geru)(h, m, n, &alpha, x, 1, z, -2, y, ld));
  CASE("gerc", ld * n, EITHER(ger, gerc)(h, m, n, &alpha, x, 1, z, 2, y, ld));
  for (auto uplo : {LOWER, UPPER}) {
    variant = {' ', "LU"[uplo]};
    CASE("symv", 2 * ld, ANY(symv)(h, uplo, n, &alpha, a, ld, x, -2, &beta, y, -1));
    CASE("hemv", 2 * ld, EITHER(symv, hemv)(h, uplo, n, &alpha, a, ld, x, 2, &beta, y, 1));
    CASE("hbmv", 2 * ld, EITHER(sbmv, hbmv)(h, uplo, n, 4, &alpha, a, 6, x, 2, &beta, y, 1));
    CASE("hpmv", 2 * ld, EITHER(spmv, hpmv)(h, uplo, n, &alpha, a, x, 2, &beta, y, 1));
    if (!wide) CASE("tpttr", ld * n, PLAIN(tpttr)(h, uplo, n, a, y, ld));
    if (!wide) CASE("trttp", ld * n, PLAIN(trttp)(h, uplo, n, a, ld, y));
    CASE("syr", ld * n, ANY(syr)(h, uplo, n, &alpha, x, 1, y, ld));
    CASE("her", ld * n, EITHER(syr, her)(h, uplo, n, &real, x, 1, y, ld));
    CASE("hpr", ld * n, EITHER(spr, hpr)(h, uplo, n, &real, x, 1, y));
    CASE("syr2", ld * n, ANY(syr2)(h, uplo, n, &alpha, x, 1, z, 1, y, ld));
    CASE("her2", ld * n, EITHER(syr2, her2)(h, uplo, n, &alpha, x, 1, z, 1, y, ld));
    CASE("hpr2", ld * n, EITHER(spr2, hpr2)(h, uplo, n, &alpha, x, 1, z, 1, y));
  }
}

// Each product with a triangle is undone by the matching solver.
template <class E>
void triangles() {
  const int n = 37, width = 5, others = 6;
  const E alpha = number<E>(2, 2), inverse = is_complex<E> ? number<E>(0.25, -0.25) : number<E>(0.5);
  Line products(named<E>("trmv, tbmv, tpmv")), solved(named<E>("trsv, tbsv, tpsv"), 4);
  Line trmm(named<E>("trmm")), trsm(named<E>("trsm, trsmBatched"), 4);
  for (auto uplo : {LOWER, UPPER}) {
    // The diagonal of all three kinds of storage.
    auto values = numbers<E>(n * n, 1.0 / 64);
    std::vector<E> kinds[3] = {values, values, values};
    for (int i = 0; i < n; i++) {
      int packed = uplo == UPPER ? i * (i + 3) / 2 : i * n - i * (i - 1) / 2;
      kinds[0][i * n + i] = kinds[1][i * 8 + width * (uplo == UPPER)] = kinds[2][packed] = number<E>(i % 3 + 1, i % 2);
    }
    Dev<E> a(kinds[0]), band(kinds[1]), packed(kinds[2]);
    for (auto [op, diag] : {std::pair{N, STORED}, std::pair{T, UNIT}, std::pair{C, STORED}}) {
      ARRAY(x, 2 * n);
      CK(ANY(trmv)(h, uplo, op, diag, n, a, n, x, -2));
      products.add(x);
      CK(ANY(trsv)(h, uplo, op, diag, n, a, n, x, -2));
      solved.add(x);
      ARRAY(y, n);
      CK(ANY(tbmv)(h, uplo, op, diag, n, width, band, 8, y, 1));
      products.add(y);
      CK(ANY(tbsv)(h, uplo, op, diag, n, width, band, 8, y, 1));
      solved.add(y);
      ARRAY(z, n);
      CK(ANY(tpmv)(h, uplo, op, diag, n, packed, z, 1));
      products.add(z);
      CK(ANY(tpsv)(h, uplo, op, diag, n, packed, z, 1));
      solved.add(z);
      for (auto side : {LEFT, RIGHT}) {
        int rows = side == LEFT ? n : others, columns = n + others - rows, size = n * others;
        ARRAY(b, 3 * size);
        CK(ANY(trmm)(h, side, uplo, op, diag, rows, columns, &alpha, a, n, b, rows, b + size, rows));
        CK(ANY(trmm)(h, side, uplo, op, diag, rows, columns, &alpha, a, n, b + 2 * size, rows, b + 2 * size, rows));
        trmm.add(b);
        if (op == T) {
          CK(ANY(trsm)(h, side, uplo, op, diag, rows, columns, &inverse, a, n, b + size, rows));
          CK(ANY(trsm)(h, side, uplo, op, diag, rows, columns, &inverse, a, n, b + 2 * size, rows));
        } else {
          Dev<E*> as(std::vector<E*>{a, a}), bs(parts(b, 3));
          CK(ANY(trsmBatched)(h, side, uplo, op, diag, rows, columns, &inverse, as, n, bs, rows, 2));
          CK(cudaDeviceSynchronize());
        }
        trsm.add(b);
      }
    }
  }
}

template <class E>
void matrices() {
  const E alpha = number<E>(2, -1), beta = number<E>(-1, 3), zero = number<E>(0), scale = number<E>(2);
  const Real<E> real = 3;
  const int m = 67, n = 33, k = 21, ld = 70;
  ARRAY(a, ld * ld);
  ARRAY(b, ld * ld);
  for (auto [p, q] : {std::pair{N, N}, std::pair{N, T}, std::pair{T, N}, std::pair{C, C}}) {
    std::string variant = {' ', "NTC"[p], "NTC"[q]};
    CASE("gemm", ld * n, ANY(gemm)(h, p, q, m, n, k, &alpha, a, ld, b, ld, &beta, y, ld));
    CASE("gemm of a row", ld * n, ANY(gemm)(h, p, q, 1, n, k, &alpha, a, ld, b, ld, &beta, y, ld));
    CASE("gemmStridedBatched", ld * n,
         ANY(gemmStridedBatched)(h, p, q, 5, 4, 9, &alpha, a, ld, 7, b, ld, 0, &beta, y, 6, 30, 3));
    if (p == q) CASE("geam", ld * n, ANY(geam)(h, p, q, m, n, &alpha, a, ld, &beta, b, ld, y, ld));
  }
  std::string variant;
  Dev<E*> as(parts(a, 3)), bs(parts(b, 3));
  CASE("gemmBatched", 90, ANY(gemmBatched)(h, N, T, 5, 4, 9, &alpha, as, 7, bs, 8, &beta, Dev<E*>(parts(y, 3)), 6, 3) || cudaDeviceSynchronize());
  CASE("gemvBatched", 90, ANY(gemvBatched)(h, T, 5, 4, &alpha, as, 7, bs, 1, &beta, Dev<E*>(parts(y, 3)), 1, 3) || cudaDeviceSynchronize());
  if constexpr (is_complex<E>) {
    CASE("gemm3m", ld * n, ONE_OF(cublasSgemm, cublasDgemm, cublasCgemm3m, cublasZgemm3m)(h, N, T, m, n, k, &alpha, a, ld, b, ld, &beta, y, ld));
  }
  if constexpr (std::is_same_v<E, cuComplex>) {
    CASE("gemm3mBatched", 90, SIZED(cublasCgemm3mBatched)(h, N, T, 5, 4, 9, &alpha, as, 7, bs, 8, &beta, Dev<E*>(parts(y, 3)), 6, 3) || cudaDeviceSynchronize());
    CASE("gemm3mStridedBatched", 90, SIZED(cublasCgemm3mStridedBatched)(h, N, T, 5, 4, 9, &alpha, a, 7, 70, b, 8, 9, &beta, y, 6, 30, 3));
  }
  CASE("gemm with k = 0", 50, ANY(gemm)(h, N, N, 5, 4, 0, &alpha, a, ld, b, ld, &beta, y, 6));
  Dev<E> nans(std::vector<E>(50, number<E>(NAN, NAN)));
  CASE("gemm with alpha = 0", 50, ANY(gemm)(h, N, N, 5, 4, 3, &zero, nans, 5, nans, 5, &beta, y, 6));
  CASE("geam with beta = 0", 50, ANY(geam)(h, N, N, 5, 4, &alpha, a, 5, &zero, nans, 5, y, 6));
  CK(ANY(gemm)(h, N, N, 5, 4, 3, &alpha, a, ld, b, ld, &zero, nans, 6));
  CK(ANY(gemv)(h, N, 5, 4, &alpha, a, ld, b, 1, &zero, nans + 30, 1));
  Line(named<E>("gemm, gemv with beta = 0")).add(nans);

  const auto adjoint = is_complex<E> ? C : T;
  for (auto [side, uplo] : {std::pair{LEFT, LOWER}, std::pair{RIGHT, UPPER}}) {
    variant = {' ', "LR"[side], "LU"[uplo]};
    auto op = side == LEFT ? N : T, conjugating = side == LEFT ? N : adjoint;
    CASE("dgmm", ld * n, ANY(dgmm)(h, side, m, n, a, ld, b, side == LEFT ? 1 : -2, y, ld));
    CASE("symm", ld * n, ANY(symm)(h, side, uplo, k, n, &alpha, a, ld, b, ld, &beta, y, ld));
    CASE("hemm", ld * n, EITHER(symm, hemm)(h, side, uplo, k, n, &alpha, a, ld, b, ld, &beta, y, ld));
    CASE("syrk", ld * n, ANY(syrk)(h, uplo, op, n, k, &alpha, a, ld, &beta, y, ld));
    CASE("syr2k", ld * n, ANY(syr2k)(h, uplo, op, n, k, &alpha, a, ld, b, ld, &beta, y, ld));
    CASE("syrkx", ld * n, ANY(syrkx)(h, uplo, op, n, k, &alpha, a, ld, a, ld, &beta, y, ld));
    if (side == LEFT) continue;
    CASE("herkx", ld * n, EITHER(syrkx, herkx)(h, uplo, conjugating, n, k, &scale, a, ld, a, ld, &real, y, ld));
    CASE("herk", ld * n, EITHER(syrk, herk)(h, uplo, conjugating, n, k, &real, a, ld, &real, y, ld));
    CASE("her2k", ld * n, EITHER(syr2k, her2k)(h, uplo, conjugating, n, k, &alpha, a, ld, b, ld, &real, y, ld));
  }
}

// With a beta of 0, no routine reads its result.
template <class E>
void over_nans() {
  const E alpha = number<E>(2), zero = number<E>(0);
  const Real<E> real = 2, none = 0;
  const int n = 7, ld = 9;
  const auto adjoint = is_complex<E> ? C : T;
  ARRAY(a, ld * ld);
  ARRAY(x, ld * ld);
  Line line(named<E>(" with beta = 0"));
#define OVER_NANS(...)                                        \
  {                                                           \
    Array<E> y(std::vector<E>(ld * ld, number<E>(NAN, NAN))); \
    CK(__VA_ARGS__);                                          \
    line.add(y);                                              \
  }
  OVER_NANS(ANY(gbmv)(h, N, n, n, 1, 2, &alpha, a, ld, x, -2, &zero, y, 2));
  OVER_NANS(ANY(gemvStridedBatched)(h, N, n, n, &alpha, a, ld, 1, x, 1, 0, &zero, y, 2, 20, 3));
  OVER_NANS(ANY(symv)(h, LOWER, n, &alpha, a, ld, x, 2, &zero, y, 1));
  OVER_NANS(EITHER(symv, hemv)(h, UPPER, n, &alpha, a, ld, x, 2, &zero, y, 1));
  OVER_NANS(EITHER(sbmv, hbmv)(h, LOWER, n, 2, &alpha, a, ld, x, 2, &zero, y, 1));
  OVER_NANS(EITHER(spmv, hpmv)(h, UPPER, n, &alpha, a, x, 2, &zero, y, 1));
  OVER_NANS(ANY(symm)(h, LEFT, LOWER, n, n, &alpha, a, ld, x, ld, &zero, y, ld));
  OVER_NANS(EITHER(symm, hemm)(h, RIGHT, UPPER, n, n, &alpha, a, ld, x, ld, &zero, y, ld));
  OVER_NANS(ANY(syrk)(h, LOWER, N, n, n, &alpha, a, ld, &zero, y, ld));
  OVER_NANS(ANY(syr2k)(h, LOWER, N, n, n, &alpha, a, ld, x, ld, &zero, y, ld));
  OVER_NANS(ANY(syrkx)(h, LOWER, N, n, n, &alpha, a, ld, a, ld, &zero, y, ld));
  OVER_NANS(EITHER(syrk, herk)(h, UPPER, adjoint, n, n, &real, a, ld, &none, y, ld));
  OVER_NANS(EITHER(syr2k, her2k)(h, UPPER, adjoint, n, n, &alpha, a, ld, x, ld, &none, y, ld));
  OVER_NANS(ANY(trmm)(h, LEFT, LOWER, N, STORED, n, n, &alpha, a, ld, x, ld, y, ld));
}

template <class E>
void all() {
  vectors<E>(), reductions<E>(), rotations<E>(), matrix_and_vectors<E>(), triangles<E>(), matrices<E>(), over_nans<E>();
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  for (bool pass : {false, true}) wide = pass, all<float>(), all<double>(), all<cuComplex>(), all<cuDoubleComplex>();
  CK(cublasDestroy(h));
}
