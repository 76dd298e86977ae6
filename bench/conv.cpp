// Times cuDNN on convolutions, each with its fastest algorithm. Single precision is without TF32.
// Usage: conv [--once] FILE. A line of the file has a type (f32, f16 or bf16), a layout (nchw or nhwc), what is computed
// (forward, data or filter), and a shape as in conv-shapes.txt.
// The calls are timed in a graph, since a call of NVIDIA's library can take longer than its kernels.
// It prints each line and its milliseconds, and exits with 1 at a wrong result.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cudnn.h>

#include <array>
#include <functional>

#include "library.h"

constexpr int SAMPLES = 12, ROUNDS = 7, CALLS = 8, ALGORITHMS = 10;

using Indices = std::array<long, 4>;

struct Case {
  std::string line, type, layout, result;
  long batch, channels, side, features, filter, stride, groups;

  long padding() const { return filter / 2; }

  // Of X, W and Y.
  std::array<Indices, 3> sizes() const {
    long output = (side + 2 * padding() - filter) / stride + 1;
    return {{{batch, channels, side, side}, {features, channels / groups, filter, filter}, {batch, features, output, output}}};
  }

  int written() const { return result == "data" ? 0 : result == "filter" ? 1 : 2; }

  long offset(const Indices& size, const Indices& at) const {
    if (layout == "nhwc") return ((at[0] * size[2] + at[2]) * size[3] + at[3]) * size[1] + at[1];
    return ((at[0] * size[1] + at[1]) * size[2] + at[2]) * size[3] + at[3];
  }
};

static cudnnHandle_t handle;
static CUstream stream;
static CUdeviceptr workspace, result;
// The elements of the largest tensor.
static size_t largest;
static size_t workspace_bytes() { return 48 * largest; }
static bool once;
// They run at the end, so that the GPU is not idle between the timings.
static std::vector<std::function<void()>> checks;

// One element of the result by the definition, and the number of its terms.
template <class E>
static std::pair<double, long> wanted(const Case& it, const Operand<E>* operands, Indices at) {
  auto size = it.sizes();
  int written = it.written();
  long inputs = size[1][1], outputs = it.features / it.groups, terms = 0;
  double sum = 0;
  auto add = [&](long n, long k, long c, long p, long q, long r, long s) {
    long h = p * it.stride + r - it.padding(), w = q * it.stride + s - it.padding();
    if (std::min({h, w, p, q}) < 0 || std::max(h, w) >= it.side || std::max(p, q) >= size[2][2]) return;
    if (written == 0 && (h != at[2] || w != at[3])) return;
    Indices places[] = {{n, k / outputs * inputs + c, h, w}, {k, c, r, s}, {n, k, p, q}};
    auto factor = [&](int which) { return operands[which][it.offset(size[which], places[which])]; };
    sum += factor((written + 1) % 3) * factor((written + 2) % 3);
    terms++;
  };
  long count = written == 1 ? it.batch : written == 0 ? outputs : inputs, side = written == 1 ? size[2][2] : it.filter;
  for (long a = 0; a < count; a++) {
    for (long b = 0; b < side; b++) {
      for (long c = 0; c < side; c++) {
        auto reached = [&](long x, long tap) { return (x + it.padding() - tap) / it.stride; };
        if (written == 0) add(at[0], at[1] / inputs * outputs + a, at[1] % inputs, reached(at[2], b), reached(at[3], c), b, c);
        if (written == 1) add(a, at[0], at[1], b, c, at[2], at[3]);
        if (written == 2) add(at[0], at[1], a, at[2], at[3], b, c);
      }
    }
  }
  return {sum, terms};
}

// `find` and `run` are cuDNN's two functions for a direction, and the rest their descriptors and operands.
template <class Found, class Find, class Run, class A, class B, class C>
static double time_best(Find find, Run run, cudnnConvolutionDescriptor_t convolution, A a, void* of_a, B b, void* of_b, C c, void* of_c) {
  Found found[ALGORITHMS];
  int count = 0;
  float one = 1, zero = 0;
  cudnnMathType_t asked;
  CHECK(cudnnGetConvolutionMathType(convolution, &asked));
  auto call = [&](auto algorithm) {
    CHECK(run(handle, &one, a, of_a, b, of_b, convolution, algorithm, (void*)workspace, workspace_bytes(), &zero, c, of_c));
  };
  if (once) return milliseconds([&] { call(decltype(Found::algo)(1)); }, 1);
  CHECK(find(handle, a, of_a, b, of_b, convolution, c, of_c, ALGORITHMS, &count, found, (void*)workspace, workspace_bytes()));
  CHECK(count ? found[0].status : CUDNN_STATUS_NOT_SUPPORTED);
  // The library's own times include the call, so each algorithm that is anywhere near the best is tried.
  double best = INFINITY;
  CUgraphExec fastest = nullptr;
  for (int at = 0; at < count; at++) {
    if (found[at].status || found[at].time > 1.5 * found[0].time + 0.2) continue;
    if (asked != CUDNN_FMA_MATH) CHECK(cudnnSetConvolutionMathType(convolution, found[at].mathType));
    CUgraph graph;
    CUgraphExec calls;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (int time = 0; time < CALLS; time++) call(found[at].algo);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&calls, graph, 0));
    CHECK(cuGraphDestroy(graph));
    auto work = [&] { CHECK(cuGraphLaunch(calls, stream)); };
    double time = std::min(milliseconds(work, 1), milliseconds(work, 1));
    if (time < best) std::swap(calls, fastest);
    best = std::min(best, time);
    if (calls) CHECK(cuGraphExecDestroy(calls));
  }
  // What is checked is this one's result.
  CHECK(cuMemsetD8Async(result, 0xff, largest * sizeof(float), stream));
  best = best_milliseconds([&] { CHECK(cuGraphLaunch(fastest, stream)); }, ROUNDS);
  CHECK(cuGraphExecDestroy(fastest));
  return best / CALLS;
}

template <class E>
static double measure(const Case& it, cudnnDataType_t type, double error) {
  auto size = it.sizes();
  auto format = it.layout == "nhwc" ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  // They serve all cases, so that the GPU is not idle between those.
  static const auto* operands = new Operand<E>[3]{{largest, 1}, {largest, 2}, {largest, 3}};
  int written = it.written();
  auto address = [&](int which) { return (void*)(which == written ? result : operands[which].address); };
  void *of_x = address(0), *of_w = address(1), *of_y = address(2);
  CHECK(cuCtxSynchronize());
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
  for (auto [tensor, of] : {std::pair{&x, size[0]}, {&y, size[2]}}) {
    CHECK(cudnnCreateTensorDescriptor(tensor));
    CHECK(cudnnSetTensor4dDescriptor(*tensor, format, type, of[0], of[1], of[2], of[3]));
  }
  CHECK(cudnnCreateFilterDescriptor(&w));
  CHECK(cudnnSetFilter4dDescriptor(w, type, format, size[1][0], size[1][1], it.filter, it.filter));
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetConvolution2dDescriptor(convolution, it.padding(), it.padding(), it.stride, it.stride, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  CHECK(cudnnSetConvolutionGroupCount(convolution, it.groups));
  CHECK(cudnnSetConvolutionMathType(convolution, type == CUDNN_DATA_FLOAT ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH));
  double best =
      written == 0 ? time_best<cudnnConvolutionBwdDataAlgoPerf_t>(cudnnFindConvolutionBackwardDataAlgorithmEx, cudnnConvolutionBackwardData, convolution, w, of_w, y, of_y, x, of_x)
      : written == 1 ? time_best<cudnnConvolutionBwdFilterAlgoPerf_t>(cudnnFindConvolutionBackwardFilterAlgorithmEx, cudnnConvolutionBackwardFilter, convolution, x, of_x, y, of_y, w, of_w)
                     : time_best<cudnnConvolutionFwdAlgoPerf_t>(cudnnFindConvolutionForwardAlgorithmEx, cudnnConvolutionForward, convolution, x, of_x, w, of_w, y, of_y);
  CHECK(cudnnDestroyConvolutionDescriptor(convolution));
  CHECK(cudnnDestroyFilterDescriptor(w));
  for (auto tensor : {x, y}) CHECK(cudnnDestroyTensorDescriptor(tensor));

  std::mt19937_64 random(4);
  for (int sample = 0; sample < SAMPLES; sample++) {
    Indices at;
    for (int axis = 0; axis < 4; axis++) at[axis] = sample ? random() % size[written][axis] : size[written][axis] - 1;
    E found;
    CHECK(cuMemcpyDtoH(&found, result + it.offset(size[written], at) * sizeof found, sizeof found));
    checks.push_back([=] {
      auto [sum, terms] = wanted(it, operands, at);
      if (std::abs(double(found) - sum) <= error * (std::sqrt(terms) + std::abs(sum))) return;
      std::fprintf(stderr, "%s: element %ld is %g, not %g\n", it.line.c_str(), it.offset(size[written], at), double(found), sum);
      std::exit(1);
    });
  }
  return best;
}

int main(int count, char** arguments) {
  once = count > 1 && arguments[1] == std::string("--once");
  std::ifstream cases(arguments[count - 1]);
  if (count != 2 + once || !cases) {
    std::fprintf(stderr, "usage: conv [--once] FILE\n");
    return 2;
  }
  std::vector<Case> all;
  for (Case it; std::getline(cases, it.line);) {
    std::istringstream words(it.line);
    words >> it.type >> it.layout >> it.result >> it.batch >> it.channels >> it.side >> it.features >> it.filter >> it.stride >> it.groups;
    if (!words || (it.type != "f32" && it.type != "f16" && it.type != "bf16")) {
      std::fprintf(stderr, "`%s` is no convolution\n", it.line.c_str());
      return 2;
    }
    for (auto [n, c, h, w] : it.sizes()) largest = std::max<size_t>(largest, n * c * h * w);
    all.push_back(it);
  }
  open_device();
  CHECK(cuStreamCreate(&stream, 0));
  CHECK(cudnnCreate(&handle));
  CHECK(cudnnSetStream(handle, stream));
  CHECK(cuMemAlloc(&workspace, workspace_bytes()));
  CHECK(cuMemAlloc(&result, largest * sizeof(float)));
  for (auto& it : all) {
    // The errors leave room for Winograd's method.
    double time = it.type == "f32"   ? measure<float>(it, CUDNN_DATA_FLOAT, 2e-4)
                  : it.type == "f16" ? measure<__half>(it, CUDNN_DATA_HALF, 2e-2)
                                     : measure<__nv_bfloat16>(it, CUDNN_DATA_BFLOAT16, 5e-2);
    std::printf("%s %.5f\n", it.line.c_str(), time);
  }
  for (auto& check : checks) check();
}
