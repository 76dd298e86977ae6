// What the cuFFT programs share: a transform of any type and layout, checked against the host's.

#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <cufftXt.h>

#include <complex>

#include "kit.h"

using Number = std::complex<double>;
using Numbers = std::vector<Number>;
using Sizes = std::vector<long long>;

inline Rng rng{21};

enum Domain { C2C, R2C, C2R };

struct Precision {
  const char* name;
  cudaDataType real, complex;
  int bytes;
  double error;  // The most that is allowed, relative to the result's norm.
};

constexpr Precision F16{"f16", CUDA_R_16F, CUDA_C_16F, 2, 4e-3}, BF16{"bf16", CUDA_R_16BF, CUDA_C_16BF, 2, 3e-2};
constexpr Precision F32{"f32", CUDA_R_32F, CUDA_C_32F, 4, 1.5e-6}, F64{"f64", CUDA_R_64F, CUDA_C_64F, 8, 1e-14};

// The forward transform. Lengths that are no power of two become a convolution.
inline Numbers host_transform(Numbers x) {
  size_t n = x.size();
  if (n & (n - 1)) {
    size_t m = 1;
    while (m < 2 * n) m *= 2;
    Numbers chirp(n), a(m), b(m);
    for (size_t i = 0; i < n; i++) {
      chirp[i] = std::polar(1.0, -M_PI * (i * i % (2 * n)) / n);
      a[i] = x[i] * chirp[i];
      b[i] = b[(m - i) % m] = conj(chirp[i]);
    }
    a = host_transform(a), b = host_transform(b);
    for (size_t i = 0; i < m; i++) a[i] = conj(a[i] * b[i]) / double(m);
    a = host_transform(a);
    for (size_t i = 0; i < n; i++) x[i] = conj(a[i]) * chirp[i];
    return x;
  }
  Numbers y(n);
  for (size_t done = 1; done < n; done *= 2, swap(x, y))
    for (size_t k = 0; k < done; k++) {
      Number root = std::polar(1.0, -M_PI * k / done);
      for (size_t j = k; j < n / 2; j += done) {
        Number odd = root * x[j + n / 2];
        y[2 * j - k] = x[j] + odd, y[2 * j - k + done] = x[j] - odd;
      }
    }
  return x;
}

// Along each axis of a batch of dense arrays.
inline Numbers host_transform(Numbers x, const Sizes& n, bool is_inverse) {
  auto mirror = [&] {
    for (Number& z : x) z = is_inverse ? conj(z) : z;
  };
  mirror();
  for (size_t axis = n.size(), step = 1; axis--; step *= n[axis])
    for (size_t start = 0; start < x.size(); start++) {
      if (start / step % n[axis]) continue;
      Numbers line(n[axis]);
      for (size_t i = 0; i < line.size(); i++) line[i] = x[start + i * step];
      line = host_transform(line);
      for (size_t i = 0; i < line.size(); i++) x[start + i * step] = line[i];
    }
  mirror();
  return x;
}

// With no `embed`, it is the basic one.
struct Layout {
  Sizes embed;
  long long stride = 1, distance = 0;
};

struct Case {
  Precision precision;
  Domain domain;
  Sizes n;
  long long batch = 1;
  bool is_in_place = false, is_inverse = false;
  Layout layouts[2];

  bool is_complex(int side) const { return domain != (side ? C2R : R2C); }

  long long last_count(int side) const { return domain != C2C && is_complex(side) ? n.back() / 2 + 1 : n.back(); }

  long long points() const {
    long long count = 1;
    for (long long size : n) count *= size;
    return count;
  }

  Layout layout(int side) const {
    if (!layouts[side].embed.empty()) return layouts[side];
    Layout basic{n};
    basic.embed.back() = is_in_place && !is_complex(side) ? n.back() / 2 * 2 + 2 : last_count(side);
    basic.distance = points() / n.back() * basic.embed.back();
    return basic;
  }

  // Visits each stored number, with its place in the dense batch and its offset in bytes.
  template <class F>
  void each(int side, F visit) const {
    Layout l = layout(side);
    for (long long at = 0; at < batch * points(); at++) {
      if (at % n.back() >= last_count(side)) continue;
      long long rest = at, step = l.stride, offset = 0;
      for (size_t axis = n.size(); axis--; rest /= n[axis], step *= l.embed[axis]) offset += rest % n[axis] * step;
      visit(at, (offset + rest * l.distance) * precision.bytes * (is_complex(side) ? 2 : 1));
    }
  }

  void put(u8* to, double x) const {
    if (precision.real == CUDA_R_16F) *(__half*)to = __float2half(x);
    if (precision.real == CUDA_R_16BF) *(__nv_bfloat16*)to = __float2bfloat16(x);
    if (precision.real == CUDA_R_32F) *(float*)to = x;
    if (precision.real == CUDA_R_64F) *(double*)to = x;
  }

  double take(const u8* from) const {
    if (precision.real == CUDA_R_16F) return __half2float(*(__half*)from);
    if (precision.real == CUDA_R_16BF) return __bfloat162float(*(__nv_bfloat16*)from);
    return precision.real == CUDA_R_32F ? *(float*)from : *(double*)from;
  }

  std::string name() const {
    std::string text = std::string(precision.name) + (domain == C2C ? " c2c" : domain == R2C ? " r2c" : " c2r");
    auto list = [&](const Sizes& sizes) {
      for (size_t i = 0; i < sizes.size(); i++) text += (i ? "x" : " ") + std::to_string(sizes[i]);
    };
    list(n);
    text += " batch " + std::to_string(batch) + (is_in_place ? " in place" : "") + (is_inverse ? " inverse" : "");
    for (const Layout& l : layouts)
      if (!l.embed.empty()) list(l.embed), text += "/" + std::to_string(l.stride) + "/" + std::to_string(l.distance);
    return text;
  }

  cufftResult make(cufftHandle plan, size_t* work) {
    auto embed = [&](int side) { return layouts[side].embed.empty() ? nullptr : layouts[side].embed.data(); };
    auto type = [&](int side) { return is_complex(side) ? precision.complex : precision.real; };
    return cufftXtMakePlanMany(plan, n.size(), n.data(), embed(0), layouts[0].stride, layouts[0].distance, type(0),
                               embed(1), layouts[1].stride, layouts[1].distance, type(1), batch, work,
                               precision.complex);
  }

  // `run` gets the input and the output. It must leave alone all else in them, but the input of a C2R.
  template <class F>
  void check(const std::string& label, F run) const {
    Numbers x = generate<Number>(batch * points(), [&] { return Number(rng.real(), domain == C2C ? rng.real() : 0); });
    if (domain == C2R) x = host_transform(x, n, false);
    double scale = domain == C2R ? 1.0 / points() : 1 / sqrt(points());
    size_t sizes[2] = {};
    for (int side : {0, 1}) each(side, [&](long long, size_t offset) { sizes[side] = std::max(sizes[side], offset); });
    if (is_in_place) sizes[0] = std::max(sizes[0], sizes[1]);
    std::vector<u8> before(sizes[0] + 64, 0xff), blank(sizes[1] + 64, 0xff);
    for (Number& z : x) z *= scale;
    each(0, [&](long long at, size_t offset) {
      put(&before[offset], x[at].real());
      if (is_complex(0)) put(&before[offset + precision.bytes], x[at].imag());
    });
    Dev<u8> input(before), output(blank);
    run((void*)input, (void*)(is_in_place ? input : output));
    CK(cudaDeviceSynchronize());
    std::vector<u8> after = (is_in_place ? input : output).get();
    Numbers want = host_transform(x, n, is_inverse || domain == C2R);
    double error = 0, norm = 0;
    each(1, [&](long long at, size_t offset) {
      Number got(take(&after[offset]), is_complex(1) ? take(&after[offset + precision.bytes]) : 0);
      error += std::norm(got - want[at]), norm += std::norm(want[at]);
      memset(&after[offset], 0xff, precision.bytes * (is_complex(1) ? 2 : 1));
    });
    error = sqrt(error / norm);
    if (verbose(label) || !(error <= precision.error)) printf("  error %.3g\n", error);
    printf("%s %s", label.c_str(), error <= precision.error ? "ok" : "FAIL");
    if (!is_in_place && after != blank) printf(", wrote outside the output");
    if (!is_in_place && domain != C2R && input.get() != before) printf(", changed the input");
    puts("");
  }

  void check() {
    cufftHandle plan;
    size_t work;
    CK(cufftCreate(&plan));
    if (cufftResult status = make(plan, &work)) {
      printf("%s -> %d\n", name().c_str(), status);
    } else {
      int direction = is_inverse || domain == C2R ? CUFFT_INVERSE : CUFFT_FORWARD;
      check(name(), [&](void* input, void* output) { CK(cufftXtExec(plan, input, output, direction)); });
    }
    CK(cufftDestroy(plan));
  }
};
