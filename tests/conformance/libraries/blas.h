// What the cuBLAS programs share. Inputs are small multiples of a power of two, so results are exact.

#pragma once

// A program may include the first interface, cublas.h, instead.
#ifndef CUBLAS_H_
#include <cublas_v2.h>
#endif
#include <fcntl.h>
#include <unistd.h>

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

// Whether the program is in its second pass, which calls the `_64` forms on misaligned arrays.
inline bool wide;

template <class... Narrow, class... Wide>
auto sized(cublasStatus_t (*plain)(Narrow...), cublasStatus_t (*long_form)(Wide...)) {
  return [=](Narrow... arguments) { return wide ? long_form(arguments...) : plain(arguments...); };
}

#define SIZED(function) [](auto&&... arguments) { return wide ? function##_64(arguments...) : function(arguments...); }

// The function for the element type E.
// nvcc 13.0 fails on a variable template as a template argument here, unless it is in an expression.
#define PICK(...) std::get<+precision<E>>(std::make_tuple(__VA_ARGS__))
#define PLAIN(name) PICK(cublasS##name, cublasD##name, cublasC##name, cublasZ##name)
// The same, in the form of this pass.
#define ONE_OF(s, d, c, z) sized(PICK(s, d, c, z), PICK(s##_64, d##_64, c##_64, z##_64))
#define ANY(name) ONE_OF(cublasS##name, cublasD##name, cublasC##name, cublasZ##name)
#define EITHER(real, complex) ONE_OF(cublasS##real, cublasD##real, cublasC##complex, cublasZ##complex)

// An array that begins some elements after an aligned address.
template <class E>
struct Array : Dev<E> {
  int shift;

  Array(std::vector<E> values, int shift = wide) : Dev<E>(padded(values, shift)), shift(shift) {
    this->p += shift, this->n -= shift;
  }

  ~Array() { this->p -= shift; }

  static std::vector<E> padded(std::vector<E> values, int shift) {
    values.insert(values.begin(), shift, E{});
    return values;
  }
};

#define ARRAY(name, n) Array<E> name(numbers<E>(n))

// NVIDIA's library may also print a complaint of its own.
template <class F>
auto quietly(F call) {
  int saved = dup(1), nowhere = open("/dev/null", O_WRONLY);
  fflush(stdout), dup2(nowhere, 1);
  auto status = call();
  fflush(stdout), dup2(saved, 1), close(saved), close(nowhere);
  return status;
}

#define TRY(...) printf("%s -> %d\n", #__VA_ARGS__, quietly([&] { return __VA_ARGS__; }))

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

  ~Line() { show(wide ? name + " (64)" : name, values); }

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
    add(array.get());
  }

  template <class E>
  void add(const Array<E>& array) {
    add(array.get());
  }

  template <class E>
  void add(const std::vector<E>& array) {
    for (E value : array) add(value);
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
