// What the cuBLAS programs share. Inputs are small multiples of a power of two, so results are exact.

#pragma once

#include <cublas_v2.h>

#include <tuple>
#include <type_traits>

#include "kit.h"

inline cublasHandle_t h;
inline Rng rng{11};

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
constexpr auto LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
constexpr auto LEFT = CUBLAS_SIDE_LEFT, RIGHT = CUBLAS_SIDE_RIGHT;
constexpr auto STORED = CUBLAS_DIAG_NON_UNIT, UNIT = CUBLAS_DIAG_UNIT;

template <class E>
constexpr bool is_complex = std::is_same_v<E, cuComplex> || std::is_same_v<E, cuDoubleComplex>;
template <class E>
constexpr bool is_double = std::is_same_v<E, double> || std::is_same_v<E, cuDoubleComplex>;
template <class E>
using Real = std::conditional_t<is_double<E>, double, float>;
template <class E>
constexpr int precision = is_double<E> + 2 * is_complex<E>;

// The function for the element type E.
#define PICK(...) std::get<precision<E>>(std::make_tuple(__VA_ARGS__))
#define ANY(name) PICK(cublasS##name, cublasD##name, cublasC##name, cublasZ##name)
#define EITHER(real, complex) \
  PICK(cublasS##real, cublasD##real, cublasC##complex, cublasZ##complex)

template <class E>
inline E number(double real, double imaginary = 0) {
  if constexpr (is_complex<E>) return E{(Real<E>)real, (Real<E>)imaginary};
  else return (E)(Real<E>)real;
}

template <class E>
inline std::vector<E> numbers(size_t n, double unit = 1) {
  return generate<E>(n, [=] {
    int real = rng.below(5), imaginary = rng.below(5);
    return number<E>((real - 2) * unit, (imaginary - 2) * unit);
  });
}

// Gathers the results of a routine's variants, and prints them as one line.
struct Line {
  std::string name;
  // Results that are only nearly exact are rounded to a multiple of 1 / steps.
  double steps;
  std::vector<double> values;

  explicit Line(std::string name, double steps = 0) : name(name), steps(steps) {}

  ~Line() { show(name, values); }

  template <class E>
  void add(E value) {
    if constexpr (is_complex<E>) {
      add(value.x), add(value.y);
    } else {
      double real = (std::conditional_t<sizeof(E) == 2, float, double>)value;
      values.push_back(real != real ? NAN : (steps ? std::round(real * steps) / steps : real) + 0.0);
    }
  }

  template <class E>
  void add(const Dev<E>& array) {
    for (E value : array.get()) add(value);
  }
};

template <class E>
inline std::string named(const char* routine) {
  return "SDCZ"[precision<E>] + std::string(routine);
}

// The pointers to equal parts of an array, last part first.
template <class E>
inline std::vector<E*> parts(const Dev<E>& array, int count) {
  return generate<E*>(count, [&, left = count]() mutable { return array.p + --left * (array.n / count); });
}
