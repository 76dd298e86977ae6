// flags: -lcudnn
// cuDNN's graphs of pointwise operations, products and reductions.

#include "../libraries/convolutions.h"

using Formula = std::function<double(double, double)>;
const Sizes SIZES{2, 8, 3, 5};

static double positive() { return rng.real() + 1.25; }

// The first input is broadcast nowhere, and the second along all but the channels.
static void pointwise(const char* name, Node how, int inputs, Formula formula, Source source = any_number) {
  Case test(name, F32, SIZES, LAST);
  test.limit = 1e-3;
  Tensor x(F32, SIZES, LAST, source), b(F32, {1, 8, 1, 1}, LAST, source), y(F32, SIZES, LAST, not_a_number);
  Graph graph;
  std::vector<Node> operands{graph.tensor(x)};
  if (inputs == 2) operands.push_back(graph.tensor(b));
  graph.pointwise(how, operands, graph.tensor(y));
  test.call(graph.run());
  Numbers want;
  for (size_t at = 0; at < x.v.size(); at++) want.push_back(formula(x.v[at].value, b[coordinates(at, SIZES)].value));
  test.expect("y", y, want);
}

#define UNARY(mode, formula, ...) pointwise(#mode, function(MODE(mode)), 1, [](double x, double) { return formula; }, ##__VA_ARGS__)
#define BINARY(mode, formula, ...) pointwise(#mode, function(MODE(mode)), 2, [](double x, double b) { return formula; }, ##__VA_ARGS__)

static void activation(std::string name, cudnnPointwiseMode_t mode, std::vector<std::pair<Attribute, double>> coefficients,
                       double formula(double)) {
  Node forward = function(mode), backward = function(cudnnPointwiseMode_t(mode + MODE(RELU_BWD) - MODE(RELU_FWD)));
  for (auto [attribute, value] : coefficients) forward.real(attribute, value), backward.real(attribute, value);
  pointwise(name.c_str(), forward, 1, [=](double x, double) { return formula(x); });
  Case test(name + " gradient", F32, SIZES, LAST);
  test.limit = 1e-3;
  Tensor x(F32, SIZES, LAST), dy(F32, SIZES, LAST), dx(F32, SIZES, LAST, not_a_number);
  Graph graph;
  graph.pointwise(backward, {graph.tensor(x), graph.tensor(dy)}, graph.tensor(dx));
  test.call(graph.run());
  Numbers want;
  for (size_t at = 0; at < x.v.size(); at++)
    want.push_back(dy.v[at].value * (formula(x.v[at].value + 1e-7) - formula(x.v[at].value - 1e-7)) / 2e-7);
  test.expect("dx", dx, want);
}

#define ACTIVATION(mode, formula, ...) activation(#mode " " #formula, MODE(mode##_FWD), {__VA_ARGS__}, [](double x) { return formula; })

// y = x where the test holds of x and b, and else a number that is passed by value.
static void choice(const char* name, cudnnPointwiseMode_t mode, bool holds(double, double)) {
  Case test(name, F32, SIZES, LAST);
  Tensor x(F32, SIZES, LAST, eighths), b(F32, SIZES, LAST, eighths), y(F32, SIZES, LAST, not_a_number);
  float other = 7;
  Graph graph;
  Node first = graph.tensor(x);
  Node truth = graph.pointwise(function(mode), {first, graph.tensor(b)}, graph.between(y, CUDNN_DATA_BOOLEAN));
  graph.pointwise(function(MODE(BINARY_SELECT)), {first, graph.value(&other, 4), truth}, graph.tensor(y));
  test.call(graph.run());
  Numbers want;
  for (size_t at = 0; at < x.v.size(); at++) want.push_back(holds(x.v[at].value, b.v[at].value) ? x.v[at].value : other);
  test.expect("y", y, want);
}

#define CHOICE(mode, test) choice(#mode, MODE(mode), [](double x, double b) -> bool { return test; })

static void indices(int axis) {
  Case test("indices along " + std::to_string(axis), F32, SIZES, LAST);
  Tensor x(F32, SIZES, LAST), y(F32, SIZES, LAST, not_a_number);
  Graph graph;
  Node first = graph.tensor(x);
  Node index = graph.pointwise(function(MODE(GEN_INDEX)).longs(ATTR(POINTWISE_AXIS), {axis}), {first}, graph.between(y));
  graph.pointwise(function(MODE(ADD)), {first, index}, graph.tensor(y));
  test.call(graph.run());
  Numbers want;
  for (size_t at = 0; at < x.v.size(); at++) want.push_back(x.v[at].value + coordinates(at, SIZES)[axis]);
  test.expect("y", y, want);
}

static void reduction(const char* name, cudnnReduceTensorOp_t how, Sizes kept, double empty, Formula merge) {
  Case test(name, F32, kept, LAST);
  Tensor x(F32, SIZES, LAST), y(F32, kept, LAST, [] { return 0.0; });
  Graph graph;
  graph.reduce(how, graph.pointwise(function(MODE(NEG)), {graph.tensor(x)}, graph.between(x)), graph.tensor(y));
  test.call(graph.run());
  Numbers want(y.v.size(), empty);
  for (size_t at = 0; at < x.v.size(); at++) {
    double& all = want[position(coordinates(at, SIZES), kept)];
    all = merge(all, -x.v[at].value);
  }
  test.expect("y", y, want);
}

// c = relu(a b + bias), where one b may serve the whole batch.
static void product(Type type, int matrices_of_b, Layout layout_of_b) {
  Case test("product with " + std::to_string(matrices_of_b) + " right factors", type, {3, 24, 16}, layout_of_b);
  Tensor a(type, {3, 24, 32}, FIRST, eighths), b(type, {matrices_of_b, 32, 16}, layout_of_b, eighths);
  Tensor bias(type, {1, 1, 16}), c(type, {3, 24, 16}, FIRST, not_a_number);
  Graph graph;
  graph.is_saved = graph.is_captured = true;
  Node sum = graph.multiply(graph.tensor(a), graph.tensor(b), graph.between(c));
  sum = graph.pointwise(function(MODE(ADD)), {sum, graph.tensor(bias)}, graph.between(c));
  graph.pointwise(function(MODE(RELU_FWD)), {sum}, graph.tensor(c));
  // A graph's operations may come in any order.
  std::reverse(graph.operations.begin(), graph.operations.end());
  test.call(graph.run());
  Numbers want;
  for (size_t at = 0; at < c.v.size(); at++) {
    Sizes place = coordinates(at, c.sizes);
    double all = bias[place].value;
    for (int depth = 0; depth < 32; depth++) all += a[{place[0], place[1], depth}].value * b[{place[0], depth, place[2]}].value;
    want.push_back(std::max(all, 0.0));
  }
  test.expect("c", c, want);
}

// y = tanh(scale * convolution(relu(x))), with a scale for each channel.
static void around_a_convolution(Type type) {
  Convolution c;
  c.type = type, c.layout = LAST, c.channels = 8;
  Case test("around a convolution", type, c.x(), LAST);
  Tensor x(type, c.x(), LAST, eighths), w(type, c.w(), LAST, eighths), scale(F32, {1, 8, 1, 1}, LAST), y(type, c.y(), LAST, not_a_number);
  Graph graph;
  Node rectified = graph.pointwise(function(MODE(RELU_FWD)), {graph.tensor(x)}, graph.between(x, type)), sum = graph.between(y);
  graph.operations.push_back(c.operation(FORWARD, rectified, graph.tensor(w), sum).done());
  sum = graph.pointwise(function(MODE(MUL)), {sum, graph.tensor(scale)}, graph.between(y));
  graph.pointwise(function(MODE(TANH_FWD)), {sum}, graph.tensor(y));
  test.call(graph.run());
  for (Var& it : x.v) it = relu(it);
  Numbers want = c.reference(FORWARD, x, w, y);
  for (size_t at = 0; at < want.size(); at++) want[at] = std::tanh(want[at] * scale[coordinates(at, y.sizes)].value);
  test.limit = 1e-2;
  test.expect("y", y, want);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  BINARY(ADD, x + b), BINARY(ADD_SQUARE, x + b * b), BINARY(SUB, x - b), BINARY(MUL, x * b), BINARY(DIV, x / b, positive);
  BINARY(MIN, std::min(x, b)), BINARY(MAX, std::max(x, b)), BINARY(POW, std::pow(x, b), positive);
  UNARY(IDENTITY, x), UNARY(ABS, std::fabs(x)), UNARY(NEG, -x), UNARY(CEIL, std::ceil(x)), UNARY(FLOOR, std::floor(x));
  UNARY(EXP, std::exp(x)), UNARY(LOG, std::log(x), positive), UNARY(SQRT, std::sqrt(x), positive);
  UNARY(RSQRT, 1 / std::sqrt(x), positive), UNARY(RECIPROCAL, 1 / x, positive), UNARY(ERF, std::erf(x));
  UNARY(SIN, std::sin(x)), UNARY(COS, std::cos(x)), UNARY(TAN, std::tan(x), eighths);
  ACTIVATION(RELU, std::max(x, 0.0));
  ACTIVATION(RELU, x < 0 ? x / 4 : std::min(x, 1.5), {ATTR(POINTWISE_RELU_UPPER_CLIP), 1.5}, {ATTR(POINTWISE_RELU_LOWER_CLIP_SLOPE), 0.25});
  ACTIVATION(RELU, std::max(x, -0.5), {ATTR(POINTWISE_RELU_LOWER_CLIP), -0.5});
  ACTIVATION(RELU, x < 0.5 ? 0.5 + (x - 0.5) / 4 : x, {ATTR(POINTWISE_RELU_LOWER_CLIP), 0.5}, {ATTR(POINTWISE_RELU_LOWER_CLIP_SLOPE), 0.25});
  ACTIVATION(TANH, std::tanh(x));
  ACTIVATION(SIGMOID, 1 / (1 + std::exp(-x)));
  ACTIVATION(ELU, x > 0 ? x : std::expm1(x) / 2, {ATTR(POINTWISE_ELU_ALPHA), 0.5});
  ACTIVATION(SOFTPLUS, std::log1p(std::exp(2 * x)) / 2, {ATTR(POINTWISE_SOFTPLUS_BETA), 2});
  ACTIVATION(SWISH, x / (1 + std::exp(-2 * x)), {ATTR(POINTWISE_SWISH_BETA), 2});
  ACTIVATION(GELU, x * std::erfc(-x / M_SQRT2) / 2);
  ACTIVATION(GELU_APPROX_TANH, x * (1 + std::tanh(std::sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2);
  CHOICE(CMP_EQ, x == b), CHOICE(CMP_NEQ, x != b), CHOICE(CMP_GT, x > b), CHOICE(CMP_GE, x >= b);
  CHOICE(CMP_LT, x < b), CHOICE(CMP_LE, x <= b);
  indices(1), indices(3);
  for (Sizes kept : {Sizes{1, 8, 1, 1}, Sizes{2, 1, 3, 5}, Sizes{1, 1, 1, 1}}) {
    reduction("sum", CUDNN_REDUCE_TENSOR_ADD, kept, 0, std::plus<double>());
    reduction("greatest", CUDNN_REDUCE_TENSOR_MAX, kept, -INFINITY, [](double all, double x) { return std::max(all, x); });
    reduction("greatest magnitude", CUDNN_REDUCE_TENSOR_AMAX, kept, 0, [](double all, double x) { return std::max(all, std::fabs(x)); });
  }
  for (Type type : {F32, F16, BF16}) product(type, 3, FIRST), product(type, 1, LAST), around_a_convolution(type);
  CK(cudnnDestroy(h));
}
