// cuDNN's graph API, in few words.

#pragma once

#include <memory>

#include "reference.h"

#define ATTR(name) CUDNN_ATTR_##name
#define KIND(name) CUDNN_BACKEND_##name##_DESCRIPTOR
#define MODE(name) CUDNN_POINTWISE_##name

using Attribute = cudnnBackendAttributeName_t;
using Longs = std::vector<int64_t>;

struct Node {
  std::shared_ptr<void> owner;
  // Of a pointwise descriptor, which NVIDIA's library does not let us read.
  bool is_gradient = false;

  explicit Node(cudnnBackendDescriptorType_t kind) {
    void* made;
    CK(cudnnBackendCreateDescriptor(kind, &made));
    owner.reset(made, cudnnBackendDestroyDescriptor);
  }

  operator void*() const { return owner.get(); }

  template <class T>
  Node& list(Attribute name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
    CK(cudnnBackendSetAttribute(*this, name, type, values.size(), values.data()));
    return *this;
  }

  template <class T>
  Node& set(Attribute name, cudnnBackendAttributeType_t type, T value) {
    CK(cudnnBackendSetAttribute(*this, name, type, 1, &value));
    return *this;
  }

  Node& longs(Attribute name, const Longs& values) { return list(name, CUDNN_TYPE_INT64, values); }

  Node& type(Attribute name, Type value) { return set(name, CUDNN_TYPE_DATA_TYPE, value); }

  Node& node(Attribute name, void* value) { return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, value); }

  Node& real(Attribute name, double value, Type precision = F64) {
    return precision == F64 ? set(name, CUDNN_TYPE_DOUBLE, value) : set(name, CUDNN_TYPE_FLOAT, (float)value);
  }

  Node& done() {
    CK(cudnnBackendFinalize(*this));
    return *this;
  }

  int64_t number(Attribute name) const {
    int64_t value = -1;
    CK(cudnnBackendGetAttribute(*this, name, CUDNN_TYPE_INT64, 1, nullptr, &value));
    return value;
  }

  std::vector<Node> nodes(Attribute name, cudnnBackendDescriptorType_t kind) const {
    int64_t count = 0;
    CK(cudnnBackendGetAttribute(*this, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr));
    std::vector<Node> all;
    while ((int64_t)all.size() < count) all.emplace_back(kind);
    std::vector<void*> places(all.begin(), all.end());
    if (count) CK(cudnnBackendGetAttribute(*this, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count, places.data()));
    all.erase(all.begin() + count, all.end());
    return all;
  }
};

inline Longs widened(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }

inline Node unfinished_tensor(Type type, const Sizes& sizes, const Sizes& strides, int64_t id) {
  return Node(KIND(TENSOR))
      .type(ATTR(TENSOR_DATA_TYPE), type)
      .longs(ATTR(TENSOR_DIMENSIONS), widened(sizes))
      .longs(ATTR(TENSOR_STRIDES), widened(strides))
      .longs(ATTR(TENSOR_UNIQUE_ID), {id})
      .longs(ATTR(TENSOR_BYTE_ALIGNMENT), {16});
}

inline Node function(cudnnPointwiseMode_t mode, Type computed = F32) {
  Node it(KIND(POINTWISE));
  it.is_gradient = mode / 100 == MODE(RELU_BWD) / 100;
  return it.set(ATTR(POINTWISE_MODE), CUDNN_TYPE_POINTWISE_MODE, mode).type(ATTR(POINTWISE_MATH_PREC), computed);
}

struct Graph {
  std::vector<Node> operations;
  Longs ids;
  std::vector<void*> pointers;
  int64_t tensors = 0;
  // Whether the plan is run as a copy that is made from its JSON, and whether through a captured CUDA graph.
  bool is_saved = false, is_captured = false;

  Node tensor(const Tensor& it) {
    ids.push_back(++tensors), pointers.push_back(it.p);
    int64_t address = (int64_t)it.p, alignment = std::min<int64_t>(address & -address, 16);
    return unfinished_tensor(it.type, it.sizes, it.strides, tensors).longs(ATTR(TENSOR_BYTE_ALIGNMENT), {alignment}).done();
  }

  Node between(const Tensor& like, Type type = F32) {
    return unfinished_tensor(type, like.sizes, like.strides, ++tensors)
        .set(ATTR(TENSOR_IS_VIRTUAL), CUDNN_TYPE_BOOLEAN, true)
        .done();
  }

  Node value(float* number, size_t rank) {
    ids.push_back(++tensors), pointers.push_back(number);
    return unfinished_tensor(F32, Sizes(rank, 1), Sizes(rank, 1), tensors)
        .set(ATTR(TENSOR_IS_BY_VALUE), CUDNN_TYPE_BOOLEAN, true)
        .done();
  }

  // A gradient takes x and dy.
  Node pointwise(Node function, std::vector<Node> inputs, Node result, float second_factor = 1) {
    Attribute names[] = {ATTR(OPERATION_POINTWISE_XDESC),
                         function.is_gradient ? ATTR(OPERATION_POINTWISE_DYDESC) : ATTR(OPERATION_POINTWISE_BDESC),
                         ATTR(OPERATION_POINTWISE_TDESC)};
    Node it(KIND(OPERATION_POINTWISE));
    for (size_t at = 0; at < inputs.size(); at++) it.node(names[at], inputs[at]);
    it.node(function.is_gradient ? ATTR(OPERATION_POINTWISE_DXDESC) : ATTR(OPERATION_POINTWISE_YDESC), result);
    if (second_factor != 1) it.real(ATTR(OPERATION_POINTWISE_ALPHA2), second_factor, F32);
    operations.push_back(it.node(ATTR(OPERATION_POINTWISE_PW_DESCRIPTOR), function.done()).done());
    return result;
  }

  Node multiply(Node a, Node b, Node result) {
    operations.push_back(Node(KIND(OPERATION_MATMUL))
                             .node(ATTR(OPERATION_MATMUL_DESC), Node(KIND(MATMUL)).type(ATTR(MATMUL_COMP_TYPE), F32).done())
                             .node(ATTR(OPERATION_MATMUL_ADESC), a)
                             .node(ATTR(OPERATION_MATMUL_BDESC), b)
                             .node(ATTR(OPERATION_MATMUL_CDESC), result)
                             .done());
    return result;
  }

  Node reduce(cudnnReduceTensorOp_t how, Node x, Node result) {
    Node reduction(KIND(REDUCTION));
    reduction.set(ATTR(REDUCTION_OPERATOR), CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how).type(ATTR(REDUCTION_COMP_TYPE), F32);
    operations.push_back(Node(KIND(OPERATION_REDUCTION))
                             .node(ATTR(OPERATION_REDUCTION_DESC), reduction.done())
                             .node(ATTR(OPERATION_REDUCTION_XDESC), x)
                             .node(ATTR(OPERATION_REDUCTION_YDESC), result)
                             .done());
    return result;
  }

  Node unfinished() const {
    return Node(KIND(OPERATIONGRAPH))
        .list(ATTR(OPERATIONGRAPH_OPS), CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector<void*>(operations.begin(), operations.end()))
        .set(ATTR(OPERATIONGRAPH_HANDLE), CUDNN_TYPE_HANDLE, h);
  }

  // Whether its notes allow no error beyond that of the order of sums, or of factors of ten bits.
  static bool is_accurate(const Node& configuration) {
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count;
    CK(cudnnBackendGetAttribute(configuration.nodes(ATTR(ENGINECFG_ENGINE), KIND(ENGINE)).at(0), ATTR(ENGINE_NUMERICAL_NOTE),
                                CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &count, notes));
    return std::all_of(notes, notes + count, [](auto note) {
      return note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE || note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
             note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
    });
  }

  static Node empty_plan() { return Node(KIND(EXECUTION_PLAN)).set(ATTR(EXECUTION_PLAN_HANDLE), CUDNN_TYPE_HANDLE, h); }

  // The first that the heuristics lead to, if there is one.
  std::vector<Node> plan() const {
    Node graph = unfinished();
    if (cudnnBackendFinalize(graph)) return {};
    for (auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      Node heuristics(KIND(ENGINEHEUR));
      heuristics.node(ATTR(ENGINEHEUR_OPERATION_GRAPH), graph).set(ATTR(ENGINEHEUR_MODE), CUDNN_TYPE_HEUR_MODE, mode);
      if (cudnnBackendFinalize(heuristics)) continue;
      for (Node& configuration : heuristics.nodes(ATTR(ENGINEHEUR_RESULTS), KIND(ENGINECFG))) {
        Node plan = empty_plan().node(ATTR(EXECUTION_PLAN_ENGINE_CONFIG), configuration);
        if (is_accurate(configuration) && !cudnnBackendFinalize(plan)) return {is_saved ? copy_by_json(plan) : plan};
      }
    }
    return {};
  }

  static Node copy_by_json(const Node& plan) {
    Attribute json = ATTR(EXECUTION_PLAN_JSON_REPRESENTATION);
    int64_t length;
    CK(cudnnBackendGetAttribute(plan, json, CUDNN_TYPE_CHAR, 0, &length, nullptr));
    std::vector<char> text(length);
    CK(cudnnBackendGetAttribute(plan, json, CUDNN_TYPE_CHAR, length, &length, text.data()));
    return empty_plan().list(json, CUDNN_TYPE_CHAR, text).done();
  }

  Node pack(void* workspace) const {
    return Node(KIND(VARIANT_PACK))
        .longs(ATTR(VARIANT_PACK_UNIQUE_IDS), ids)
        .list(ATTR(VARIANT_PACK_DATA_POINTERS), CUDNN_TYPE_VOID_PTR, pointers)
        .set(ATTR(VARIANT_PACK_WORKSPACE), CUDNN_TYPE_VOID_PTR, workspace)
        .done();
  }

  cudnnStatus_t run() const {
    std::vector<Node> found = plan();
    if (found.empty()) return CUDNN_STATUS_NOT_SUPPORTED;
    Dev<char> workspace(std::vector<char>(found[0].number(ATTR(EXECUTION_PLAN_WORKSPACE_SIZE)) + 1, -1));
    auto execute = [&] { return cudnnBackendExecute(h, found[0], pack(workspace.p)); };
    cudnnStatus_t status = is_captured ? captured(execute) : execute();
    CK(cudaDeviceSynchronize());
    return status;
  }

  // Captures a call on a stream of its own, and launches that.
  static cudnnStatus_t captured(std::function<cudnnStatus_t()> call) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    size_t nodes = 0;
    CK(cudaStreamCreate(&stream));
    CK(cudnnSetStream(h, stream));
    CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cudnnStatus_t status = call();
    CK(cudaStreamEndCapture(stream, &graph));
    CK(cudaGraphGetNodes(graph, nullptr, &nodes));
    if (!nodes) puts("FAIL: nothing was captured");
    CK(cudaGraphInstantiate(&runnable, graph));
    CK(cudaGraphLaunch(runnable, stream));
    CK(cudaStreamSynchronize(stream));
    CK(cudnnSetStream(h, nullptr));
    cudaGraphExecDestroy(runnable), cudaGraphDestroy(graph), cudaStreamDestroy(stream);
    return status;
  }
};
