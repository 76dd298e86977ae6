// flags: -lcublas
// The first interface, cublas.h: no handles, scalars by value, letters for options, and a status to ask for.

#include <cublas.h>

#include "blas.h"

#define NAMED(real, complex) PICK(cublasS##real, cublasD##real, cublasC##complex, cublasZ##complex)
// Runs a call that writes to `y`.
#define CASE(name, ...)          \
  {                              \
    ARRAY(y, ld * ld);           \
    __VA_ARGS__;                 \
    CK(cublasGetError());        \
    Line(named<E>(name), 4).add(y); \
  }

const int m = 9, n = 7, k = 3, ld = 11;

template <class E>
void vectors() {
  using R = Real<E>;
  const E alpha = number<E>(2, -1);
  ARRAY(x, ld * ld);
  CASE("axpy", PLAIN(axpy)(n, alpha, x, 2, y, -3));
  CASE("copy", PLAIN(copy)(n, x, 2, y, -3));
  CASE("swap", PLAIN(swap)(n, x, 2, y, -3));
  CASE("scal", PLAIN(scal)(n, alpha, y, 3));
  CASE("scal by a real", PICK(cublasSscal, cublasDscal, cublasCsscal, cublasZdscal)(n, 3, y, 3));
  CASE("rot", PLAIN(rot)(n, x, 2, y, -3, 0.5, alpha));
  CASE("rot by a real", PICK(cublasSrot, cublasDrot, cublasCsrot, cublasZdrot)(n, x, 2, y, -3, 2, 3));
  Line line(named<E>(" results"), 16);
  for (int length : {40, 0}) {
    line.add(NAMED(dot, dotu)(length, x, 2, x + 1, 1)), line.add(NAMED(dot, dotc)(length, x, 2, x + 1, 1));
    line.add(PICK(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2)(length, x, 3));
    line.add(PICK(cublasSasum, cublasDasum, cublasScasum, cublasDzasum)(length, x, 3));
    line.add(PICK(cublasIsamax, cublasIdamax, cublasIcamax, cublasIzamax)(length, x, 3));
    line.add(PICK(cublasIsamin, cublasIdamin, cublasIcamin, cublasIzamin)(length, x, 3));
  }
  E a = number<E>(3, -3), b = number<E>(4, 8), s;
  R c;
  if constexpr (is_complex<E>) {
    PLAIN(rotg)(&a, b, &c, &s);
  } else {
    PLAIN(rotg)(&a, &b, &c, &s);
    E v[] = {4, 1, 2, 1}, parameters[5] = {};
    PICK(cublasSrotmg, cublasDrotmg)(v, v + 1, v + 2, v + 3, parameters);
    for (E value : {v[0], v[1], v[2], parameters[0], parameters[2], parameters[3]}) line.add(value);
    CASE("rotm", PICK(cublasSrotm, cublasDrotm)(n, x, 2, y, -3, parameters));
  }
  line.add(a), line.add(b), line.add(c), line.add(s);
}

template <class E>
void matrices() {
  const E alpha = number<E>(2, -1), beta = number<E>(-1, 3);
  ARRAY(a, ld * ld);
  ARRAY(x, ld * ld);
  CASE("gemv", PLAIN(gemv)('n', m, n, alpha, a, ld, x, 1, beta, y, 1));
  CASE("gbmv", PLAIN(gbmv)('C', m, n, 2, k, alpha, a, ld, x, -2, beta, y, 2));
  CASE("hemv", NAMED(symv, hemv)('u', n, alpha, a, ld, x, 2, beta, y, 1));
  CASE("hbmv", NAMED(sbmv, hbmv)('L', n, k, alpha, a, ld, x, 2, beta, y, 1));
  CASE("hpmv", NAMED(spmv, hpmv)('U', n, alpha, a, x, 2, beta, y, 1));
  CASE("ger", NAMED(ger, geru)(m, n, alpha, x, 1, a, -2, y, ld));
  CASE("gerc", NAMED(ger, gerc)(m, n, alpha, x, 1, a, 2, y, ld));
  CASE("her", NAMED(syr, her)('l', n, 3, x, 1, y, ld));
  CASE("hpr", NAMED(spr, hpr)('U', n, 3, x, 1, y));
  CASE("her2", NAMED(syr2, her2)('U', n, alpha, x, 1, a, 1, y, ld));
  CASE("hpr2", NAMED(spr2, hpr2)('L', n, alpha, x, 1, a, 1, y));
  CASE("trmv", PLAIN(trmv)('L', 't', 'n', n, a, ld, y, -2));
  CASE("tbmv", PLAIN(tbmv)('U', 'N', 'N', n, k, a, ld, y, 1));
  CASE("tpmv", PLAIN(tpmv)('U', 'c', 'U', n, a, y, 1));
  CASE("trsv", PLAIN(trsv)('L', 'T', 'u', n, a, ld, y, -2));
  CASE("tbsv", PLAIN(tbsv)('U', 'N', 'U', n, k, a, ld, y, 1));
  CASE("tpsv", PLAIN(tpsv)('U', 'C', 'U', n, a, y, 1));
  CASE("gemm", PLAIN(gemm)('N', 'T', m, n, k, alpha, a, ld, x, ld, beta, y, ld));
  CASE("symm", PLAIN(symm)('l', 'L', m, n, alpha, a, ld, x, ld, beta, y, ld));
  CASE("hemm", NAMED(symm, hemm)('r', 'U', m, n, alpha, a, ld, x, ld, beta, y, ld));
  CASE("syrk", PLAIN(syrk)('L', 'N', n, k, alpha, a, ld, beta, y, ld));
  CASE("herk", NAMED(syrk, herk)('U', 'C', n, k, 2, a, ld, 3, y, ld));
  CASE("syr2k", PLAIN(syr2k)('L', 'N', n, k, alpha, a, ld, x, ld, beta, y, ld));
  CASE("her2k", NAMED(syr2k, her2k)('U', 'C', n, k, alpha, a, ld, x, ld, 3, y, ld));
  CASE("trmm", PLAIN(trmm)('L', 'L', 'N', 'N', m, n, alpha, a, ld, y, ld));
  CASE("trsm", PLAIN(trsm)('R', 'U', 'T', 'U', m, n, alpha, a, ld, y, ld));
}

#define STATUS_OF(...) TRY((__VA_ARGS__, cublasGetError()))

void statuses() {
  Dev<float> x(std::vector<float>(64, 1));
  STATUS_OF(cublasSgemm('X', 'N', 2, 2, 2, 1, x, 2, x, 2, 0, x + 8, 2));
  VAL(cublasGetError());
  STATUS_OF(cublasSgemm('N', 'N', 2, 2, 2, 1, x, 1, x, 2, 0, x + 8, 2));
  STATUS_OF(cublasStrsm('X', 'L', 'N', 'U', 2, 2, 1, x, 2, x + 8, 2));
  STATUS_OF(cublasStrsm('L', 'X', 'N', 'U', 2, 2, 1, x, 2, x + 8, 2));
  STATUS_OF(cublasStrsm('L', 'L', 'N', 'X', 2, 2, 1, x, 2, x + 8, 2));
  // Whether a later success hides a failure, and whether another thread sees it.
  STATUS_OF(cublasSsyr('L', -1, 1, x, 1, x + 8, 2), cublasSscal(2, 1, x, 1));
  quietly([&] { return cublasSsyr('L', -1, 1, x, 1, x + 8, 2), 0; });
  std::thread([] { VAL(cublasGetError()); }).join();
  VAL(cublasGetError());
  void* memory = nullptr;
  TRY(cublasAlloc(0, 4, &memory));
  TRY(cublasAlloc(4, -1, &memory));
  TRY(cublasAlloc(INT32_MAX, INT32_MAX, &memory));
  VAL(cublasGetError());
  TRY(cublasFree(nullptr));
  TRY(cublasFree(x + 1));
  VAL(cublasGetError());
  (void)cudaGetLastError();
}

void memory_and_streams() {
  float *x, host[] = {1, -2, 3};
  int version;
  CK(cublasGetVersion(&version));
  verdict("version", version / 10000 == CUBLAS_VER_MAJOR);
  CK(cublasAlloc(3, sizeof(float), (void**)&x));
  CK(cublasSetVector(3, sizeof(float), host, 1, x, 1));
  cublasSscal(3, 2, x, 1);
  CK(cudaDeviceSynchronize());
  cudaStream_t stream;
  CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CK(cublasSetKernelStream(stream));
  Gate gate(stream);
  cublasSscal(3, 2, x, 1);
  VAL(read_back(x));
  gate.open = true;
  VAL(cublasSasum(3, x, 1));
  CK(cublasSetKernelStream(nullptr));
  CK(cublasFree(x));
}

int main(int argc, char** argv) {
  start(argc, argv);
  Dev<float> x(std::vector<float>{1, 2, 3});
  // Many old programs never call cublasInit.
  VAL(cublasSasum(3, x, 1));
  VAL(cublasGetError());
  VAL(cublasInit());
  VAL(cublasInit());
  statuses(), memory_and_streams();
  vectors<float>(), vectors<double>(), vectors<cuComplex>(), vectors<cuDoubleComplex>();
  matrices<float>(), matrices<double>(), matrices<cuComplex>(), matrices<cuDoubleComplex>();
  VAL(cublasShutdown());
  VAL(cublasShutdown());
  VAL(cublasSasum(3, x, 1));
  VAL(cublasGetError());
}
