// flags: -lcudnn
// cuDNN's descriptors for tensors, convolutions and graphs, and its answers to bad arguments.

#include "convolutions.h"

// Only a status's thousands stay from one version to the next: 2000 is a bad parameter, and 3000 is not supported.
#define STATUS(...) printf("%s -> %d\n", #__VA_ARGS__, CUDNN_STATUS_CATEGORY(__VA_ARGS__))

constexpr auto NCHW = CUDNN_TENSOR_NCHW, NHWC = CUDNN_TENSOR_NHWC;
constexpr auto CORRELATION = CUDNN_CROSS_CORRELATION;
constexpr auto INT64 = CUDNN_TYPE_INT64, DESCRIPTOR = CUDNN_TYPE_BACKEND_DESCRIPTOR;
static const int ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, sizes[9] = {2, 3, 4, 5, 6, 1, 1, 1, 1}, zeros[9] = {};

static void print(const char* name, const int* numbers, int count) {
  printf("  %s", name);
  for (int at = 0; at < count; at++) printf(" %d", numbers[at]);
  puts("");
}

static void print(cudnnTensorDescriptor_t d) {
  int rank, sizes[8], strides[8];
  Type type;
  size_t bytes;
  CK(cudnnGetTensorNdDescriptor(d, 8, &type, &rank, sizes, strides));
  CK(cudnnGetTensorSizeInBytes(d, &bytes));
  printf("  type %d, %zu bytes\n", type, bytes), print("sizes", sizes, rank), print("strides", strides, rank);
}

static void library() {
  int major, minor, patch;
  CK(cudnnGetProperty(MAJOR_VERSION, &major) || cudnnGetProperty(MINOR_VERSION, &minor) || cudnnGetProperty(PATCH_LEVEL, &patch));
  VAL(major), VAL(cudnnGetVersion() == size_t(major * 10000 + minor * 100 + patch));
  STATUS(cudnnGetProperty(libraryPropertyType(3), &major));
  VAL(cudnnGraphVersionCheck() | cudnnOpsVersionCheck() | cudnnCnnVersionCheck() | cudnnAdvVersionCheck());
  for (int status : {0, 1, 1001, 2000, 2002, 3007, 4003, 5003}) puts(cudnnGetErrorString(cudnnStatus_t(status)));
  char text[8];
  STATUS(cudnnSetStream(nullptr, nullptr));
  STATUS(cudnnBackendFinalize(Node(KIND(TENSOR))));
  cudnnGetLastErrorString(text, sizeof text), VAL(strlen(text));
  cudnnGetLastErrorString(text, sizeof text), VAL(strlen(text));
  cudaStream_t stream;
  CK(cudnnSetStream(h, cudaStreamPerThread) || cudnnGetStream(h, &stream) || cudnnSetStream(h, nullptr));
  VAL(stream == cudaStreamPerThread);
}

static void tensors() {
  cudnnTensorDescriptor_t d;
  CK(cudnnCreateTensorDescriptor(&d)); print(d);
  STATUS(cudnnSetTensor4dDescriptor(d, NCHW, F32, 2, 3, 4, 5)), print(d);
  STATUS(cudnnSetTensor4dDescriptor(d, NHWC, F16, 2, 3, 4, 5)), print(d);
  STATUS(cudnnSetTensor4dDescriptorEx(d, F64, 2, 3, 4, 5, -200, 40, 8, 1)), print(d);
  STATUS(cudnnSetTensorNdDescriptorEx(d, NHWC, BF16, 5, sizes)), print(d);
  int all[8];
  Type type;
  STATUS(cudnnGetTensor4dDescriptor(d, &type, all, all + 1, all + 2, all + 3, all + 4, all + 5, all + 6, all + 7)), print("all", all, 8);
  STATUS(cudnnSetTensorNdDescriptor(d, CUDNN_DATA_INT32, 2, sizes, ones)), print(d);
  STATUS(cudnnSetTensorNdDescriptor(d, F32, 3, ones, zeros));
  STATUS(cudnnSetTensorNdDescriptor(d, F32, 3, sizes, zeros));
  STATUS(cudnnSetTensorNdDescriptor(d, F32, 3, zeros, ones));
  STATUS(cudnnSetTensorNdDescriptor(d, F32, 0, sizes, ones));
  STATUS(cudnnSetTensorNdDescriptor(d, F32, 1, sizes, ones));
  STATUS(cudnnSetTensorNdDescriptor(d, F32, 9, sizes, ones));
  STATUS(cudnnSetTensor4dDescriptor(d, cudnnTensorFormat_t(3), F32, 2, 3, 4, 5));
  STATUS(cudnnSetTensor4dDescriptor(d, CUDNN_TENSOR_NCHW_VECT_C, F32, 2, 4, 4, 5));
  STATUS(cudnnSetTensor4dDescriptor(d, NCHW, Type(99), 2, 3, 4, 5));
  STATUS(cudnnSetTensor4dDescriptor(d, NCHW, F32, 2, -3, 4, 5));
  STATUS(cudnnDestroyTensorDescriptor(d)), STATUS(cudnnDestroyTensorDescriptor(nullptr));

  cudnnFilterDescriptor_t w;
  cudnnTensorFormat_t format;
  size_t bytes;
  int rank;
  CK(cudnnCreateFilterDescriptor(&w));
  STATUS(cudnnSetFilterNdDescriptor(w, F16, NHWC, 5, sizes));
  STATUS(cudnnGetFilterNdDescriptor(w, 3, &type, &format, &rank, all)), VAL(type), VAL(format), VAL(rank), print("sizes", all, 3);
  STATUS(cudnnGetFilterSizeInBytes(w, &bytes)), VAL(bytes);
  STATUS(cudnnSetFilter4dDescriptor(w, F32, NCHW, 5, 4, 3, 2));
  STATUS(cudnnGetFilter4dDescriptor(w, &type, &format, all, all + 1, all + 2, all + 3)), print("sizes", all, 4);
  STATUS(cudnnGetFilterNdDescriptor(w, 0, &type, &format, &rank, all));
  STATUS(cudnnSetFilterNdDescriptor(w, F32, NCHW, 2, sizes));
  STATUS(cudnnSetFilterNdDescriptor(w, F32, NCHW, 9, sizes));
  STATUS(cudnnSetFilter4dDescriptor(w, F32, NCHW, 5, 0, 3, 2));
  CK(cudnnDestroyFilterDescriptor(w));

  cudnnActivationDescriptor_t activation;
  cudnnActivationMode_t mode;
  cudnnNanPropagation_t nans;
  double coefficient, beta;
  CK(cudnnCreateActivationDescriptor(&activation));
  STATUS(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_ELU, CUDNN_PROPAGATE_NAN, 3));
  STATUS(cudnnSetActivationDescriptor(activation, cudnnActivationMode_t(7), CUDNN_PROPAGATE_NAN, 4));
  STATUS(cudnnGetActivationDescriptor(activation, &mode, &nans, &coefficient)), VAL(mode), VAL(nans), VAL(coefficient);
  STATUS(cudnnGetActivationDescriptorSwishBeta(activation, &beta)), VAL(beta);
  CK(cudnnDestroyActivationDescriptor(activation));
}

static void convolution_descriptors() {
  cudnnConvolutionDescriptor_t d;
  cudnnConvolutionMode_t mode;
  cudnnMathType_t math;
  cudnnReorderType_t reorder;
  Type type;
  int groups, count, all[9];
  CK(cudnnCreateConvolutionDescriptor(&d));
  CK(cudnnGetConvolutionGroupCount(d, &groups) || cudnnGetConvolutionMathType(d, &math) || cudnnGetConvolutionReorderType(d, &reorder));
  VAL(groups), VAL(math), VAL(reorder);
  CK(cudnnSetConvolutionGroupCount(d, 3) || cudnnSetConvolutionMathType(d, CUDNN_FMA_MATH));
  STATUS(cudnnSetConvolution2dDescriptor(d, 1, 2, 3, 4, 5, 6, CORRELATION, F16));
  STATUS(cudnnGetConvolution2dDescriptor(d, all, all + 1, all + 2, all + 3, all + 4, all + 5, &mode, &type)), print("all", all, 6);
  CK(cudnnGetConvolutionGroupCount(d, &groups) || cudnnGetConvolutionMathType(d, &math));
  VAL(mode), VAL(type), VAL(groups), VAL(math);
  STATUS(cudnnSetConvolutionNdDescriptor(d, 3, zeros, sizes, ones, CUDNN_CONVOLUTION, F64));
  STATUS(cudnnGetConvolutionNdDescriptor(d, 3, &count, all, all + 3, all + 6, &mode, &type)), print("all", all, 3 * count);
  STATUS(cudnnGetConvolutionNdDescriptor(d, 7, &count, all, all, all, &mode, &type));
  STATUS(cudnnSetConvolution2dDescriptor(d, -1, 0, 1, 1, 1, 1, CORRELATION, F32));
  STATUS(cudnnSetConvolution2dDescriptor(d, 0, 0, 0, 1, 1, 1, CORRELATION, F32));
  STATUS(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 1, 1, 0, CORRELATION, F32));
  STATUS(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 1, 1, 1, cudnnConvolutionMode_t(2), F32));
  STATUS(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 1, 1, 1, CORRELATION, Type(99)));
  STATUS(cudnnSetConvolutionNdDescriptor(d, -1, zeros, ones, ones, CORRELATION, F32));
  STATUS(cudnnSetConvolutionNdDescriptor(d, 7, zeros, ones, ones, CORRELATION, F32));
  STATUS(cudnnSetConvolutionGroupCount(d, 0));
  STATUS(cudnnSetConvolutionMathType(d, cudnnMathType_t(4)));
  CK(cudnnDestroyConvolutionDescriptor(d));
}

template <class Report>
static void print(const Report* reports, int count) {
  printf("  %d reports, the first %s\n", count, !reports[0].status && reports[0].time >= 0 ? "timed" : "FAIL");
}

static void legacy_calls() {
  Convolution c;
  c.stride = 2, c.groups = 2;
  Legacy it(c);
  Tensor x(F32, c.x()), w(F32, c.w()), y(F32, c.y()), half(F16, c.y()), larger(F32, {2, 8, 5, 5}), other(F32, {2, 6, 7, 9});
  Factor one(F32, 1);
  int all[4], count;
  size_t bytes;
  STATUS(cudnnGetConvolution2dForwardOutputDim(it.d, x.d, it.w, all, all + 1, all + 2, all + 3)), print("sizes", all, 4);
  STATUS(cudnnGetConvolutionNdForwardOutputDim(it.d, x.d, it.w, 4, all)), print("sizes", all, 4);
  STATUS(cudnnGetConvolutionNdForwardOutputDim(it.d, x.d, it.w, 3, all));
  STATUS(cudnnGetConvolutionNdForwardOutputDim(it.d, other.d, it.w, 4, all));
  auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  STATUS(cudnnGetConvolutionForwardWorkspaceSize(h, x.d, it.w, it.d, y.d, CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &bytes));
  STATUS(cudnnGetConvolutionForwardWorkspaceSize(h, x.d, it.w, it.d, larger.d, algorithm, &bytes));
  STATUS(cudnnGetConvolutionForwardWorkspaceSize(h, x.d, it.w, it.d, y.d, algorithm, nullptr));
  Dev<char> workspace(1 << 20);
  auto forward = [&](cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x, void* x_data, cudnnTensorDescriptor_t result) {
    return cudnnConvolutionForward(handle, alpha, x, x_data, it.w, w.p, it.d, algorithm, workspace.p, workspace.n, one, result, y.p);
  };
  STATUS(forward(h, one, x.d, x.p, y.d));
  STATUS(forward(nullptr, one, x.d, x.p, y.d));
  STATUS(forward(h, nullptr, x.d, x.p, y.d));
  STATUS(forward(h, one, nullptr, x.p, y.d));
  STATUS(forward(h, one, x.d, nullptr, y.d));
  STATUS(forward(h, one, other.d, other.p, y.d));
  STATUS(forward(h, one, x.d, x.p, larger.d));
  STATUS(forward(h, one, x.d, x.p, half.d));
  STATUS(cudnnConvolutionBackwardBias(h, one, y.d, y.p, one, other.d, other.p));

  cudnnConvolutionFwdAlgoPerf_t forwards[2];
  cudnnConvolutionBwdDataAlgoPerf_t data[2];
  cudnnConvolutionBwdFilterAlgoPerf_t filters[2];
  STATUS(cudnnGetConvolutionForwardAlgorithmMaxCount(h, &count)), VAL(count >= CUDNN_CONVOLUTION_FWD_ALGO_COUNT);
  STATUS(cudnnGetConvolutionBackwardDataAlgorithmMaxCount(h, &count)), VAL(count >= CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT);
  STATUS(cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(h, &count)), VAL(count >= CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT);
  STATUS(cudnnGetConvolutionForwardAlgorithm_v7(h, x.d, it.w, it.d, y.d, 0, &count, forwards));
  STATUS(cudnnFindConvolutionForwardAlgorithm(h, x.d, it.w, it.d, y.d, 2, &count, forwards)), print(forwards, count);
  STATUS(cudnnFindConvolutionBackwardDataAlgorithmEx(h, it.w, w.p, y.d, y.p, it.d, x.d, x.p, 1, &count, data, workspace.p, workspace.n));
  print(data, count);
  STATUS(cudnnFindConvolutionBackwardFilterAlgorithm(h, x.d, y.d, it.d, it.w, 2, &count, filters)), print(filters, count);
}

static void attributes() {
  void* made;
  int64_t numbers[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, count = -1;
  bool truth = true;
  STATUS(cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t(999), &made));
  STATUS(cudnnBackendFinalize(nullptr));
  for (auto kind : {KIND(TENSOR), KIND(CONVOLUTION), KIND(OPERATION_CONVOLUTION_FORWARD),
                    KIND(OPERATIONGRAPH), KIND(ENGINEHEUR), KIND(ENGINE)})
    printf("empty %d: ", kind), STATUS(cudnnBackendFinalize(Node(kind)));
  Node d = unfinished_tensor(F16, {2, 3, 4}, {12, 4, 1}, 7);
  STATUS(cudnnBackendGetAttribute(d, ATTR(TENSOR_UNIQUE_ID), INT64, 1, &count, numbers));
  STATUS(cudnnBackendSetAttribute(d, ATTR(TENSOR_UNIQUE_ID), CUDNN_TYPE_FLOAT, 1, numbers));
  STATUS(cudnnBackendSetAttribute(d, ATTR(TENSOR_UNIQUE_ID), INT64, 2, numbers));
  STATUS(cudnnBackendSetAttribute(d, ATTR(TENSOR_UNIQUE_ID), INT64, 1, nullptr));
  STATUS(cudnnBackendSetAttribute(d, ATTR(TENSOR_DIMENSIONS), INT64, -1, numbers));
  STATUS(cudnnBackendSetAttribute(d, ATTR(CONVOLUTION_SPATIAL_DIMS), INT64, 1, numbers));
  made = d;
  STATUS(cudnnBackendSetAttribute(Node(KIND(OPERATION_POINTWISE)), ATTR(OPERATION_POINTWISE_XDESC), DESCRIPTOR, 1, &made));
  STATUS(cudnnBackendFinalize(d));
  STATUS(cudnnBackendSetAttribute(d, ATTR(TENSOR_UNIQUE_ID), INT64, 1, numbers));
  STATUS(cudnnBackendGetAttribute(d, ATTR(TENSOR_UNIQUE_ID), CUDNN_TYPE_FLOAT, 1, &count, numbers));
  STATUS(cudnnBackendGetAttribute(d, ATTR(TENSOR_STRIDES), INT64, 8, &count, numbers)), VAL(count), VAL(numbers[0]), VAL(numbers[3]);
  STATUS(cudnnBackendGetAttribute(d, ATTR(TENSOR_IS_VIRTUAL), CUDNN_TYPE_BOOLEAN, 1, &count, &truth)), VAL(count), VAL(truth);
  VAL(d.number(ATTR(TENSOR_UNIQUE_ID))), VAL(d.number(ATTR(TENSOR_VECTOR_COUNT)));
  STATUS(cudnnBackendFinalize(unfinished_tensor(F32, {2, 3, 4}, {4, 1}, 7)));
}

static void graphs() {
  Convolution c;
  Tensor x(F32, c.x()), w(F32, c.w()), y(F32, c.y()), larger(F32, {2, 8, 9, 9});
  Graph graph, wrong;
  STATUS(cudnnBackendFinalize(c.operation(FORWARD, wrong.tensor(x), wrong.tensor(w), wrong.tensor(larger))));
  graph.operations = {c.operation(FORWARD, graph.tensor(x), graph.tensor(w), graph.tensor(y)).done()};
  Node whole = graph.unfinished().done(), plan = graph.plan().at(0);
  VAL(whole.number(ATTR(OPERATIONGRAPH_ENGINE_GLOBAL_COUNT)) > 0);
  auto engine = [&](int64_t index) { return Node(KIND(ENGINE)).node(ATTR(ENGINE_OPERATION_GRAPH), whole).longs(ATTR(ENGINE_GLOBAL_INDEX), {index}); };
  STATUS(cudnnBackendFinalize(engine(9999)));

  // As XLA does, it makes the plan again from the engine's index and knobs.
  Node configuration = plan.nodes(ATTR(EXECUTION_PLAN_ENGINE_CONFIG), KIND(ENGINECFG)).at(0), again(KIND(ENGINECFG));
  std::vector<Node> knobs = configuration.nodes(ATTR(ENGINECFG_KNOB_CHOICES), KIND(KNOB_CHOICE));
  int64_t index = configuration.nodes(ATTR(ENGINECFG_ENGINE), KIND(ENGINE)).at(0).number(ATTR(ENGINE_GLOBAL_INDEX));
  again.node(ATTR(ENGINECFG_ENGINE), engine(index).done());
  if (!knobs.empty()) again.list(ATTR(ENGINECFG_KNOB_CHOICES), DESCRIPTOR, std::vector<void*>(knobs.begin(), knobs.end()));
  plan = Graph::empty_plan().node(ATTR(EXECUTION_PLAN_ENGINE_CONFIG), again.done()).done();
  Dev<char> workspace(plan.number(ATTR(EXECUTION_PLAN_WORKSPACE_SIZE)) + 1);
  STATUS(cudnnBackendExecute(h, plan, graph.pack(workspace.p)));
  STATUS(cudnnBackendExecute(nullptr, plan, graph.pack(workspace.p)));
  STATUS(cudnnBackendExecute(h, plan, nullptr));
  STATUS(cudnnBackendExecute(h, Graph::empty_plan(), graph.pack(workspace.p)));
  graph.ids.pop_back(), graph.pointers.pop_back();
  STATUS(cudnnBackendExecute(h, plan, graph.pack(workspace.p)));
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  library(), tensors(), convolution_descriptors(), attributes(), graphs(), legacy_calls();
  CK(cudaDeviceSynchronize());
  CK(cudnnDestroy(h));
}
