// Layers that NVIDIA's cuDNN does not promise, or gets wrong. So they are checked against the host alone.

#include "layers.h"

// The second sample has more labels than the descriptor allows, and the third too few frames for its labels.
static void impossible_samples() {
  Tensor scores(F64, {2, 3, 4}, FIRST, [] { return 0; }), gradient(F64, scores.sizes, FIRST, [] { return 9; }), costs(F64, {1, 1, 3});
  Dev<int> labels(Sizes{1, 1, 2, 3, 2, 2}), lengths(Sizes{1, 3, 2}), frames(Sizes{2, 2, 2});
  cudnnCTCLossDescriptor_t d;
  CK(cudnnCreateCTCLossDescriptor(&d));
  CK(cudnnSetCTCLossDescriptor_v9(d, F64, CUDNN_LOSS_NORMALIZATION_SOFTMAX, CUDNN_CTC_SKIP_OOB_GRADIENTS, 2));
  CK(cudnnCTCLoss_v8(h, CUDNN_CTC_LOSS_ALGO_DETERMINISTIC, d, scores.d, scores.p, labels, lengths, frames, costs.p, gradient.d,
                     gradient.p, 0, nullptr));
  Numbers cost = costs.get(), slope = gradient.get();
  // Three of the sixteen paths spell the first sample's label, and two of those begin with it.
  verdict("possible sample", std::fabs(cost[0] - std::log(16 / 3.0)) < 1e-13 && std::fabs(slope[1] - (0.25 - 2 / 3.0)) < 1e-13);
  verdict("impossible samples", std::isnan(cost[1]) && cost[2] == 0 && slope[4] == 9 && slope[8] == 9);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cudnnCreate(&h));
  for (int fused : {1, 2}) batch_norm({F32, {3, 5, 4, 3}, FIRST}, CUDNN_BATCHNORM_SPATIAL, fused);
  ctc(6, {12, 12}, {4, 0}, true, true);
  impossible_samples();
}
