// flags: -lcublas
// The batched factorisations and solvers. Small results are printed, and large ones are multiplied back.

#include <complex>

#include "blas.h"

using Z = std::complex<double>;

template <class E>
Z widened(E value) {
  if constexpr (is_complex<E>) return {value.x, value.y};
  else return value;
}

// A matrix on the host.
struct Plain {
  int rows, columns;
  std::vector<Z> values = std::vector<Z>(rows * columns);

  Z& operator()(int i, int j) { return values[i + j * rows]; }

  template <class F>
  static Plain of(int rows, int columns, F element) {
    Plain made{rows, columns};
    for (int j = 0; j < columns; j++)
      for (int i = 0; i < rows; i++) made(i, j) = element(i, j);
    return made;
  }

  Plain operator*(Plain other) {
    return of(rows, other.columns, [&](int i, int j) {
      Z sum = 0;
      for (int k = 0; k < columns; k++) sum += (*this)(i, k) * other(k, j);
      return sum;
    });
  }

  Plain under(cublasOperation_t op) {
    return op == N ? *this : of(columns, rows, [&](int i, int j) { return op == C ? std::conj((*this)(j, i)) : (*this)(j, i); });
  }

  Plain upper() { return of(rows, columns, [&](int i, int j) { return i <= j ? (*this)(i, j) : 0; }); }

  Plain top(int count) { return of(count, columns, *this); }

  double largest() {
    double size = 1;
    for (Z value : values) size = std::max(size, std::abs(value));
    return size;
  }
};

// `scale` is the size of the terms that were summed.
template <class E>
bool agree(Plain got, Plain want, double scale = 1) {
  double allowed = (is_double<E> ? 1e-14 : 5e-6) * scale * (got.rows + 4);
  for (size_t at = 0; at < want.values.size(); at++)
    if (!(std::abs(got.values[at] - want.values[at]) <= allowed)) return false;
  return true;
}

// Matrices on the device, misaligned and with gaps between their columns.
template <class E>
struct Batch {
  int rows, columns, count, ld = rows + 3;
  std::vector<E> first = generate<E>(ld * columns * count, [] {
    float real = rng.real();
    return number<E>(real, rng.real());
  });
  Array<E> all{first, 1};
  Dev<E*> list{generate<E*>(count, [this, at = 0]() mutable { return all.p + at++ * ld * columns; })};

  // Sets the first matrices, by rows.
  void set(std::vector<Z> values) {
    for (int at = 0; at < (int)values.size(); at++)
      first[at / (rows * columns) * ld * columns + at % columns * ld + at / columns % rows] = number<E>(values[at].real(), values[at].imag());
    CK(cudaMemcpy(all, first.data(), first.size() * sizeof(E), cudaMemcpyHostToDevice));
  }

  std::vector<Plain> split(const std::vector<E>& values) {
    std::vector<Plain> matrices;
    for (int at = 0; at < count; at++)
      matrices.push_back(Plain::of(rows, columns, [&](int i, int j) { return widened(values[(at * columns + j) * ld + i]); }));
    return matrices;
  }

  std::vector<Plain> before() { return split(first); }

  std::vector<Plain> after() {
    auto values = all.get();
    for (size_t at = 0; at < values.size(); at++)
      if (at % ld >= rows && widened(values[at]) != widened(first[at])) verdict("the gaps are untouched", false);
    return split(values);
  }

  void print(const char* name, int at) {
    printf("  %s:", name);
    auto shown = [](double value) { return std::isfinite(value) ? std::round(value * 512) / 512 + 0.0 : NAN; };
    Plain matrix = after()[at];
    for (Z value : matrix.under(T).values) printf(is_complex<E> ? " %.3f%+.3fi" : " %.3f", shown(value.real()), shown(value.imag()));
    puts("");
  }
};

void print(const std::string& name, const std::vector<int>& values) {
  printf("%s:", name.c_str());
  for (int value : values) printf(" %d", value);
  puts("");
}

Dev<int> unset(int count) { return std::vector<int>(count, -9); }

Plain identity(int n) { return Plain::of(n, n, [](int i, int j) { return i == j; }); }

template <class E>
void lu(int n, int count, int sides, bool pivots = true) {
  auto check = [&](const char* routine, auto holds) {
    bool ok = true;
    for (int at = 0; at < count; at++) ok &= holds(at);
    verdict((named<E>(routine) + " " + std::to_string(n) + (pivots ? "" : " without pivots")).c_str(), ok);
  };
  Batch<E> a{n, n, count}, inverse{n, n, count};
  if (!pivots) {
    for (int at = 0; at < n * count; at++) a.first[at * a.ld + at % n] = number<E>(n);
    a.set({});
  }
  auto original = a.before();
  Dev<int> swaps = unset(n * count), info = unset(count);
  auto check_inverse = [&](const char* routine, Batch<E>& result, const Dev<int>& status) {
    auto x = result.after();
    auto statuses = status.get();
    // Either product may be the more exact one.
    check(routine, [&](int at) { return !statuses[at] && agree<E>(original[at] * x[at], identity(n), 8 * x[at].largest()); });
  };
  if (n <= 32 && pivots) {
    Batch<E> direct{n, n, count};
    Dev<int> status = unset(count);
    CK(PLAIN(matinvBatched)(h, n, a.list, a.ld, direct.list, direct.ld, status, count));
    check_inverse("matinv", direct, status);
  }
  int* order = pivots ? swaps.p : nullptr;
  CK(PLAIN(getrfBatched)(h, n, a.list, a.ld, order, info, count));
  auto factors = a.after();
  auto rows = swaps.get(), statuses = info.get();
  check("getrf", [&](int at) {
    Plain &both = factors[at], swapped = original[at];
    for (int i = 0; pivots && i < n; i++)
      for (int j = 0; j < n; j++) std::swap(swapped(i, j), swapped(rows[at * n + i] - 1, j));
    Plain lower = Plain::of(n, n, [&](int i, int j) { return i > j ? both(i, j) : i == j; });
    return !statuses[at] && agree<E>(lower * both.upper(), swapped, both.largest());
  });
  show("  pivots", rows);
  for (auto op : {N, T, C}) {
    Batch<E> b{n, sides, count};
    int refusal = -9;
    CK(PLAIN(getrsBatched)(h, op, n, sides, a.list, a.ld, order, b.list, b.ld, &refusal, count) || refusal);
    auto given = b.before(), x = b.after();
    check(op == N ? "getrs N" : op == T ? "getrs T" : "getrs C", [&](int at) { return agree<E>(original[at].under(op) * x[at], given[at], x[at].largest()); });
  }
  Dev<int> status = unset(count);
  CK(PLAIN(getriBatched)(h, n, a.list, a.ld, order, inverse.list, inverse.ld, status, count));
  check_inverse("getri", inverse, status);
}

// Ties, singular matrices, and a column whose largest number depends on how complex numbers are measured.
template <class E>
void special_lu() {
  const std::vector<Z> cases = {1, 2, 3, -2, 1, 1, 2, 3, 0,  /**/ 0, 1, 2, 0, 4, 1, 0, 2, 3,
                                1, 2, 3, 2, 4, 7, 4, 8, 1,   /**/ 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                {3, 3}, 1, 0, 5, 0, 1, 1, 2, 7, /**/ 1, 0, 1, 0, 1, 1, 1, 1, 2};
  const int count = 6;
  for (bool pivots : {true, false}) {
    Batch<E> a{3, 3, count}, inverse{3, 3, count};
    a.set(cases);
    Dev<int> swaps = unset(3 * count), info = unset(count), inverted = unset(count), direct = unset(count);
    CK(PLAIN(matinvBatched)(h, 3, a.list, a.ld, inverse.list, inverse.ld, direct, count));
    CK(PLAIN(getrfBatched)(h, 3, a.list, a.ld, pivots ? swaps.p : nullptr, info, count));
    print(named<E>(pivots ? "getrf's info" : "getrf's info without pivots"), info.get());
    if (!pivots) continue;
    print("  pivots", swaps.get());
    for (int at = 0; at < count; at++) a.print("factors", at);
    CK(PLAIN(getriBatched)(h, 3, a.list, a.ld, swaps, inverse.list, inverse.ld, inverted, count));
    print("  getri's info", inverted.get()), print("  matinv's info", direct.get());
  }
  // Columns of zeros, far into large matrices. With several, NVIDIA's getri names the first or the last, by size.
  const int n = 70;
  Batch<E> a{n, n, 2}, inverse{n, n, 2};
  for (int column : {40, n + 5, n + 66}) std::fill_n(a.first.begin() + column * a.ld, n, E{});
  a.set({});
  Dev<int> swaps = unset(2 * n), info = unset(2), inverted = unset(1);
  CK(PLAIN(getrfBatched)(h, n, a.list, a.ld, swaps, info, 2));
  CK(PLAIN(getriBatched)(h, n, a.list, a.ld, swaps, inverse.list, inverse.ld, inverted, 1));
  print("  a large one's info", info.get()), print("  getri's info", inverted.get()), show("  pivots", swaps.get());
}

template <class E>
void qr(int m, int n, int count) {
  const int steps = std::min(m, n), sides = 3;
  const std::string size = " " + std::to_string(m) + "x" + std::to_string(n);
  Batch<E> a{m, n, count}, tau{steps, 1, count};
  int refusal = -9;
  CK(PLAIN(geqrfBatched)(h, m, n, a.list, a.ld, tau.list, &refusal, count) || refusal);
  auto original = a.before(), factors = a.after(), scales = tau.after();
  bool ok = true;
  std::vector<int> signs;
  for (int at = 0; at < count; at++) {
    Plain product = factors[at].upper();
    for (int step = steps; step--;) {
      Plain v = Plain::of(m, 1, [&](int i, int) { return i > step ? factors[at](i, step) : i == step; });
      Plain sums = v.under(C) * product;
      product = Plain::of(m, n, [&](int i, int j) { return product(i, j) - scales[at](step, 0) * v(i, 0) * sums(0, j); });
      signs.push_back(factors[at](step, step).real() < 0);
    }
    ok &= agree<E>(product, original[at]);
  }
  verdict((named<E>("geqrf") + size).c_str(), ok), show("  signs", signs);
  if (m < n) return;
  Batch<E> system{m, n, count}, b{m, sides, count};
  Dev<int> info = unset(count);
  refusal = -9;
  CK(PLAIN(gelsBatched)(h, N, m, n, sides, system.list, system.ld, b.list, b.ld, &refusal, info, count) || refusal);
  auto matrices = system.before(), given = b.before(), x = b.after();
  ok = info.get() == std::vector<int>(count);
  for (int at = 0; at < count; at++) {
    Plain adjoint = matrices[at].under(C), solution = x[at].top(n);
    ok &= agree<E>(adjoint * (matrices[at] * solution), adjoint * given[at], m * solution.largest());
  }
  verdict((named<E>("gels") + size).c_str(), ok);
}

// An ordinary matrix, then ones with columns that need no reflection.
template <class E>
void special_qr() {
  const std::vector<Z> cases = {{2, 1}, 1, -1, {3, -2}, 2, 4, /**/ {-3, 4}, 1, 0, 2, 0, 0, /**/ 0, 1, 0, 2, 0, 2, /**/ 0, 0, 3, 0, 4, 0};
  const int count = 4;
  Batch<E> a{3, 2, count}, tau{2, 1, count}, system{3, 2, count}, b{3, 1, count};
  a.set(cases), system.set(cases), b.set({1, 2, 3, 1, 2, 3});
  int refusal;
  Dev<int> info = unset(count);
  CK(PLAIN(geqrfBatched)(h, 3, 2, a.list, a.ld, tau.list, &refusal, count));
  CK(PLAIN(gelsBatched)(h, N, 3, 2, 1, system.list, system.ld, b.list, b.ld, &refusal, info, count));
  print(named<E>("gels's info"), info.get());
  for (int at = 0; at < 2; at++) system.print("gels's factors", at), b.print("solution", at);
  for (int at = 0; at < count; at++) a.print("geqrf's factors", at), tau.print("tau", at);
}

// The calls need no help from the host, so a graph can repeat them.
void in_a_graph() {
  using E = float;
  const int n = 40, count = 3;
  Batch<E> a{n, n, count}, inverse{n, n, count};
  Dev<int> swaps = unset(n * count), info = unset(count);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CK(cudaStreamCreate(&stream) || cublasSetStream(h, stream));
  CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CK(cublasSgetrfBatched(h, n, a.list, a.ld, swaps, info, count));
  CK(cublasSgetriBatched(h, n, a.list, a.ld, swaps, inverse.list, inverse.ld, info, count));
  CK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph));
  print("info before the graph runs", info.get());
  CK(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
  Plain x = inverse.after()[2];
  verdict("an inverse from a graph", agree<E>(a.before()[2] * x, identity(n), 8 * x.largest()));
}

template <class E>
void all() {
  lu<E>(1, 2, 1), lu<E>(4, 300, 2), lu<E>(19, 5, 1), lu<E>(32, 2, 3), lu<E>(75, 2, 37), lu<E>(37, 2, 2, false), special_lu<E>();
  qr<E>(1, 1, 2), qr<E>(4, 3, 300), qr<E>(17, 17, 3), qr<E>(9, 21, 2), qr<E>(301, 11, 2), special_qr<E>();
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  all<float>(), all<double>(), all<cuComplex>(), all<cuDoubleComplex>();
  lu<double>(261, 1, 1), qr<double>(70, 67, 1), in_a_graph();
}
