// What the programs on cuDNN's layers share: tensors of any type and layout, and arithmetic on the host that finds
// its own gradients, so that a layer's definition is all that is written.

#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cudnn.h>

#include <functional>

#include "kit.h"

inline cudnnHandle_t h;
inline Rng rng{20};

using Type = cudnnDataType_t;
using Sizes = std::vector<int>;
using Numbers = std::vector<double>;
constexpr Type F32 = CUDNN_DATA_FLOAT, F64 = CUDNN_DATA_DOUBLE, F16 = CUDNN_DATA_HALF, BF16 = CUDNN_DATA_BFLOAT16;

inline Type working(Type type) { return type == F64 ? F64 : F32; }

inline int bytes_of(Type type) { return type == F64 ? 8 : type == F32 ? 4 : 2; }

inline double tolerance(Type type) { return type == F64 ? 1e-11 : type == F32 ? 1e-4 : type == F16 ? 1e-2 : 6e-2; }

inline std::string name_of(Type type) { return type == F64 ? "f64" : type == F32 ? "f32" : type == F16 ? "f16" : "bf16"; }

inline void put(Type type, void* place, double value) {
  if (type == F64) *(double*)place = value;
  else if (type == F32) *(float*)place = value;
  else if (type == F16) *(__half*)place = (float)value;
  else *(__nv_bfloat16*)place = (float)value;
}

inline double take(Type type, const void* place) {
  if (type == F64) return *(double*)place;
  return type == F32 ? *(float*)place : type == F16 ? (float)*(__half*)place : (float)*(__nv_bfloat16*)place;
}

// An alpha or a beta for tensors of a type.
struct Factor {
  double room;

  Factor(Type type, double value) { put(working(type), &room, value); }

  operator const void*() const { return &room; }
};

// A number, and its place in the list of all steps that led to one.
struct Var {
  struct Step {
    int from[2];
    double slope[2], gradient;
  };

  static inline std::vector<Step> steps{1};
  double value;
  int step = 0;

  Var(double value = 0) : value(value) {}

  Var(double value, Var a, double by_a, Var b = {}, double by_b = 0) : value(value), step(steps.size()) {
    steps.push_back({{a.step, b.step}, {by_a, by_b}, 0});
  }

  double& gradient() const { return steps[step].gradient; }

  static void propagate() {
    for (size_t at = steps.size(); --at;)
      for (int side : {0, 1})
        if (steps[at].gradient) steps[steps[at].from[side]].gradient += steps[at].slope[side] * steps[at].gradient;
  }
};

using Vars = std::vector<Var>;

inline Var operator+(Var a, Var b) { return {a.value + b.value, a, 1, b, 1}; }
inline Var operator-(Var a, Var b) { return {a.value - b.value, a, 1, b, -1}; }
inline Var operator*(Var a, Var b) { return {a.value * b.value, a, b.value, b, a.value}; }
inline Var operator/(Var a, Var b) { return {a.value / b.value, a, 1 / b.value, b, -a.value / b.value / b.value}; }
inline Var& operator+=(Var& a, Var b) { return a = a + b; }
inline Var exp(Var a) { return {std::exp(a.value), a, std::exp(a.value)}; }
inline Var log(Var a) { return {std::log(a.value), a, 1 / a.value}; }
inline Var pow(Var a, double power) { return exp(log(a) * power); }
inline Var sigmoid(Var a) { return 1 / (1 + exp(0 - a)); }
inline Var tanh(Var a) { return 2 * sigmoid(2 * a) - 1; }
inline Var relu(Var a) { return a.value > 0 ? a : 0; }

inline Numbers values(const Vars& vars) {
  return generate<double>(vars.size(), [&, at = 0]() mutable { return vars[at++].value; });
}

inline Numbers gradients(const Vars& vars) {
  return generate<double>(vars.size(), [&, at = 0]() mutable { return vars[at++].gradient(); });
}

inline void seed_gradients(const Vars& results, const Vars& of_results) {
  for (size_t at = 0; at < results.size(); at++) results[at].gradient() += of_results[at].value;
}

enum Layout { FIRST, LAST, GAPS };  // The channels come first or last, or the tensor has gaps.

inline int count_of(const Sizes& sizes) {
  int count = 1;
  for (int size : sizes) count *= size;
  return count;
}

inline Sizes coordinates(int at, const Sizes& sizes) {
  Sizes all(sizes.size());
  for (int axis = sizes.size(); axis--; at /= sizes[axis]) all[axis] = at % sizes[axis];
  return all;
}

// Axes of size 1 are repeated.
inline int position(const Sizes& at, const Sizes& sizes) {
  int all = 0;
  for (size_t axis = 0; axis < sizes.size(); axis++) all = all * sizes[axis] + at[axis] % sizes[axis];
  return all;
}

using Source = std::function<double()>;

inline double any_number() { return rng.real() * 2; }

inline double not_a_number() { return NAN; }

struct Tensor {
  Type type;
  Sizes sizes, strides;
  cudnnTensorDescriptor_t d;
  // What it held at first, with the last axis fastest.
  Vars v;
  std::vector<size_t> places;
  std::vector<char> memory;
  char *allocation, *p;

  Tensor(Type type, Sizes sizes, Layout layout = FIRST, Source source = any_number)
      : type(type), sizes(sizes), strides(sizes) {
    Sizes order;
    for (int axis = sizes.size(); axis--;) order.insert(layout == LAST && axis == 1 ? order.begin() : order.end(), axis);
    int room = 1;
    for (int axis : order) strides[axis] = room, room = room * sizes[axis] + (layout == GAPS);
    CK(cudnnCreateTensorDescriptor(&d));
    CK(cudnnSetTensorNdDescriptor(d, type, sizes.size(), sizes.data(), strides.data()));
    memory.assign((room + 8) * bytes_of(type), -1);
    for (int at = 0; at < count_of(sizes); at++) {
      size_t place = 0, axis = 0;
      for (int coordinate : coordinates(at, sizes)) place += coordinate * strides[axis++] * bytes_of(type);
      put(type, &memory[place], source());
      places.push_back(place), v.push_back({take(type, &memory[place]), {}, 0});
    }
    // One with gaps is not aligned either.
    CK(cudaMalloc(&allocation, memory.size() + 8));
    p = allocation + (layout == GAPS) * bytes_of(type);
    CK(cudaMemcpy(p, memory.data(), memory.size(), cudaMemcpyHostToDevice));
    CK(cudaDeviceSynchronize());
  }

  Tensor(const Tensor&) = delete;

  ~Tensor() { cudaFree(allocation), cudnnDestroyTensorDescriptor(d); }

  Var operator[](const Sizes& at) const { return v[position(at, sizes)]; }

  Numbers get() const {
    std::vector<char> now(memory.size());
    CK(cudaMemcpy(now.data(), p, now.size(), cudaMemcpyDeviceToHost));
    Numbers all;
    for (size_t place : places)
      all.push_back(take(type, &now[place])), memcpy(&now[place], &memory[place], bytes_of(type));
    if (now != memory) puts("FAIL: a gap was written");
    return all;
  }
};

// Whether each call is captured in a graph, which then runs.
inline bool captures;

inline cudnnStatus_t run(std::function<cudnnStatus_t()> call) {
  if (!captures) return call();
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  CK(cudaStreamCreate(&stream) || cudnnSetStream(h, stream) || cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  cudnnStatus_t status = call();
  CK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&ready, graph, 0) || cudaGraphLaunch(ready, stream));
  CK(cudaStreamSynchronize(stream) || cudnnSetStream(h, nullptr));
  CK(cudaGraphExecDestroy(ready) || cudaGraphDestroy(graph) || cudaStreamDestroy(stream));
  return status;
}

#define RUN(...) c.call(run([&] { return __VA_ARGS__; }))

// One line of output, which says whether all of a case's results were right.
struct Case {
  std::string name, faults;
  Type type;
  double alpha = 1, beta = 0, limit = tolerance(type);

  Case(std::string name, Type type, Sizes sizes, Layout layout = FIRST) : name(name + " " + name_of(type)), type(type) {
    for (int size : sizes) this->name += " " + std::to_string(size);
    this->name += layout == LAST ? " channels last" : layout == GAPS ? " with gaps" : "";
    if (captures) this->name += " captured";
  }

  ~Case() { printf("%s%s\n", name.c_str(), faults.empty() ? " ok" : faults.c_str()), Var::steps.resize(1); }

  void blend() { alpha = 0.5, beta = -0.75, name += " blended"; }

  Factor a() const { return {type, alpha}; }

  Factor b() const { return {type, beta}; }

  // With a beta of zero, what a result held must not matter.
  Source old() const { return beta ? any_number : not_a_number; }

  void call(cudnnStatus_t status) {
    if (status) faults += " status " + std::to_string(status);
  }

  void compare(const char* what, const Numbers& got, const Numbers& want) {
    double largest = 0.1;
    for (double value : want) largest = std::max(largest, std::fabs(value));
    for (size_t at = 0; at < want.size(); at++) {
      if (std::fabs(got[at] - want[at]) <= limit * largest) continue;
      char text[100];
      snprintf(text, sizeof text, " FAIL %s[%zu] is %.9g, not %.9g", what, at, got[at], want[at]);
      faults += text;
      break;
    }
  }

  void expect(const char* what, const Tensor& result, Numbers want) {
    for (size_t at = 0; at < want.size(); at++) want[at] = alpha * want[at] + (beta ? beta * result.v[at].value : 0);
    compare(what, result.get(), want);
  }
};
