// Times cuFFT on the transforms of a file in the form of fft-shapes.txt. Usage: fft [--once] FILE.
// It prints each transform's name and milliseconds, and exits with 1 at a wrong result.

#include <cufftXt.h>

#include <complex>

#include "library.h"

using Number = std::complex<double>;

constexpr int ROUNDS = 30;

static bool once;

template <class Real>
static double measure(cufftType type, int batch, std::vector<int> n) {
  bool from_real = type == CUFFT_R2C || type == CUFFT_D2Z, to_real = type == CUFFT_C2R || type == CUFFT_Z2D;
  size_t last = n.back(), half = last / 2 + 1, rows = 1;
  for (size_t axis = 0; axis + 1 < n.size(); axis++) rows *= n[axis];
  size_t complex_row = 2 * (from_real || to_real ? half : last);
  size_t in_row = from_real ? last : complex_row, out_row = to_real ? last : complex_row;
  std::vector<Real> x(batch * rows * in_row);
  std::mt19937 random(1);
  for (size_t at = 0; at < x.size(); at++) x[at] = at < PERIOD ? random() * 0x1p-31 - 1 : x[at - PERIOD];
  // With these columns zero, any numbers are half of a real array's spectrum.
  for (size_t at = 0; to_real && at < x.size(); at += in_row) {
    x[at] = x[at + 1] = x[at + in_row - 2] = x[at + in_row - 1] = 0;
  }

  CUdeviceptr in, out;
  cufftHandle plan;
  CHECK(cuMemAlloc(&in, x.size() * sizeof(Real)));
  CHECK(cuMemAlloc(&out, batch * rows * out_row * sizeof(Real)));
  CHECK(cuMemcpyHtoD(in, x.data(), x.size() * sizeof(Real)));
  CHECK(cufftPlanMany(&plan, n.size(), n.data(), nullptr, 1, 0, nullptr, 1, 0, type, batch));
  auto work = [&] { CHECK(cufftXtExec(plan, (void*)in, (void*)out, to_real ? CUFFT_INVERSE : CUFFT_FORWARD)); };
  // NVIDIA's library may overwrite the input, so the first result is the one that is checked.
  double best = milliseconds(work, 1);

  // One number of the last transform, by its definition.
  size_t row = rows * 3 / 7, column = last / 3;
  auto root = [&](size_t turns, size_t order) {
    return std::polar(1.0, (to_real ? 2 : -2) * M_PI * (turns % order) / order);
  };
  std::vector<Number> roots(to_real ? half : last);
  for (size_t at = 0; at < roots.size(); at++) roots[at] = root(at * column, last);
  Number wanted;
  for (size_t r = 0; r < rows; r++) {
    const Real* line = &x[((batch - 1) * rows + r) * in_row];
    Number sum;
    for (size_t at = 0; at < roots.size(); at++) {
      sum += roots[at] * (from_real ? Number(line[at]) : Number(line[2 * at], line[2 * at + 1]));
    }
    for (size_t axis = n.size() - 1, a = r, b = row; axis--; a /= n[axis], b /= n[axis]) {
      sum *= root(a % n[axis] * (b % n[axis]), n[axis]);
    }
    wanted += to_real ? Number(2 * sum.real()) : sum;
  }
  Real found[2] = {};
  size_t parts = to_real ? 1 : 2, place = ((batch - 1) * rows + row) * out_row + column * parts;
  CHECK(cuMemcpyDtoH(found, out + place * sizeof(Real), parts * sizeof(Real)));
  CHECK(!(abs(Number(found[0], found[1]) - wanted) < (sizeof(Real) == 4 ? 1e-5 : 1e-11) * sqrt(rows * last)));

  if (!once) best = best_milliseconds(work, ROUNDS);
  CHECK(cufftDestroy(plan));
  CHECK(cuMemFree(in) || cuMemFree(out));
  return best;
}

int main(int argc, char** argv) {
  once = argc == 3 && argv[1] == std::string("--once");
  std::ifstream file(argv[argc - 1]);
  if (argc != 2 + once || !file) {
    std::fputs("usage: fft [--once] FILE\n", stderr);
    return 2;
  }
  open_device();
  for (std::string name; std::getline(file, name);) {
    if (name.empty() || name[0] == '#') continue;
    const std::pair<const char*, cufftType> TYPES[] = {{"c2c:", CUFFT_C2C}, {"r2c:", CUFFT_R2C}, {"c2r:", CUFFT_C2R},
                                                       {"z2z:", CUFFT_Z2Z}, {"d2z:", CUFFT_D2Z}, {"z2d:", CUFFT_Z2D}};
    auto type = std::find_if(TYPES, TYPES + 6, [&](auto& it) { return name.rfind(it.first, 0) == 0; });
    std::istringstream rest(name.substr(std::min<size_t>(name.size(), 4)));
    std::vector<int> numbers;
    for (int number; rest >> number && number > 0; rest.ignore()) numbers.push_back(number);
    if (type == TYPES + 6 || numbers.size() < 2 || !rest.eof()) {
      std::fprintf(stderr, "%s is not a name such as r2c:8:1080x1920\n", name.c_str());
      return 2;
    }
    auto run = type < TYPES + 3 ? measure<float> : measure<double>;
    std::printf("%s %.5f\n", name.c_str(), run(type->second, numbers[0], {numbers.begin() + 1, numbers.end()}));
    std::fflush(stdout);
  }
}
