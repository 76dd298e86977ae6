// flags: -lcublas
// What the kit has no recording of, against results that are known by hand.

#include <cublasXt.h>

#include "../../conformance/libraries/blas.h"

// NVIDIA's library takes these null pointers too, and its cuSOLVER passes one.
void geam_without_a_scalar() {
  const float two = 2;
  Dev<float> a(std::vector<float>(4, 3)), b(std::vector<float>(4, 5)), c(4);
  CK(cublasSgeam(h, N, N, 2, 2, &two, a, 2, nullptr, b, 2, c, 2));
  near("geam without beta", c.get(), {6, 6, 6, 6}, 0);
  CK(cublasSgeam(h, N, N, 2, 2, nullptr, a, 2, &two, b, 2, c, 2));
  near("geam without alpha", c.get(), {10, 10, 10, 10}, 0);
}

void rank_update_of_bytes() {
  const float one = 1, zero = 0;
  Dev<int8_t> a(std::vector<int8_t>{1, 2, -3, 4});
  Dev<float> c(8);
  CK(cublasCherkEx(h, LOWER, N, 2, 1, &one, a, CUDA_C_8I, 2, &zero, c, CUDA_C_32F, 2));
  near("CherkEx of bytes", c.get(), {5, 0, 5, 10, 0, 0, 25, 0}, 0);
}

// The squares of these numbers overflow or vanish.
void factorisations_at_the_limits() {
  for (float unit : {0x1p100f, 0x1p-100f}) {
    Dev<float> a(std::vector<float>{3 * unit, 4 * unit}), tau(1);
    Dev<cuComplex> z(std::vector<cuComplex>{{3 * unit, 3 * unit}, {5 * unit, 0}, {0, 0}, {unit, 0}});
    Dev<int> pivots(2), info(1);
    int refusal;
    CK(cublasSgeqrfBatched(h, 2, 1, Dev<float*>(parts(a, 1)), 2, Dev<float*>(parts(tau, 1)), &refusal, 1) || cudaDeviceSynchronize());
    near("geqrf", a.get(), {-5 * unit, 0.5}, 0, 1e-6);
    CK(cublasCgetrfBatched(h, 2, Dev<cuComplex*>(parts(z, 1)), 2, pivots, info, 1) || cudaDeviceSynchronize());
    near("getrf's pivots", pivots.get(), {2, 2}, 0);
  }
}

// A triangle of ones makes running sums, and solving with it undoes them.
void on_two_devices() {
  const int n = 21;
  const float one = 1;
  int devices[] = {0, 1}, current = -1;
  cublasXtHandle_t xt;
  CK(cublasXtCreate(&xt) || cublasXtDeviceSelect(xt, 2, devices) || cublasXtSetBlockDim(xt, 8));
  std::vector<float> ones(n * n, 1), b = numbers<float>(n * n);
  std::vector<double> first(b.begin(), b.end()), sums = first;
  for (int at = 0; at < n * n; at++) sums[at] += at % n ? sums[at - 1] : 0;
  CK(cublasXtStrmm(xt, LEFT, LOWER, N, STORED, n, n, &one, ones.data(), n, b.data(), n, b.data(), n));
  near("XtStrmm", b, sums, 0);
  CK(cublasXtStrsm(xt, LEFT, LOWER, N, STORED, n, n, &one, ones.data(), n, b.data(), n));
  near("XtStrsm", b, first, 0);
  CK(cublasXtDestroy(xt) || cudaGetDevice(&current));
  verdict("the program's device", current == 0);
}

int main() {
  CK(cublasCreate(&h));
  geam_without_a_scalar(), rank_update_of_bytes(), factorisations_at_the_limits(), on_two_devices();
}
