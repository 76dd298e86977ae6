// flags: -lcudnn -w -include ../libraries/reference.h -include ../libraries/layers.h
// cuDNN's layers in each type, layout and mode. The flags name the headers, so that a change rebuilds it.

void batch_norms() {
  for (Type type : {F32, F16, BF16, F64})
    for (Layout layout : {FIRST, LAST}) batch_norm({type, {3, 12, 6, 6}, layout}, CUDNN_BATCHNORM_SPATIAL);
  for (Layout layout : {FIRST, LAST, GAPS}) {
    batch_norm({F32, {5, 9, 7, 7}, layout, true}, CUDNN_BATCHNORM_SPATIAL, PLAIN_FUNCTIONS);
    batch_norm({F32, {6, 3, 4, 5}, layout}, CUDNN_BATCHNORM_PER_ACTIVATION, PLAIN_FUNCTIONS);
  }
  batch_norm({F32, {3, 4, 5, 6}, FIRST, true}, CUDNN_BATCHNORM_SPATIAL, NORMALIZATION_FUNCTIONS);
  for (Layout layout : {FIRST, LAST}) {
    batch_norm({F32, {2, 5, 3, 4, 6}, layout}, CUDNN_BATCHNORM_SPATIAL_PERSISTENT);
    batch_norm({F32, {7, 40, 20, 22}, layout}, CUDNN_BATCHNORM_SPATIAL, 0, 1000);
    batch_norm({F32, {2, 3, 150, 111}, layout}, CUDNN_BATCHNORM_SPATIAL);
  }
  batch_norm({F32, {33, 70, 1, 1}}, CUDNN_BATCHNORM_PER_ACTIVATION);
  batch_norm({F32, {1, 1, 9, 1}}, CUDNN_BATCHNORM_SPATIAL);
  for (int fused : {0, 1, 2}) batch_norm({F16, {4, 32, 5, 5}, LAST}, CUDNN_BATCHNORM_SPATIAL_PERSISTENT, fused);
}

void arithmetics() {
  for (Type type : {F32, F16, BF16, F64}) arithmetic({type, {2, 6, 4, 8}, FIRST, true}, {1, 6, 1, 1});
  arithmetic({F32, {3, 5, 7, 9}, GAPS}, {3, 5, 7, 9});
  arithmetic({F32, {2, 3, 4, 5, 6}, LAST}, {1, 3, 4, 5, 6});
  arithmetic({F32, {2, 3, 200, 300}}, {1, 1, 1, 1});
  for (int op = 0; op < 6; op++) operate({F32, {2, 6, 4, 8}, FIRST, op % 2 == 0}, op < 4 ? Sizes{2, 1, 4, 1} : Sizes{2, 6, 4, 8}, op);
  for (Type type : {F16, F64}) operate({type, {3, 5, 7, 3}, LAST}, {1, 5, 1, 1}, CUDNN_OP_TENSOR_MUL);
  for (int op = 0; op < 9; op++) reduce({F32, {3, 5, 4, 9}, FIRST, op % 2 == 1}, {1, 5, 1, 1}, op);
  for (Sizes kept : {Sizes{1, 1, 1, 1}, {4, 30, 1, 1}, {1, 1, 1, 40}, {4, 1, 21, 1}})
    for (int op : {0, 2}) reduce({F32, {4, 30, 21, 40}}, kept, op);
  reduce({F32, {2, 3, 2, 3, 2, 3, 2, 3}}, {2, 1, 2, 1, 2, 1, 2, 1}, CUDNN_REDUCE_TENSOR_ADD);
  for (Type type : {F16, F64}) reduce({type, {3, 5, 4, 9}, LAST}, {1, 5, 1, 1}, CUDNN_REDUCE_TENSOR_NORM2);
}

void activations() {
  for (int mode : {0, 1, 2, 3, 4, 6})
    for (Type type : {F32, F64}) activation({type, {2, 3, 8, 10}, FIRST, type == F32}, (cudnnActivationMode_t)mode);
  for (Type type : {F16, BF16}) activation({type, {2, 3, 5, 7}, LAST}, CUDNN_ACTIVATION_RELU);
  activation({F32, {2, 3, 5, 7}, GAPS}, CUDNN_ACTIVATION_SIGMOID);
  for (int how : {0, 1, 2})
    for (int mode : {0, 1}) softmax({F32, {3, 11, 4, 5}, FIRST, how == 1}, (cudnnSoftmaxAlgorithm_t)how, (cudnnSoftmaxMode_t)mode);
  for (Type type : {F16, BF16, F64}) softmax({type, {2, 40, 3, 1}, LAST}, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL);
  softmax({F64, {2, 5000, 1, 1}}, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_INSTANCE);
}

void windows() {
  for (int mode : {0, 1, 2, 3}) {
    pooling({F32, {2, 3, 9, 11}, FIRST, true}, (cudnnPoolingMode_t)mode, {3, 3}, {1, 1}, {2, 2});
    pooling({F32, {2, 10, 7, 8}, LAST}, (cudnnPoolingMode_t)mode, {2, 3}, {0, 1}, {3, 1});
    pooling({F32, {1, 2, 5, 6, 7}}, (cudnnPoolingMode_t)mode, {2, 3, 2}, {1, 1, 0}, {2, 1, 2});
  }
  for (Type type : {F16, BF16, F64}) pooling({type, {2, 8, 8, 8}}, CUDNN_POOLING_MAX, {2, 2}, {0, 0}, {2, 2});
  pooling({F32, {2, 40, 7, 7}, GAPS}, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, {7, 7}, {0, 0}, {1, 1});
  for (int window : {1, 4, 5, 16}) response_norm({F32, {2, 9, 3, 4}, FIRST, window == 5}, window);
  for (Type type : {F16, F64}) response_norm({type, {2, 9, 3, 4}}, 5);
  response_norm({F32, {2, 9, 3, 4, 2}}, 3);
}

void others() {
  for (float chance : {0.0f, 0.1f, 0.5f, 1.0f}) dropout({F32, {4, 10, 20, 30}}, chance);
  for (Type type : {F16, F64}) dropout({type, {3, 7, 11, 1}}, 0.5);
  for (Type type : {F32, F16, F64}) transformer({type, {2, 3, 6, 5}, FIRST, type == F32}, 4, 7);
  transformer({F32, {3, 10, 9, 12}, LAST}, 20, 33);
  for (bool is_v8 : {false, true}) {
    ctc(6, {12, 7, 12, 3}, {5, 2, 1, 1}, true, is_v8);
    ctc(4, {3, 8}, {6, 2}, true, is_v8);
    ctc(6, {10, 10}, {3, 4}, false, is_v8);
    ctc(9, {220, 220}, {150, 70}, true, is_v8);
    ctc(700, {5, 5}, {2, 3}, true, is_v8);
  }
}

// What becomes of a NaN, an infinity and the extremes, under each rule.
void special_values() {
  auto print = [](const char* name, int variant, int rule, Tensor& y) {
    printf("%s %d, rule %d:", name, variant, rule);
    for (double value : y.get()) value != value ? printf(" nan") : printf(" %.3g", std::fabs(value) < 1e-30 ? 0 : value);
    puts("");
  };
  for (Type type : {F32, F64})
    for (auto rule : {CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN}) {
      Numbers given{1, NAN, -INFINITY, -2, INFINITY, 900, -900, 1e-9};
      Tensor x(type, {1, 1, 4, 2}, FIRST, [&, at = 0]() mutable { return given[at++]; }), y(type, x.sizes), rows(type, {1, 1, 4, 1});
      Factor one(type, 1), zero(type, 0);
      cudnnActivationDescriptor_t gate;
      cudnnPoolingDescriptor_t pool;
      cudnnReduceTensorDescriptor_t summary;
      CK(cudnnCreateActivationDescriptor(&gate) || cudnnCreatePoolingDescriptor(&pool) || cudnnCreateReduceTensorDescriptor(&summary));
      for (int mode = 0; mode < 5; mode++) {
        CK(cudnnSetActivationDescriptor(gate, (cudnnActivationMode_t)mode, rule, 6));
        CK(cudnnActivationForward(h, gate, one, x.d, x.p, zero, y.d, y.p));
        print("activation", mode, rule, y);
      }
      CK(cudnnSetPooling2dDescriptor(pool, CUDNN_POOLING_MAX, rule, 1, 2, 0, 0, 1, 2));
      CK(cudnnPoolingForward(h, pool, one, x.d, x.p, zero, rows.d, rows.p));
      print("pooling", 0, rule, rows);
      for (auto op : {CUDNN_REDUCE_TENSOR_MIN, CUDNN_REDUCE_TENSOR_MAX}) {
        CK(cudnnSetReduceTensorDescriptor(summary, op, type, rule, CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES));
        CK(cudnnReduceTensor(h, summary, nullptr, 0, Dev<char>(4096), 4096, one, x.d, x.p, zero, rows.d, rows.p));
        print("reduction", op, rule, rows);
      }
      CK(cudnnDestroyActivationDescriptor(gate) || cudnnDestroyPoolingDescriptor(pool) || cudnnDestroyReduceTensorDescriptor(summary));
    }
}

void captured() {
  captures = true;
  Shape shape{F32, {3, 5, 6, 7}};
  batch_norm(shape, CUDNN_BATCHNORM_SPATIAL), batch_norm(shape, CUDNN_BATCHNORM_SPATIAL, PLAIN_FUNCTIONS);
  reduce(shape, {1, 5, 1, 1}, CUDNN_REDUCE_TENSOR_ADD), softmax(shape, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL);
  dropout(shape, 0.5), transformer(shape, 4, 4), ctc(5, {9, 9}, {3, 4}, true, true);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  batch_norms(), arithmetics(), activations(), windows(), others(), special_values(), captured();
  CK(cudnnDestroy(h));
}
