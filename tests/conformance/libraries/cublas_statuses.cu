// flags: -lcublas
// cuBLAS's settings, and its answers to bad arguments.

#include <dlfcn.h>

#include "blas.h"

// The value that a getter gives.
#define GET(type, getter)              \
  {                                    \
    type value;                        \
    CK(getter(h, &value));             \
    printf("%s = %lld\n", #getter, (long long)value); \
  }

void settings(float* x) {
  for (int status : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16, 2})
    printf("%s: %s\n", cublasGetStatusName((cublasStatus_t)status), cublasGetStatusString((cublasStatus_t)status));
  int version, major;
  CK(cublasGetVersion(h, &version));
  CK(cublasGetProperty(MAJOR_VERSION, &major));
  verdict("version", version / 10000 == CUBLAS_VER_MAJOR && major == CUBLAS_VER_MAJOR);
  TRY(cublasGetVersion(nullptr, &version));
  TRY(cublasGetProperty((libraryPropertyType)3, &major));
  GET(cudaStream_t, cublasGetStream);
  GET(cublasPointerMode_t, cublasGetPointerMode);
  GET(cublasMath_t, cublasGetMathMode);
  GET(cublasAtomicsMode_t, cublasGetAtomicsMode);
  GET(int, cublasGetSmCountTarget);
  for (int mode : {1, 2, 3, 4, 5, 16, 19, 32, 0}) {
    printf("mode %d: ", mode);
    TRY(cublasSetMathMode(h, (cublasMath_t)mode));
    GET(cublasMath_t, cublasGetMathMode);
  }
  TRY(cublasSetPointerMode(h, (cublasPointerMode_t)2));
  TRY(cublasSetAtomicsMode(h, (cublasAtomicsMode_t)2));
  TRY(cublasSetAtomicsMode(h, CUBLAS_ATOMICS_ALLOWED));
  GET(cublasAtomicsMode_t, cublasGetAtomicsMode);
  TRY(cublasSetSmCountTarget(h, -1));
  TRY(cublasSetWorkspace(h, x + 1, 1024));
  TRY(cublasSetWorkspace(h, nullptr, 0));
  TRY(cublasSetStream(h, 0));
  TRY(cublasSetStream(nullptr, 0));
  TRY(cublasDestroy(nullptr));
}

// The headers of version 12.8 lack these functions, and no header has the two for cuSOLVER's environment mode.
template <class V>
auto accessor(const std::string& name) {
  return (cublasStatus_t(*)(cublasHandle_t, V))dlsym(RTLD_DEFAULT, ("cublas" + name).c_str());
}

// A setter's answer to each value, and what the getter then gives.
void setting(const std::string& name) {
  auto set = accessor<int>("Set" + name);
  auto get = accessor<int*>("Get" + name);
  int first, value;
  CK(get(h, &first));
  printf("%s: %d at first;", name.c_str(), first);
  for (int tried : {1, 2, 3, 4, 64, -1, 0xffff, 0}) {
    int status = set(h, tried);
    CK(get(h, &value));
    printf(" %d -> %d, %d;", tried, status, value);
  }
  printf(" no handle %d %d\n", set(nullptr, first), get(nullptr, &value));
  CK(set(h, first));
}

void rare_settings(int* on_device) {
  for (auto name : {"EnvironmentMode", "EmulationStrategy", "EmulationSpecialValuesSupport", "FixedPointEmulationMantissaControl",
                    "FixedPointEmulationMaxMantissaBitCount", "FixedPointEmulationMantissaBitOffset"})
    setting(name);
  auto set = accessor<int*>("SetFixedPointEmulationMantissaBitCountPointer");
  auto get = accessor<int**>("GetFixedPointEmulationMantissaBitCountPointer");
  int* place = on_device;
  CK(get(h, &place));
  VAL(place == nullptr);
  CK(set(h, on_device) || get(h, &place));
  VAL(place == on_device);
  CK(set(h, nullptr));
  VAL(cublasGetCudartVersion() / 1000 == CUBLAS_VER_MAJOR);
  cublasXerbla("SGEMM ", 3);
  cublasXerbla("A_LONG_NAME", 12);
}

void arguments(float* a, float* x, float* y) {
  const float one = 1;
  const cuComplex i = {0, 1};
  float out, host[64];
  auto *z = (cuComplex*)a, *w = (cuComplex*)y;
  auto no_op = (cublasOperation_t)7;
  auto no_side = (cublasSideMode_t)2;
  auto no_diag = (cublasDiagType_t)2;
  auto FULL = CUBLAS_FILL_MODE_FULL;
  Dev<float*> list(std::vector<float*>{a});
  TRY(cublasSaxpy(nullptr, 4, &one, x, 1, y, 1));
  TRY(cublasSaxpy(h, -1, &one, x, 1, y, 1));
  TRY(cublasSaxpy(h, 4, &one, x, 0, y, 1));
  TRY(cublasSscal(h, -1, &one, x, 1));
  TRY(cublasSscal(h, 4, &one, x, 0));
  TRY(cublasScopy(h, -1, x, 1, y, 1));
  TRY(cublasSdot(h, -1, x, 1, y, 1, &out));
  TRY(cublasSnrm2(h, -1, x, 1, &out));
  // Version 13.1 returns success for gemv's other bad arguments, against its manual.
  TRY(cublasSgemv(h, T, 4, 2, &one, a, 3, x, 1, &one, y, 1));
  TRY(cublasSgemv(h, N, 0, 4, &one, a, 1, x, 1, &one, y, 1));
  TRY(cublasSgbmv(h, N, 4, 4, 1, 1, &one, a, 2, x, 1, &one, y, 1));
  TRY(cublasSgbmv(h, N, 4, 4, -1, 1, &one, a, 4, x, 1, &one, y, 1));
  TRY(cublasSsymv(h, FULL, 4, &one, a, 4, x, 1, &one, y, 1));
  TRY(cublasSsbmv(h, LOWER, 4, 2, &one, a, 2, x, 1, &one, y, 1));
  TRY(cublasSspmv(h, LOWER, -1, &one, a, x, 1, &one, y, 1));
  TRY(cublasStrmv(h, LOWER, N, no_diag, 4, a, 4, x, 1));
  TRY(cublasStrsv(h, LOWER, N, UNIT, 4, a, 3, x, 1));
  TRY(cublasStbsv(h, LOWER, N, UNIT, 4, -1, a, 3, x, 1));
  TRY(cublasStpsv(h, LOWER, N, UNIT, 4, a, x, 0));
  TRY(cublasSger(h, 4, 4, &one, x, 1, y, 0, a, 4));
  TRY(cublasSger(h, 4, 4, &one, x, 1, y, 1, a, 3));
  TRY(cublasSsyr(h, UPPER, 4, &one, x, 0, a, 4));
  TRY(cublasSgemm(nullptr, N, N, 4, 4, 4, &one, a, 4, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, no_op, N, 4, 4, 4, &one, a, 4, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, N, CUBLAS_OP_CONJG, 4, 4, 4, &one, a, 4, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, N, N, -1, 4, 4, &one, a, 4, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, N, N, 4, 4, -1, &one, a, 4, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, N, N, 4, 2, 2, &one, a, 3, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, T, N, 4, 2, 2, &one, a, 3, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, N, T, 2, 4, 2, &one, a, 4, x, 3, &one, y, 4));
  TRY(cublasSgemm(h, N, N, 4, 4, 4, &one, a, 4, x, 4, &one, y, 3));
  TRY(cublasSgemm(h, N, N, 0, 4, 4, &one, a, 0, x, 4, &one, y, 0));
  TRY(cublasSgemm(h, N, N, 4, 4, 0, &one, a, 4, x, 0, &one, y, 4));
  TRY(cublasSgemm(h, N, N, 0, 0, 0, &one, nullptr, 1, nullptr, 1, &one, nullptr, 1));
  TRY(cublasSgemmBatched(h, N, N, 4, 4, 4, &one, list, 4, list, 4, &one, list, 4, -1));
  TRY(cublasSgemmBatched(h, N, N, 4, 4, 4, &one, list, 4, list, 4, &one, list, 4, 0));
  TRY(cublasSgemmStridedBatched(h, N, N, 4, 4, 4, &one, a, 4, 0, x, 4, 0, &one, y, 4, 16, -1));
  TRY(cublasStrsm(h, no_side, LOWER, N, UNIT, 4, 4, &one, a, 4, y, 4));
  TRY(cublasStrsm(h, LEFT, FULL, N, UNIT, 4, 4, &one, a, 4, y, 4));
  TRY(cublasStrsm(h, RIGHT, LOWER, N, UNIT, 2, 4, &one, a, 3, y, 4));
  TRY(cublasStrsm(h, LEFT, LOWER, N, UNIT, 4, 2, &one, a, 4, y, 3));
  TRY(cublasStrsmBatched(h, LEFT, LOWER, N, UNIT, 4, 4, &one, list, 4, list, 4, -1));
  TRY(cublasSsyrk(h, LOWER, C, 4, 4, &one, a, 4, &one, y, 4));
  TRY(cublasCsyrk(h, LOWER, C, 4, 4, &i, z, 4, &i, w, 4));
  TRY(cublasCherk(h, LOWER, T, 4, 4, &one, z, 4, &one, w, 4));
  TRY(cublasSgeam(h, T, N, 4, 4, &one, y, 4, &one, x, 4, y, 4));
  TRY(cublasSgeam(h, N, N, 4, 4, &one, y, 5, &one, x, 4, y, 4));
  TRY(cublasSdgmm(h, LEFT, 4, 4, a, 3, x, 1, y, 4));
  TRY(cublasSetVector(4, 0, host, 1, x, 1));
  TRY(cublasSetVector(4, 4, host, 0, x, 1));
  TRY(cublasSetVector(-1, 4, host, 1, x, 1));
  TRY(cublasGetMatrix(-1, 4, 4, x, 4, host, 4));
  TRY(cublasGetMatrix(0, 4, 4, x, 4, host, 4));
  TRY(cublasGetMatrix(4, 4, 4, x, 3, host, 4));
}

// The combinations that GemmEx takes. The rest must be refused as not supported.
void types(void* a, void* b, void* c) {
  const cudaDataType all[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_R_8I, CUDA_R_32I, CUDA_C_32F, CUDA_C_64F, CUDA_C_8I, CUDA_R_8U};
  alignas(16) char scalar[16];
  memset(scalar, 0x3c, sizeof scalar);
  auto gemm = [&](int compute, cudaDataType p, cudaDataType q, cudaDataType r, int ld = 16, int algorithm = -1) {
    return cublasGemmEx(h, T, N, 16, 16, 16, scalar, a, p, ld, b, q, 16, scalar, c, r, 16, (cublasComputeType_t)compute, (cublasGemmAlgo_t)algorithm);
  };
  for (int compute : {64, 65, 68, 69, 74, 75, 77, 70, 71, 72, 73, 0, 1, 2, 4, 10, 99}) {
    printf("compute type %d:", compute);
    for (auto in : all) {
      for (auto out : all) {
        int status = quietly([&] { return gemm(compute, in, in, out); });
        if (status != CUBLAS_STATUS_NOT_SUPPORTED) printf(status ? " %d>%d(%d)" : " %d>%d", in, out, status);
      }
    }
    puts("");
  }
  TRY(gemm(68, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F));
  TRY(gemm(68, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 16, 99));
  TRY(gemm(68, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 16, 5));
  TRY(gemm(68, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 16, 500));
  TRY(gemm(72, CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, 17));
  TRY(gemm(70, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, 3));
  TRY(cublasAxpyEx(h, 4, scalar, CUDA_R_32F, a, CUDA_R_32F, 1, c, CUDA_R_64F, 1, CUDA_R_32F));
  TRY(cublasDotEx(h, 4, a, CUDA_R_16F, 1, b, CUDA_R_16F, 1, scalar, CUDA_R_32F, CUDA_R_32F));
}

void reductions_of_special_values() {
  for (std::vector<float> values : std::vector<std::vector<float>>{{1, -INFINITY, 3, INFINITY}, {NAN, NAN, NAN}, {-0.f, 0.f}, {1, NAN, -5, 2}, {NAN, 1, -5}, {2, 1, NAN}, {INFINITY, NAN}}) {
    Dev<float> x(values);
    int largest, smallest;
    float length, sum;
    CK(cublasIsamax(h, x.n, x, 1, &largest) || cublasIsamin(h, x.n, x, 1, &smallest));
    CK(cublasSnrm2(h, x.n, x, 1, &length) || cublasSasum(h, x.n, x, 1, &sum));
    for (float value : values) printf("%g ", value);
    printf("-> amax %d, amin %d, nrm2 %g, asum %g\n", largest, smallest, fabs(length), fabs(sum));
  }
}

void special_values() {
  const float zero = 0;
  Dev<float> x(std::vector<float>{1, NAN, INFINITY, -5}), y(std::vector<float>{1, 2, 3, 4});
  CK(cublasSaxpy(h, 4, &zero, x, 1, y, 1));
  VAL(std::isnan(y.get()[1]));
  CK(cublasSgemv(h, N, 4, 0, &zero, x, 4, x, 1, &zero, y, 1));
  VAL(y.get()[0]);
  CK(cublasSscal(h, 4, &zero, x, 1));
  VAL(std::isnan(x.get()[1]));
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  Dev<float> a(2048), x(2048), y(2048);
  settings(x), rare_settings((int*)x.p), arguments(a, x, y), types(a, x, y), special_values(), reductions_of_special_values();
  const float one = 1, zero = 0;
  TRY(cublasSgemm(h, N, N, 4, 4, 4, nullptr, a, 4, x, 4, &one, y, 4));
  TRY(cublasSgemm(h, N, N, 4, 4, 4, &one, a, 4, x, 4, nullptr, y, 4));
  TRY(cublasSgemm(h, N, N, 4, 4, 4, &one, a, 4, x, 4, &one, nullptr, 4));
  TRY(cublasSger(h, 4, 4, nullptr, x, 1, y, 1, a, 4));
  TRY(cublasSsyrk(h, LOWER, N, 4, 4, &one, a, 4, nullptr, y, 4));
  TRY(cublasStrsm(h, LEFT, LOWER, N, UNIT, 4, 4, nullptr, a, 4, y, 4));
  TRY(cublasStrmm(h, LEFT, LOWER, N, UNIT, 4, 4, &zero, nullptr, 4, x, 4, y, 4));
  TRY(cublasStrmm(h, LEFT, LOWER, N, UNIT, 4, 4, &zero, a, 4, nullptr, 4, y, 4));
  TRY(cublasSgeam(h, N, N, 4, 4, &one, a, 4, &zero, nullptr, 4, y, 4));
  TRY(cublasSnrm2(h, 4, x, 1, nullptr));
  TRY(cublasIsamax(h, 4, x, 1, nullptr));
  VAL(cudaDeviceSynchronize());
}
