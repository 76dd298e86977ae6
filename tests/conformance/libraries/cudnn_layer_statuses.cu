// flags: -lcudnn -w -Xcompiler -O0
// The descriptors of cuDNN's layers, where a recurrent network's weights lie, and the answers to bad arguments.

#include "recurrent.h"

// A status's thousands are its kind.
#define TRY(...) printf("%s -> %d\n", #__VA_ARGS__, (__VA_ARGS__) / 1000 * 1000)

const float one = 1, zero = 0;
constexpr auto PROPAGATE = CUDNN_PROPAGATE_NAN;

void print(cudnnTensorDescriptor_t d) {
  Type type;
  int rank = 0, sizes[8], strides[8];
  if (cudnnGetTensorNdDescriptor(d, 8, &type, &rank, sizes, strides) || !rank) return (void)printf(" none");
  printf(" %s", name_of(type).c_str());
  for (int axis = 0; axis < rank; axis++) printf(" %d/%d", sizes[axis], strides[axis]);
}

struct Operands {
  Tensor x{F32, {2, 4, 6, 6}}, y{F32, x.sizes}, last{F32, x.sizes, LAST}, half{F16, x.sizes}, wide{F64, x.sizes};
  Tensor channels{F32, {1, 4, 1, 1}}, other{F32, {2, 3, 6, 6}}, flat{F32, {2, 4, 36}}, halves{F16, channels.sizes};

  void arithmetic() {
    TRY(cudnnAddTensor(h, &one, other.d, other.p, &one, y.d, y.p));
    TRY(cudnnAddTensor(h, &one, half.d, half.p, &one, y.d, y.p));
    TRY(cudnnAddTensor(h, &one, x.d, nullptr, &one, y.d, y.p));
    TRY(cudnnAddTensor(h, nullptr, x.d, x.p, &one, y.d, y.p));
    TRY(cudnnTransformTensor(h, &one, channels.d, channels.p, &zero, y.d, y.p));
    TRY(cudnnTransformTensor(h, &one, half.d, half.p, &zero, y.d, y.p));
    TRY(cudnnSetTensor(h, y.d, y.p, nullptr));
    TRY(cudnnScaleTensor(h, y.d, nullptr, &one));
    cudnnOpTensorDescriptor_t op;
    CK(cudnnCreateOpTensorDescriptor(&op));
    TRY(cudnnSetOpTensorDescriptor(op, (cudnnOpTensorOp_t)6, F32, PROPAGATE));
    TRY(cudnnSetOpTensorDescriptor(op, CUDNN_OP_TENSOR_MAX, F32, PROPAGATE));
    int got[5];
    CK(cudnnGetOpTensorDescriptor(op, (cudnnOpTensorOp_t*)got, (Type*)got + 1, (cudnnNanPropagation_t*)got + 2));
    printf("operator %d %d %d\n", got[0], got[1], got[2]);
    TRY(cudnnOpTensor(h, op, &one, x.d, x.p, &one, other.d, other.p, &zero, y.d, y.p));
    TRY(cudnnOpTensor(h, op, &one, half.d, half.p, &one, halves.d, halves.p, &zero, y.d, y.p));
    CK(cudnnDestroyOpTensorDescriptor(op));

    cudnnReduceTensorDescriptor_t d;
    size_t bytes;
    Dev<char> room(1 << 16);
    CK(cudnnCreateReduceTensorDescriptor(&d));
    auto set = [&](int op, int indices, int type = 0) {
      return cudnnSetReduceTensorDescriptor(d, (cudnnReduceTensorOp_t)op, F32, PROPAGATE, (cudnnReduceTensorIndices_t)indices, (cudnnIndicesType_t)type);
    };
    TRY(set(9, 0));
    for (int op : {0, 3})
      for (int indices : {0, 1}) {
        CK(set(op, indices) || cudnnGetReductionIndicesSize(h, d, x.d, channels.d, &bytes));
        VAL(bytes);
      }
    CK(cudnnGetReduceTensorDescriptor(d, (cudnnReduceTensorOp_t*)got, (Type*)got + 1, (cudnnNanPropagation_t*)got + 2,
                                      (cudnnReduceTensorIndices_t*)got + 3, (cudnnIndicesType_t*)got + 4));
    printf("reduction %d %d %d %d %d\n", got[0], got[1], got[2], got[3], got[4]);
    TRY(cudnnReduceTensor(h, d, nullptr, 0, room, room.n, &one, x.d, x.p, &zero, channels.d, channels.p));
    CK(set(0, 0));
    TRY(cudnnReduceTensor(h, d, nullptr, 0, room, room.n, &one, x.d, x.p, &zero, other.d, other.p));
    CK(cudnnDestroyReduceTensorDescriptor(d));
  }

  void layers() {
    cudnnActivationDescriptor_t gate;
    CK(cudnnCreateActivationDescriptor(&gate) || cudnnSetActivationDescriptor(gate, CUDNN_ACTIVATION_RELU, PROPAGATE, 0));
    TRY(cudnnActivationForward(h, gate, &one, other.d, other.p, &zero, y.d, y.p));
    TRY(cudnnActivationForward(h, gate, &one, half.d, half.p, &zero, y.d, y.p));
    TRY(cudnnActivationForward(h, gate, &one, y.d, y.p, &zero, y.d, y.p));
    CK(cudnnSetActivationDescriptor(gate, CUDNN_ACTIVATION_IDENTITY, PROPAGATE, 0));
    TRY(cudnnActivationForward(h, gate, &one, x.d, x.p, &zero, y.d, y.p));
    auto softmax = [&](int how, int mode, Tensor& x) {
      return cudnnSoftmaxForward(h, (cudnnSoftmaxAlgorithm_t)how, (cudnnSoftmaxMode_t)mode, &one, x.d, x.p, &zero, y.d, y.p);
    };
    TRY(softmax(3, 0, x)), TRY(softmax(0, 2, x)), TRY(softmax(1, 1, other)), TRY(softmax(1, 1, half));

    cudnnPoolingDescriptor_t d;
    CK(cudnnCreatePoolingDescriptor(&d));
    auto set = [&](int mode, int window, int padding, int stride) {
      return cudnnSetPooling2dDescriptor(d, (cudnnPoolingMode_t)mode, PROPAGATE, window, 2, padding, 0, stride, 3);
    };
    TRY(set(4, 2, 0, 1)), TRY(set(0, 0, 0, 1)), TRY(set(0, 2, -1, 1)), TRY(set(0, 2, 0, 0)), TRY(set(2, 3, 1, 2));
    int got[8];
    CK(cudnnGetPooling2dDescriptor(d, (cudnnPoolingMode_t*)got, (cudnnNanPropagation_t*)got + 1, got + 2, got + 3, got + 4, got + 5, got + 6, got + 7));
    for (int value : got) printf("%d ", value);
    CK(cudnnGetPooling2dForwardOutputDim(d, x.d, got, got + 1, got + 2, got + 3));
    printf("pools to %d %d %d %d\n", got[0], got[1], got[2], got[3]);
    Tensor pooled(F32, {2, 4, 3, 2}), fewer(F32, {2, 4, 2, 2}), more(F32, {2, 4, 4, 3});
    for (Tensor* y : {&pooled, &fewer, &more, &other}) TRY(cudnnPoolingForward(h, d, &one, x.d, x.p, &zero, y->d, y->p));
    TRY(cudnnPoolingForward(h, d, &one, half.d, half.p, &zero, pooled.d, pooled.p));
    CK(cudnnDestroyPoolingDescriptor(d) || cudnnDestroyActivationDescriptor(gate));

    cudnnLRNDescriptor_t lrn;
    unsigned window;
    double alpha, beta, k;
    CK(cudnnCreateLRNDescriptor(&lrn) || cudnnGetLRNDescriptor(lrn, &window, &alpha, &beta, &k));
    printf("response normalisation %u %g %g %g\n", window, alpha, beta, k);
    TRY(cudnnSetLRNDescriptor(lrn, 17, 1, 1, 1)), TRY(cudnnSetLRNDescriptor(lrn, 3, 1, 0, 1)), TRY(cudnnSetLRNDescriptor(lrn, 3, 1, 1, 0));
    TRY(cudnnLRNCrossChannelForward(h, lrn, CUDNN_LRN_CROSS_CHANNEL_DIM1, &one, other.d, other.p, &zero, y.d, y.p));
    CK(cudnnDestroyLRNDescriptor(lrn));
  }

  void batch_norm() {
    Tensor derived(F32, {1, 1, 1}), deep(F32, {2, 3, 4, 5, 6});
    for (Tensor* x : {&x, &last, &half, &wide, &deep})
      for (int mode : {0, 1}) {
        CK(cudnnDeriveBNTensorDescriptor(derived.d, x->d, (cudnnBatchNormMode_t)mode));
        print(derived.d), puts("");
      }
    TRY(cudnnDeriveBNTensorDescriptor(derived.d, flat.d, CUDNN_BATCHNORM_SPATIAL));
    TRY(cudnnDeriveBNTensorDescriptor(derived.d, x.d, (cudnnBatchNormMode_t)3));
    char* p = channels.p;
    auto infer = [&](Tensor& x, Tensor& parameters, double epsilon, int mode = 1) {
      return cudnnBatchNormalizationForwardInference(h, (cudnnBatchNormMode_t)mode, &one, &zero, x.d, x.p, y.d, y.p, parameters.d, p, p, p, p, epsilon);
    };
    TRY(infer(x, channels, 0)), TRY(infer(x, channels, -1)), TRY(infer(x, channels, 1, 0)), TRY(infer(x, halves, 1));
    TRY(infer(other, channels, 1)), TRY(infer(half, channels, 1));
    auto train = [&](void* mean, void* variance, void* saved, void* scale) {
      return cudnnBatchNormalizationForwardTraining(h, CUDNN_BATCHNORM_SPATIAL, &one, &zero, x.d, x.p, y.d, y.p, channels.d, p, p, 1, mean, variance, 1, saved, scale);
    };
    TRY(train(0, 0, 0, 0)), TRY(train(other.p, 0, 0, 0)), TRY(train(0, 0, other.p, 0));
  }

  void dropout() {
    cudnnDropoutDescriptor_t d;
    size_t bytes, held;
    CK(cudnnCreateDropoutDescriptor(&d) || cudnnDropoutGetStatesSize(h, &bytes) || cudnnDropoutGetReserveSpaceSize(x.d, &held));
    Dev<char> states(bytes), reserve(held);
    TRY(cudnnSetDropoutDescriptor(d, h, 0.5, states, 1, 1));
    TRY(cudnnSetDropoutDescriptor(d, h, 1.5, states, bytes, 1));
    TRY(cudnnRestoreDropoutDescriptor(d, h, 0.5, states, 1, 1));
    TRY(cudnnSetDropoutDescriptor(d, h, 0.5, nullptr, 0, 1));
    TRY(cudnnSetDropoutDescriptor(d, h, 0.25, states, bytes, 9));
    float chance;
    void* place;
    u64 seed;
    CK(cudnnGetDropoutDescriptor(d, h, &chance, &place, &seed));
    printf("dropout %g %d %llu\n", chance, place == states.p, seed);
    TRY(cudnnDropoutForward(h, d, x.d, x.p, y.d, y.p, reserve, 1));
    TRY(cudnnDropoutForward(h, d, other.d, other.p, y.d, y.p, reserve, held));
    TRY(cudnnDropoutForward(h, d, flat.d, flat.p, y.d, y.p, reserve, held));
    CK(cudnnDestroyDropoutDescriptor(d));
  }
};

void ctc() {
  cudnnCTCLossDescriptor_t d;
  int got[4];
  auto show = [&] {
    CK(cudnnGetCTCLossDescriptor_v9(d, (Type*)got, (cudnnLossNormalizationMode_t*)got + 1, (cudnnCTCGradMode_t*)got + 2, got + 3));
    printf("ctc %d %d %d %d\n", got[0], got[1], got[2], got[3]);
  };
  CK(cudnnCreateCTCLossDescriptor(&d));
  TRY(cudnnSetCTCLossDescriptor(d, F32)), show();
  TRY(cudnnSetCTCLossDescriptorEx(d, F32, CUDNN_LOSS_NORMALIZATION_SOFTMAX, PROPAGATE)), show();
  TRY(cudnnSetCTCLossDescriptor_v8(d, F32, CUDNN_LOSS_NORMALIZATION_SOFTMAX, CUDNN_NOT_PROPAGATE_NAN, 30)), show();
  Tensor x(F32, {4, 2, 3}), gradient(F32, x.sizes), other(F32, {4, 2, 4}), costs(F32, {1, 1, 2});
  Dev<char> room(1 << 20);
  auto loss = [&](Tensor& gradient, Sizes labels, Sizes lengths, Sizes frames) {
    return cudnnCTCLoss(h, x.d, x.p, labels.data(), lengths.data(), frames.data(), costs.p, gradient.d, gradient.p,
                        CUDNN_CTC_LOSS_ALGO_DETERMINISTIC, d, room, room.n);
  };
  TRY(loss(gradient, {1, 2}, {1, 1}, {4, 4})), TRY(loss(other, {1, 2}, {1, 1}, {4, 4})), TRY(loss(gradient, {1, 2}, {1, 1}, {4, 5}));
  CK(cudnnDestroyCTCLossDescriptor(d));
}

void weights(Network n) {
  auto d = n.describe();
  size_t bytes;
  CK(cudnnGetRNNWeightSpaceSize(h, d, &bytes));
  printf("%s: %zu bytes\n", n.name().c_str(), bytes);
  Dev<char> space(bytes);
  for (int layer = 0; layer < n.layers * n.directions; layer++)
    for (int id = 0; id < 2 * n.gates() + (n.cell == CUDNN_LSTM); id++) {
      Tensor of_matrix(F32, {1, 1, 1}), of_bias(F32, {1, 1, 1});
      Linear found(d, layer, id, bytes, space, of_matrix.d, of_bias.d);
      printf("  %d %d: matrix at %ld", layer, id, found.matrix ? (char*)found.matrix - space : -1), print(of_matrix.d);
      printf(", bias at %ld", found.bias ? (char*)found.bias - space : -1), print(of_bias.d), puts("");
    }
  CK(cudnnDestroyRNNDescriptor(d));
}

void networks() {
  weights({.cell = CUDNN_LSTM, .layers = 2, .directions = 2, .projected = 3});
  weights({.cell = CUDNN_LSTM, .type = F16, .hidden = 7, .biases = CUDNN_RNN_NO_BIAS});
  weights({.cell = CUDNN_GRU, .type = F64, .layers = 2, .biases = CUDNN_RNN_SINGLE_INP_BIAS});
  weights({.cell = CUDNN_RNN_TANH, .layers = 2, .directions = 2, .biases = CUDNN_RNN_SINGLE_REC_BIAS});
  weights({.cell = CUDNN_RNN_RELU, .layers = 2, .directions = 2, .inputs = 6, .skips = true});

  Network n{.cell = CUDNN_LSTM};
  auto d = n.describe();
  auto set = [&](int cell, Type type, Type precision, int inputs, int hidden, int projected, int layers, int skips = 0) {
    return cudnnSetRNNDescriptor_v8(d, CUDNN_RNN_ALGO_STANDARD, (cudnnRNNMode_t)cell, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL,
                                    (cudnnRNNInputMode_t)skips, type, precision, CUDNN_DEFAULT_MATH, inputs, hidden, projected, layers, nullptr, 1);
  };
  TRY(set(4, F32, F32, 5, 6, 6, 1)), TRY(set(2, F32, F16, 5, 6, 6, 1)), TRY(set(2, F16, F16, 5, 6, 6, 1));
  TRY(set(2, CUDNN_DATA_INT8, F32, 5, 6, 6, 1)), TRY(set(2, F32, F32, 0, 6, 6, 1)), TRY(set(2, F32, F32, 5, 6, 7, 1));
  TRY(set(2, F32, F32, 5, 6, 0, 1)), TRY(set(3, F32, F32, 5, 6, 3, 1)), TRY(set(2, F32, F32, 5, 6, 6, 0));
  TRY(set(2, F32, F32, 5, 6, 6, 1, 1)), TRY(set(2, F32, F32, 5, 6, 6, 1));
  TRY(cudnnRNNSetClip_v9(d, CUDNN_RNN_CLIP_MINMAX, 1, -1)), TRY(cudnnRNNSetClip_v9(d, CUDNN_RNN_CLIP_MINMAX, -1, 2));
  int got[5];
  double least, most;
  CK(cudnnRNNGetClip_v9(d, (cudnnRNNClipMode_t*)got, &least, &most));
  CK(cudnnGetRNNDescriptor_v8(d, 0, (cudnnRNNMode_t*)got + 1, 0, 0, 0, 0, 0, 0, got + 2, got + 3, 0, 0, 0, (uint32_t*)got + 4));
  printf("network %d %g %g %d %d %d %d\n", got[0], least, most, got[1], got[2], got[3], got[4]);

  auto of_x = n.data(5), of_y = n.data(6), spare = n.data(1);
  auto lay_out = [&](int layout, int steps, Sizes lengths) {
    return cudnnSetRNNDataDescriptor(spare, F32, (cudnnRNNDataLayout_t)layout, steps, lengths.size(), 6, lengths.data(), nullptr);
  };
  TRY(lay_out(3, 3, {3, 3})), TRY(lay_out(0, 3, {3, 4})), TRY(lay_out(0, 3, {3, -1})), TRY(lay_out(1, 3, {2, 3}));
  TRY(lay_out(1, 3, {3, 0})), TRY(lay_out(1, 4, {3, 2})), TRY(lay_out(0, 3, {0, 0})), TRY(lay_out(0, 3, {3, 2}));
  int lengths[3] = {9, 9, 9};
  float fill = 9;
  CK(cudnnGetRNNDataDescriptor(spare, (Type*)got, (cudnnRNNDataLayout_t*)got + 1, got + 2, got + 3, got + 4, 3, lengths, &fill));
  printf("data %d %d %d %d %d, %d %d %d, %g\n", got[0], got[1], got[2], got[3], got[4], lengths[0], lengths[1], lengths[2], fill);

  size_t bytes, work, held;
  CK(cudnnGetRNNWeightSpaceSize(h, d, &bytes) || cudnnGetRNNTempSpaceSizes(h, d, CUDNN_FWD_MODE_TRAINING, of_x, &work, &held));
  Dev<char> w(bytes), x(1024), y(1024), room(work), reserve(held);
  Tensor state(F32, {1, 2, 6}), wrong(F32, {1, 3, 6});
  void *matrix, *bias;
  auto find = [&](int layer, int id, size_t bytes) { return cudnnGetRNNWeightParams(h, d, layer, bytes, w, id, wrong.d, &matrix, nullptr, &bias); };
  TRY(find(1, 0, bytes)), TRY(find(0, 9, bytes)), TRY(find(0, 0, bytes - 4));
  auto forward = [&](cudnnRNNDataDescriptor_t of_y, Tensor& state, size_t bytes, size_t work, size_t held) {
    return cudnnRNNForward(h, d, CUDNN_FWD_MODE_TRAINING, nullptr, of_x, x, of_y, y, state.d, state.p, 0, state.d, 0, 0, bytes, w, work, room, held, reserve);
  };
  TRY(forward(of_x, state, bytes, work, held)), TRY(forward(spare, state, bytes, work, held)), TRY(forward(of_y, wrong, bytes, work, held));
  TRY(forward(of_y, state, 4, work, held)), TRY(forward(of_y, state, bytes, 4, held)), TRY(forward(of_y, state, bytes, work, 4));
  TRY(forward(of_y, state, bytes, work, held));
  CK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  Operands operands;
  operands.arithmetic(), operands.layers(), operands.batch_norm(), operands.dropout();
  ctc(), networks();
  CK(cudnnDestroy(h));
}
