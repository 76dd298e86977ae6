// Times cuFFT on everyday transforms. Usage: fft [NAME...], where a name is as it prints them.
// It prints each transform's name and milliseconds, and exits with 1 at a wrong result.

#include <cuda.h>
#include <cufftXt.h>

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstdio>
#include <cstring>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#define CHECK(call)                                  \
  if (int status = (call)) {                         \
    std::fprintf(stderr, "%s: %d\n", #call, status); \
    std::exit(1);                                    \
  }

// The type, the batch and the sizes.
static const std::vector<std::string> USUAL = {
    "c2c:4096:4096",   "c2c:1048576:16", "c2c:65536:256",     "c2c:16384:1024",    "c2c:2048:8192",  "c2c:16384:1000",
    "c2c:8192:2187",   "c2c:8192:1009",  "c2c:256:65536",     "c2c:1:16777216",    "c2c:16:1000000", "c2c:32:100003",
    "c2c:16:1024x1024", "c2c:1:4096x4096", "c2c:1:256x256x256", "r2c:65536:400",     "r2c:16384:2048", "c2r:16384:2048",
    "r2c:32:1048576",  "r2c:8:1080x1920", "r2c:1:96x96x96",    "c2r:1:240x240x240", "z2z:4096:2048",  "z2z:1:200x200x200",
    "d2z:4:2048x2048"};

using Number = std::complex<double>;
using Clock = std::chrono::steady_clock;

// The input repeats this many random numbers. It is a prime, so no two lines are alike.
constexpr size_t PERIOD = 1000033;

template <class Real>
static double measure(cufftType type, int batch, std::vector<int> n) {
  bool from_real = type == CUFFT_R2C || type == CUFFT_D2Z, to_real = type == CUFFT_C2R || type == CUFFT_Z2D;
  size_t last = n.back(), half = last / 2 + 1, rows = 1;
  for (size_t axis = 0; axis + 1 < n.size(); axis++) rows *= n[axis];
  size_t in_row = from_real ? last : 2 * (to_real ? half : last), out_row = to_real ? last : 2 * (from_real ? half : last);
  std::vector<Real> x(batch * rows * in_row);
  std::mt19937 random(1);
  for (size_t at = 0; at < x.size(); at++) x[at] = at < PERIOD ? random() * 0x1p-31 - 1 : x[at - PERIOD];
  // With these columns zero, any numbers are half of a real array's spectrum.
  for (size_t at = 0; to_real && at < x.size(); at += in_row) x[at] = x[at + 1] = x[at + in_row - 2] = x[at + in_row - 1] = 0;

  CUdeviceptr in, out;
  cufftHandle plan;
  CHECK(cuMemAlloc(&in, x.size() * sizeof(Real)));
  CHECK(cuMemAlloc(&out, batch * rows * out_row * sizeof(Real)));
  CHECK(cuMemcpyHtoD(in, x.data(), x.size() * sizeof(Real)));
  CHECK(cufftPlanMany(&plan, n.size(), n.data(), nullptr, 1, 0, nullptr, 1, 0, type, batch));
  auto milliseconds = [&](int times) {
    auto start = Clock::now();
    for (int time = 0; time < times; time++) CHECK(cufftXtExec(plan, (void*)in, (void*)out, to_real ? 1 : -1));
    CHECK(cuCtxSynchronize());
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count() / times;
  };
  milliseconds(1);

  // One number of the last transform, by its definition.
  size_t row = rows * 3 / 7, column = last / 3;
  auto root = [&](size_t turns, size_t order) { return std::polar(1.0, (to_real ? 2 : -2) * M_PI * (turns % order) / order); };
  std::vector<Number> roots(to_real ? half : last);
  for (size_t at = 0; at < roots.size(); at++) roots[at] = root(at * column, last);
  Number wanted;
  for (size_t r = 0; r < rows; r++) {
    const Real* line = &x[((batch - 1) * rows + r) * in_row];
    Number sum;
    for (size_t at = 0; at < roots.size(); at++) sum += roots[at] * (from_real ? Number(line[at]) : Number(line[2 * at], line[2 * at + 1]));
    for (size_t axis = n.size() - 1, a = r, b = row; axis--; a /= n[axis], b /= n[axis]) sum *= root(a % n[axis] * (b % n[axis]), n[axis]);
    wanted += to_real ? Number(2 * sum.real()) : sum;
  }
  Real found[2] = {};
  size_t parts = to_real ? 1 : 2, place = ((batch - 1) * rows + row) * out_row + column * parts;
  CHECK(cuMemcpyDtoH(found, out + place * sizeof(Real), parts * sizeof(Real)));
  CHECK(!(abs(Number(found[0], found[1]) - wanted) < (sizeof(Real) == 4 ? 1e-5 : 1e-11) * sqrt(rows * last)));

  // Under Vulkan, a GPU that is mostly idle lowers its clock. So the rounds go on for a while.
  double best = milliseconds(1);
  int times = std::clamp(int(4 / best), 1, 200);
  for (auto end = Clock::now() + std::chrono::milliseconds(120); Clock::now() < end;) best = std::min(best, milliseconds(times));
  CHECK(cufftDestroy(plan));
  CHECK(cuMemFree(in) || cuMemFree(out));
  return best;
}

int main(int argc, char** argv) {
  CUcontext context;
  CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  for (const std::string& name : argc > 1 ? std::vector<std::string>(argv + 1, argv + argc) : USUAL) {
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
