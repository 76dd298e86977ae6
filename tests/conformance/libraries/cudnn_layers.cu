// flags: -lcudnn -w -Xcompiler -O0
// One case of each of cuDNN's layers. `long/cudnn_layers` and `long/cudnn_recurrent` have the types and layouts.

#include "layers.h"
#include "recurrent.h"

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  Shape usual{F32, {3, 5, 6, 7}}, blended{F32, {2, 8, 5, 4}, LAST, true};
  batch_norm(usual, CUDNN_BATCHNORM_SPATIAL, 0, 1000);
  batch_norm({F16, {4, 8, 5, 5}, LAST}, CUDNN_BATCHNORM_SPATIAL_PERSISTENT, 2);
  arithmetic(blended, {1, 8, 1, 1});
  operate(usual, {1, 5, 1, 1}, CUDNN_OP_TENSOR_MAX);
  reduce(usual, {3, 1, 1, 7}, CUDNN_REDUCE_TENSOR_AMAX);
  activation({F64, {2, 3, 4, 5}}, CUDNN_ACTIVATION_TANH);
  softmax(usual, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_CHANNEL);
  pooling(usual, CUDNN_POOLING_MAX_DETERMINISTIC, {3, 3}, {1, 1}, {2, 2});
  response_norm(usual, 3);
  dropout(usual, 0.25);
  transformer(usual, 4, 9);
  ctc(5, {9, 9, 9}, {3, 1, 4}, true, false);
  recurrent({.cell = CUDNN_LSTM, .layers = 2, .directions = 2, .lengths = {2, 4, 1}});
  recurrent({.cell = CUDNN_GRU, .layout = PACKED, .lengths = {4, 2, 2}});
  CK(cudnnDestroy(h));
}
