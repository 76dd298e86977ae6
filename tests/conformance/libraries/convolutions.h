// Convolutions by both of cuDNN's APIs, against the host's arithmetic.

#pragma once

#include "graphs.h"

enum Direction { FORWARD, DATA, FILTER };
enum Api { LEGACY, GRAPH };

// Every type holds these exactly, TF32 too.
inline double eighths() { return (int(rng.below(17)) - 8) / 8.0; }

struct Convolution {
  Type type = F32;
  Layout layout = FIRST;
  int batch = 2, channels = 4, filters = 8, groups = 1;
  Sizes image{7, 9}, window{3, 3};
  // Along each dimension. More padding after the image needs the graph API.
  int padding = 1, more_padding = 0, stride = 1, dilation = 1;
  bool flips = false, blends = false, is_saved = false, is_captured = false;

  Sizes each(int value) const { return Sizes(image.size(), value); }

  static Sizes joined(int first, int second, Sizes rest) { return rest.insert(rest.begin(), {first, second}), rest; }

  Sizes x() const { return joined(batch, channels, image); }

  Sizes w() const { return joined(filters, channels / groups, window); }

  Sizes y() const {
    Sizes all;
    for (size_t at = 0; at < image.size(); at++)
      all.push_back((image[at] + 2 * padding + more_padding - (window[at] - 1) * dilation - 1) / stride + 1);
    return joined(batch, filters, all);
  }

  cudnnConvolutionMode_t mode() const { return flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION; }

  // The one of x, w and y that the direction makes from the others.
  Numbers reference(Direction direction, const Tensor& x, const Tensor& w, const Tensor& y) const {
    Numbers sums((direction == FORWARD ? y : direction == DATA ? x : w).v.size());
    int taps = count_of(window), pixels = count_of(image), outputs = y.v.size() / batch / filters, own = channels / groups;
    for (int output = 0; output < outputs; output++)
      for (int tap = 0; tap < taps; tap++) {
        Sizes from = coordinates(output, y.sizes), along = coordinates(flips ? taps - 1 - tap : tap, window);
        int pixel = 0;
        for (size_t axis = 0; axis < image.size() && pixel >= 0; axis++) {
          int at = from[axis + 2] * stride + along[axis] * dilation - padding;
          pixel = at < 0 || at >= image[axis] ? -1 : pixel * image[axis] + at;
        }
        for (int plane = 0; plane < batch * filters && pixel >= 0; plane++)
          for (int channel = 0, filter = plane % filters; channel < own; channel++) {
            int in_x = (plane / filters * channels + filter / (filters / groups) * own + channel) * pixels + pixel;
            int in_w = (filter * own + channel) * taps + tap, in_y = plane * outputs + output;
            if (direction == FORWARD) sums[in_y] += x.v[in_x].value * w.v[in_w].value;
            else if (direction == DATA) sums[in_x] += y.v[in_y].value * w.v[in_w].value;
            else sums[in_w] += x.v[in_x].value * y.v[in_y].value;
          }
      }
    return sums;
  }

  Node descriptor() const {
    return Node(KIND(CONVOLUTION))
        .type(ATTR(CONVOLUTION_COMP_TYPE), working(type))
        .set(ATTR(CONVOLUTION_CONV_MODE), CUDNN_TYPE_CONVOLUTION_MODE, mode())
        .longs(ATTR(CONVOLUTION_SPATIAL_DIMS), {(int64_t)image.size()})
        .longs(ATTR(CONVOLUTION_PRE_PADDINGS), widened(each(padding)))
        .longs(ATTR(CONVOLUTION_POST_PADDINGS), widened(each(padding + more_padding)))
        .longs(ATTR(CONVOLUTION_FILTER_STRIDES), widened(each(stride)))
        .longs(ATTR(CONVOLUTION_DILATIONS), widened(each(dilation)))
        .done();
  }

  Node operation(Direction direction, Node x, Node w, Node y, double alpha = 1, double beta = 0) const {
    cudnnBackendDescriptorType_t kinds[] = {KIND(OPERATION_CONVOLUTION_FORWARD), KIND(OPERATION_CONVOLUTION_BACKWARD_DATA),
                                            KIND(OPERATION_CONVOLUTION_BACKWARD_FILTER)};
    // Each direction has six attributes, in the same order.
    auto name = [&](int at) { return Attribute(ATTR(OPERATION_CONVOLUTION_FORWARD_ALPHA) + 6 * direction + at); };
    Node it(kinds[direction]);
    it.real(name(0), alpha, working(type)).real(name(1), beta, working(type));
    return it.node(name(2), descriptor()).node(name(3), w).node(name(4), x).node(name(5), y);
  }

  Graph graph() const {
    Graph it;
    it.is_saved = is_saved, it.is_captured = is_captured;
    return it;
  }

  Layout filter_layout() const { return layout == LAST ? LAST : FIRST; }
};

// The descriptors of the legacy API.
struct Legacy {
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t d;

  explicit Legacy(const Convolution& c) {
    CK(cudnnCreateFilterDescriptor(&w));
    CK(cudnnSetFilterNdDescriptor(w, c.type, c.layout == LAST ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, c.w().size(), c.w().data()));
    CK(cudnnCreateConvolutionDescriptor(&d));
    CK(cudnnSetConvolutionNdDescriptor(d, c.image.size(), c.each(c.padding).data(), c.each(c.stride).data(),
                                       c.each(c.dilation).data(), c.mode(), working(c.type)));
    CK(cudnnSetConvolutionGroupCount(d, c.groups));
  }

  ~Legacy() { cudnnDestroyFilterDescriptor(w), cudnnDestroyConvolutionDescriptor(d); }
};

// Takes the first algorithm that is suggested, unless it transforms its operands and so loses digits.
template <class Report, class Suggest, class Measure, class Run, class First, class Second, class Result>
cudnnStatus_t by_algorithm(Suggest suggest, Measure measure, Run run, const Case& test, bool is_captured, First first, void* first_data,
                           Second second, void* second_data, cudnnConvolutionDescriptor_t d, Result result, void* result_data) {
  Report reports[12];
  int count;
  if (auto status = suggest(h, first, second, d, result, 12, &count, reports)) return status;
  auto best = std::find_if(reports, reports + count, [](Report it) { return !it.status && it.algo < 2; });
  size_t bytes;
  if (best == reports + count) return CUDNN_STATUS_NOT_SUPPORTED;
  if (auto status = measure(h, first, second, d, result, best->algo, &bytes)) return status;
  Dev<char> workspace(bytes + 1);
  auto call = [&] {
    return run(h, test.a(), first, first_data, second, second_data, d, best->algo, workspace.p, bytes, test.b(), result, result_data);
  };
  return is_captured ? Graph::captured(call) : call();
}

#define BY_ALGORITHM(Short, Long, ...)                                                                    \
  by_algorithm<cudnnConvolution##Short##AlgoPerf_t>(cudnnGetConvolution##Long##Algorithm_v7,              \
                                                    cudnnGetConvolution##Long##WorkspaceSize, cudnnConvolution##Long, test, \
                                                    c.is_captured, __VA_ARGS__)

inline void convolve(const std::string& name, const Convolution& c, Api api, Direction direction) {
  const char* directions[] = {"forward ", "data ", "filter "};
  Case test((api == GRAPH ? "graph " : "legacy ") + (directions[direction] + name), c.type, c.x(), c.layout);
  if (c.blends) test.blend();
  auto source = [&](Direction maker) { return direction == maker ? test.old() : eighths; };
  Tensor x(c.type, c.x(), c.layout, source(DATA)), w(c.type, c.w(), c.filter_layout(), source(FILTER));
  Tensor y(c.type, c.y(), c.layout, source(FORWARD));
  if (api == GRAPH) {
    Graph graph = c.graph();
    graph.operations = {c.operation(direction, graph.tensor(x), graph.tensor(w), graph.tensor(y), test.alpha, test.beta).done()};
    test.call(graph.run());
  } else {
    Legacy it(c);
    if (direction == FORWARD) test.call(BY_ALGORITHM(Fwd, Forward, x.d, x.p, it.w, w.p, it.d, y.d, y.p));
    if (direction == DATA) test.call(BY_ALGORITHM(BwdData, BackwardData, it.w, w.p, y.d, y.p, it.d, x.d, x.p));
    if (direction == FILTER) test.call(BY_ALGORITHM(BwdFilter, BackwardFilter, x.d, x.p, y.d, y.p, it.d, it.w, w.p));
  }
  test.expect("result", direction == FORWARD ? y : direction == DATA ? x : w, c.reference(direction, x, w, y));
}

inline void all_directions(const std::string& name, const Convolution& c, Api api) {
  for (Direction direction : {FORWARD, DATA, FILTER}) convolve(name, c, api, direction);
}

// y = activation(convolution + z / 2 + bias). The graph's ReLU may have a ceiling and a slope.
inline void fused(const std::string& name, const Convolution& c, Api api, bool rectifies = true, double ceiling = INFINITY, double slope = 0) {
  Case test((api == GRAPH ? "graph fused " : "legacy fused ") + name, c.type, c.x(), c.layout);
  Tensor x(c.type, c.x(), c.layout, eighths), w(c.type, c.w(), c.filter_layout(), eighths), z(c.type, c.y(), c.layout);
  Tensor bias(c.type, c.joined(1, c.filters, c.each(1)), c.filter_layout()), y(c.type, c.y(), c.layout, not_a_number);
  if (api == GRAPH) {
    Graph graph = c.graph();
    Node sum = graph.between(y), relu = function(MODE(RELU_FWD));
    graph.operations = {c.operation(FORWARD, graph.tensor(x), graph.tensor(w), sum).done()};
    sum = graph.pointwise(function(MODE(ADD)), {sum, graph.tensor(z)}, graph.between(y), 0.5);
    sum = graph.pointwise(function(MODE(ADD)), {sum, graph.tensor(bias)}, rectifies ? graph.between(y) : graph.tensor(y));
    if (ceiling < INFINITY) relu.real(ATTR(POINTWISE_RELU_UPPER_CLIP), ceiling);
    if (slope) relu.real(ATTR(POINTWISE_RELU_LOWER_CLIP_SLOPE), slope);
    if (rectifies) graph.pointwise(relu, {sum}, graph.tensor(y));
    test.call(graph.run());
  } else {
    Legacy it(c);
    cudnnActivationDescriptor_t activation;
    CK(cudnnCreateActivationDescriptor(&activation));
    CK(cudnnSetActivationDescriptor(activation, rectifies ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
                                    c.blends ? CUDNN_PROPAGATE_NAN : CUDNN_NOT_PROPAGATE_NAN, 0));
    auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    size_t bytes = 0;
    test.call(cudnnGetConvolutionForwardWorkspaceSize(h, x.d, it.w, it.d, y.d, algorithm, &bytes));
    Dev<char> workspace(bytes + 1);
    test.call(cudnnConvolutionBiasActivationForward(h, test.a(), x.d, x.p, it.w, w.p, it.d, algorithm, workspace.p, bytes,
                                                    Factor(c.type, 0.5), z.d, z.p, bias.d, bias.p, activation, y.d, y.p));
    CK(cudnnDestroyActivationDescriptor(activation));
  }
  Numbers want = c.reference(FORWARD, x, w, y);
  for (size_t at = 0; at < want.size(); at++) {
    double sum = want[at] + z.v[at].value / 2 + bias[coordinates(at, y.sizes)].value;
    want[at] = !rectifies ? sum : sum < 0 ? slope * sum : std::min(sum, ceiling);
  }
  test.expect("y", y, want);
}

inline void bias_gradient(const Convolution& c) {
  Case test("bias gradient", c.type, c.y(), c.layout);
  if (c.blends) test.blend();
  Tensor y(c.type, c.y(), c.layout), bias(c.type, c.joined(1, c.filters, c.each(1)), c.filter_layout(), test.old());
  test.call(cudnnConvolutionBackwardBias(h, test.a(), y.d, y.p, test.b(), bias.d, bias.p));
  Numbers want(c.filters);
  for (size_t at = 0; at < y.v.size(); at++) want[coordinates(at, y.sizes)[1]] += y.v[at].value;
  test.expect("bias", bias, want);
}

// The name of a change to a convolution, and the changed one, which it calls `c`.
#define CHANGED(base, ...) #__VA_ARGS__, [&] { Convolution c = base; __VA_ARGS__; return c; }()
