// What the benchmarks of libraries share: random operands, and a clock.

#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#define CHECK(call)                                    \
  if (int status = (call)) {                           \
    std::fprintf(stderr, "%s: %d\n", #call, status);   \
    std::exit(1);                                      \
  }

// An operand repeats this many random numbers. It is a prime, so no two rows are alike.
constexpr size_t PERIOD = 100003;
static void open_device() {
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
}

template <class E>
struct Operand {
  std::vector<E> period;
  CUdeviceptr address;

  Operand(size_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<float> uniform(-1, 1);
    size_t filled = std::min(count, PERIOD);
    for (size_t at = 0; at < filled; at++) period.push_back(E(uniform(random) * (sizeof(E) == 1 ? 100 : 1)));
    CHECK(cuMemAlloc(&address, count * sizeof(E)));
    CHECK(cuMemcpyHtoD(address, period.data(), filled * sizeof(E)));
    for (; filled < count; filled *= 2) {
      CHECK(cuMemcpyDtoD(address + filled * sizeof(E), address, std::min(filled, count - filled) * sizeof(E)));
    }
  }

  ~Operand() { cuMemFree(address); }

  double operator[](size_t at) const { return double(period[at % PERIOD]); }
};

template <class Work>
static double milliseconds(Work work, int times) {
  auto start = std::chrono::steady_clock::now();
  for (int time = 0; time < times; time++) work();
  CHECK(cuCtxSynchronize());
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / times;
}

// Runs the work once, and then in so many rounds. Under Vulkan, a GPU that is mostly idle lowers its clock, so a
// round keeps it busy for a while.
template <class Work>
static double best_milliseconds(Work work, int rounds) {
  constexpr double ROUND_MS = 4;
  double best = milliseconds(work, 1);
  int times = rounds ? std::clamp(ROUND_MS / milliseconds(work, 1), 2.0, 200.0) : 0;
  for (int round = 0; round < rounds; round++) best = std::min(best, milliseconds(work, times));
  return best;
}
