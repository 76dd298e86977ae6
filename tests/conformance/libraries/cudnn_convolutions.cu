// flags: -lcudnn
// cuDNN's convolutions by both APIs. long/cudnn_convolutions has all types, layouts and shapes.

#include "convolutions.h"

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  Convolution single, half;
  half.type = F16, half.layout = LAST, half.channels = 8;
  all_directions("plain", single, GRAPH);
  all_directions(CHANGED(single, c.flips = c.blends = true, c.groups = 2, c.dilation = 2), LEGACY);
  all_directions(CHANGED(half, c.stride = 2, c.is_saved = c.is_captured = true), GRAPH);
  fused("plain", single, LEGACY);
  fused("plain", half, GRAPH);
  fused("with a ceiling", half, GRAPH, true, 1.5);
  bias_gradient(single);
  CK(cudnnDestroy(h));
}
