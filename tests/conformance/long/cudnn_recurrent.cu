// flags: -lcudnn -w -include ../libraries/reference.h -include ../libraries/recurrent.h
// cuDNN's recurrent networks with each cell, type, layout and option.

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  for (auto cell : {CUDNN_RNN_RELU, CUDNN_RNN_TANH, CUDNN_LSTM, CUDNN_GRU}) {
    recurrent({.cell = cell, .has_states = false});
    recurrent({.cell = cell, .layers = 3, .directions = 2, .layout = PACKED, .lengths = {5, 3, 3, 1}});
    recurrent({.cell = cell, .layers = 2, .directions = 2, .lengths = {2, 5, 1, 4}, .steps = 6});
    recurrent({.cell = cell, .layers = 2, .directions = 2, .inputs = 6, .skips = true});
    recurrent({.cell = cell, .layers = 2, .directions = 2}, true);
    for (int biases : {0, 1, 3}) recurrent({.cell = cell, .layers = 2, .biases = (cudnnRNNBiasMode_t)biases});
  }
  for (auto cell : {CUDNN_LSTM, CUDNN_GRU}) {
    for (Type type : {F16, BF16, F64}) recurrent({.cell = cell, .type = type, .layers = 2, .directions = 2, .inputs = 8, .hidden = 8});
    recurrent({.cell = cell, .directions = 2, .layout = BY_BATCH, .lengths = {3, 4, 2}});
    recurrent({.cell = cell, .layout = BY_BATCH});
    recurrent({.cell = cell, .directions = 2, .lengths = {3, 0, 2}});
    recurrent({.cell = cell, .inputs = 1, .hidden = 1, .lengths = {1}});
    recurrent({.cell = cell, .inputs = 33, .hidden = 70, .lengths = Sizes(9, 4)});
    recurrent({.cell = cell, .lengths = generate<int>(70, [] { return 1 + rng.below(30); })});
  }
  for (Type type : {F32, F16})
    recurrent({.cell = CUDNN_LSTM, .type = type, .layers = 2, .directions = 2, .projected = 4, .lengths = {2, 4, 3}});
  recurrent({.cell = CUDNN_LSTM, .projected = 3, .biases = CUDNN_RNN_NO_BIAS, .layout = PACKED, .lengths = {4, 2}});
  recurrent({.cell = CUDNN_LSTM, .layers = 2, .clips = true});
  captures = true;
  recurrent({.cell = CUDNN_LSTM, .layers = 2, .directions = 2}, true);
  recurrent({.cell = CUDNN_GRU, .layers = 2, .lengths = {2, 4, 3}});
  CK(cudnnDestroy(h));
}
