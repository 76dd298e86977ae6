// flags: -lcudnn
// cuDNN's convolutions by both APIs, in every type, layout and direction.

#include "../libraries/convolutions.h"

static void shapes(const Convolution& base, Api api) {
  all_directions("plain", base, api);
  all_directions(CHANGED(base, c.blends = true, c.stride = 2), api);
  all_directions(CHANGED(base, c.channels = 3, c.window = {7, 7}, c.image = {20, 17}, c.padding = 3, c.stride = 2), api);
  all_directions(CHANGED(base, c.channels = 40, c.filters = 72, c.window = {1, 1}, c.padding = 0), api);
  all_directions(CHANGED(base, c.window = {1, 2}, c.padding = 0, c.stride = 3), api);
  all_directions(CHANGED(base, c.channels = c.filters = 32, c.image = {14, 14}), api);
  all_directions(CHANGED(base, c.groups = 2, c.dilation = 2, c.padding = 3), api);
  all_directions(CHANGED(base, c.groups = c.channels = c.filters = 8), api);
  all_directions(CHANGED(base, c.groups = 4, c.stride = 2, c.window = {5, 5}), api);
  all_directions(CHANGED(base, c.flips = true, c.window = {2, 3}), api);
  all_directions(CHANGED(base, c.image = {1, 40}, c.window = {1, 5}, c.padding = 0, c.dilation = 3), api);
  all_directions(CHANGED(base, c.image = {4, 5, 6}, c.window = {2, 3, 3}), api);
  all_directions(CHANGED(base, c.image = {5, 5, 7}, c.window = {3, 3, 3}, c.stride = 2, c.groups = 2), api);
  all_directions(CHANGED(base, c.batch = 9, c.image = {30, 31}, c.is_captured = true), api);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  for (Type type : {F32, F16, BF16, F64})
    for (Layout layout : {FIRST, LAST}) {
      Convolution base;
      base.type = type, base.layout = layout;
      // What is left out, NVIDIA's library does not support.
      if (type != F64 || layout == FIRST) shapes(base, LEGACY);
      shapes(base, GRAPH);
      all_directions(CHANGED(base, c.more_padding = 1, c.stride = 2), GRAPH);
      all_directions(CHANGED(base, c.image = {40}, c.window = {5}, c.stride = 2), GRAPH);
      if (type != BF16) bias_gradient(base);
      base.blends = true, base.channels = 8;
      if (type != BF16) bias_gradient(base);
      for (Api api : {LEGACY, GRAPH}) {
        if (type == F64 && api == GRAPH) continue;
        fused("plain", base, api);
        fused("with no activation", base, api, false);
        fused(CHANGED(base, c.blends = false, c.groups = 2, c.stride = 2), api);
      }
    }
  Convolution gaps;
  gaps.layout = GAPS;
  convolve("plain", gaps, LEGACY, FORWARD);
  all_directions("plain", gaps, GRAPH);
  CK(cudnnDestroy(h));
}
