// Graphs and calls of which the kit has no recording, mostly since NVIDIA's cuDNN refuses them. The host alone checks them.

#include "convolutions.h"

// Of the query at this batch, head and position. Each head of k serves two of q.
static double score(const Tensor& q, const Tensor& k, const Sizes& at, int key) {
  double sum = 0;
  for (int depth = 0; depth < 8; depth++) sum += q[{at[0], at[1], at[2], depth}].value * k[{at[0], at[1] / 2, key, depth}].value;
  return sum;
}

// The softmax of the scores under a causal mask.
static void attention_weights() {
  Case test("attention", F32, {2, 4, 5, 5});
  Tensor q(F16, {2, 4, 5, 8}), k(F16, {2, 2, 5, 8}), p(F32, {2, 4, 5, 5}, FIRST, not_a_number), row(F32, {2, 4, 5, 1});
  float hidden = -INFINITY;
  Graph graph;
  Node turned = unfinished_tensor(F32, {2, 2, 8, 5}, {80, 40, 1, 8}, -1).set(ATTR(TENSOR_IS_VIRTUAL), CUDNN_TYPE_BOOLEAN, true).done();
  graph.operations.push_back(
      Node(KIND(OPERATION_RESHAPE)).node(ATTR(OPERATION_RESHAPE_XDESC), graph.tensor(k)).node(ATTR(OPERATION_RESHAPE_YDESC), turned).done());
  Node scores = graph.multiply(graph.tensor(q), turned, graph.between(p));
  auto index = [&](int axis) {
    Node how = function(MODE(GEN_INDEX), CUDNN_DATA_INT32).longs(ATTR(POINTWISE_AXIS), {axis});
    return graph.pointwise(how, {scores}, graph.between(p, CUDNN_DATA_INT32));
  };
  Node later = graph.pointwise(function(MODE(CMP_GT), CUDNN_DATA_BOOLEAN), {index(3), index(2)}, graph.between(p, CUDNN_DATA_BOOLEAN));
  Node seen = graph.pointwise(function(MODE(LOGICAL_NOT), CUDNN_DATA_BOOLEAN), {later}, graph.between(p, CUDNN_DATA_BOOLEAN));
  Node masked = graph.pointwise(function(MODE(BINARY_SELECT)), {scores, graph.value(&hidden, 4), seen}, graph.between(p));
  Node most = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, masked, graph.between(row));
  Node lowered = graph.pointwise(function(MODE(SUB)), {masked, most}, graph.between(p));
  Node powers = graph.pointwise(function(MODE(EXP)), {lowered}, graph.between(p));
  Node mean = graph.reduce(CUDNN_REDUCE_TENSOR_AVG, powers, graph.between(row));
  graph.pointwise(function(MODE(DIV)), {powers, mean}, graph.tensor(p), 5);
  test.call(graph.run());
  Numbers want(p.v.size());
  for (size_t first = 0; first < want.size(); first += 5) {
    Sizes at = coordinates(first, p.sizes);
    double all = 0;
    for (int key = 0; key <= at[2]; key++) all += want[first + key] = std::exp(score(q, k, at, key));
    for (int key = 0; key < 5; key++) want[first + key] /= all;
  }
  test.expect("p", p, want);
}

static void fused_attention() {
  Case test("fused attention", F16, {2, 4, 3, 8});
  Tensor q(F16, {2, 4, 3, 8}), k(F16, {2, 2, 8, 8}), v(F16, {2, 2, 8, 16}), o(F16, {2, 4, 3, 16}, FIRST, not_a_number);
  Tensor statistics(F32, {2, 4, 3, 1}, FIRST, not_a_number);
  float scale = 0.25;
  Graph graph;
  graph.is_saved = true;
  Node it(KIND(OPERATION_SDPA_FWD));
  it.node(ATTR(OPERATION_SDPA_FWD_QDESC), graph.tensor(q)).node(ATTR(OPERATION_SDPA_FWD_KDESC), graph.tensor(k));
  it.node(ATTR(OPERATION_SDPA_FWD_VDESC), graph.tensor(v)).node(ATTR(OPERATION_SDPA_FWD_ODESC), graph.tensor(o));
  it.node(ATTR(OPERATION_SDPA_FWD_STATSDESC), graph.tensor(statistics)).node(ATTR(OPERATION_SDPA_FWD_SCALEDESC), graph.value(&scale, 4));
  graph.operations = {it.done()};
  test.call(graph.run());
  Numbers want(o.v.size()), logarithms;
  for (size_t first = 0; first < want.size(); first += 16) {
    Sizes at = coordinates(first, o.sizes);
    double all = 0;
    for (int key = 0; key < 8; key++) {
      double weight = std::exp(scale * score(q, k, at, key));
      for (int depth = 0; depth < 16; depth++) want[first + depth] += weight * v[{at[0], at[1] / 2, key, depth}].value;
      all += weight;
    }
    for (int depth = 0; depth < 16; depth++) want[first + depth] /= all;
    logarithms.push_back(std::log(all));
  }
  test.expect("o", o, want), test.expect("statistics", statistics, logarithms);
}

static void concatenation() {
  Case test("concatenation", F32, {2, 5, 4});
  Tensor a(F32, {2, 2, 4}), b(F16, {2, 3, 4}, LAST), y(F32, {2, 5, 4}, GAPS, not_a_number);
  Graph graph;
  Node first = graph.tensor(a), second = graph.tensor(b), join(KIND(OPERATION_CONCAT));
  join.list(ATTR(OPERATION_CONCAT_INPUT_DESCS), CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector<void*>{first, second});
  graph.operations = {join.longs(ATTR(OPERATION_CONCAT_AXIS), {1}).node(ATTR(OPERATION_CONCAT_OUTPUT_DESC), graph.tensor(y)).done()};
  test.call(graph.run());
  Numbers want;
  for (size_t place = 0; place < y.v.size(); place++) {
    Sizes at = coordinates(place, y.sizes);
    want.push_back((at[1] < 2 ? a[at] : b[{at[0], at[1] - 2, at[2]}]).value);
  }
  test.expect("y", y, want);
}

static void refusals() {
  Graph graph;
  graph.operations = {Node(KIND(OPERATION_NORM_FORWARD)).done()};
  verdict("no engine", graph.unfinished().done().number(ATTR(OPERATIONGRAPH_ENGINE_GLOBAL_COUNT)) == 0 && graph.plan().empty());
  bool are_refused = true;
  for (std::string text : {"", "{\"kind\":5,\"attributes\":{}}", "{\"kind\":5,\"attributes\":{\"401\":{\"integers\":[1]}}}"}) {
    std::vector<char> letters(text.begin(), text.end());
    are_refused &= !!cudnnBackendFinalize(Graph::empty_plan().list(ATTR(EXECUTION_PLAN_JSON_REPRESENTATION), CUDNN_TYPE_CHAR, letters));
  }
  verdict("foreign JSON", are_refused);
  cudnnTensorDescriptor_t stale;
  CK(cudnnCreateTensorDescriptor(&stale) || cudnnDestroyTensorDescriptor(stale));
  verdict("stale descriptor", cudnnDestroyTensorDescriptor(stale) == CUDNN_STATUS_BAD_PARAM && cudnnBackendFinalize(stale) == CUDNN_STATUS_BAD_PARAM);
  verdict("missing function", cudnnCreateFusedOpsPlan(nullptr, CUDNN_FUSED_SCALE_BIAS_ACTIVATION_WGRAD) == CUDNN_STATUS_NOT_SUPPORTED);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  attention_weights(), fused_attention(), concatenation(), refusals();
  fused("with a slope", {}, GRAPH, true, INFINITY, 0.25);
}
