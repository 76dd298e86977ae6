// Checks of cuDNN's layers against their definitions, forward and backward.

#pragma once

#include "reference.h"

struct Shape {
  Type type;
  Sizes sizes;
  Layout layout = FIRST;
  bool blends = false;
};

struct Layer : Case {
  Shape shape;

  Layer(std::string name, Shape shape) : Case(name, shape.type, shape.sizes, shape.layout), shape(shape) {
    if (shape.blends) blend();
  }

  Tensor input(Source source = any_number) { return {type, shape.sizes, shape.layout, source}; }

  Tensor output() { return input(old()); }

  Vars each(std::function<Var(Sizes)> element) { return each(shape.sizes, element); }

  static Vars each(Sizes sizes, std::function<Var(Sizes)> element) {
    return generate<Var>(count_of(sizes), [&, at = 0]() mutable { return element(coordinates(at++, sizes)); });
  }

  // The sums over the axes that have size 1 in `kept`.
  Vars sums(Sizes kept, std::function<Var(Sizes)> term) {
    Vars all(count_of(kept));
    each([&](Sizes at) { return all[position(at, kept)] += term(at); });
    return all;
  }

  // For a layer of one input, whose gradient takes y, dy and x.
  void check(Tensor& x, Sizes sizes, Vars want, std::function<cudnnStatus_t(Tensor&)> forward,
             std::function<cudnnStatus_t(Tensor&, Tensor&, Tensor&)> backward) {
    Tensor y(type, sizes, shape.layout, old()), dy(type, sizes, shape.layout), dx = output();
    Tensor exact(type, sizes, shape.layout, [&, at = 0]() mutable { return want[at++].value; });
    call(run([&] { return forward(y); })), expect("y", y, values(want));
    seed_gradients(want, dy.v), Var::propagate();
    call(run([&] { return backward(exact, dy, dx); })), expect("dx", dx, gradients(x.v));
  }
};

inline void arithmetic(Shape shape, Sizes small) {
  Layer c("add, transform, scale and set", shape);
  Tensor x = c.input(), bias(c.type, small), sum = c.output(), copy(c.type, shape.sizes, LAST, c.old());
  RUN(cudnnAddTensor(h, c.a(), bias.d, bias.p, c.b(), sum.d, sum.p));
  c.expect("sum", sum, values(c.each([&](Sizes at) { return bias[at]; })));
  RUN(cudnnTransformTensor(h, c.a(), x.d, x.p, c.b(), copy.d, copy.p));
  c.expect("copy", copy, values(x.v));
  RUN(cudnnScaleTensor(h, x.d, x.p, Factor(c.type, 3)));
  c.compare("scaled", x.get(), values(c.each([&](Sizes at) { return x[at] * 3; })));
  double value;
  put(c.type, &value, 1.5);
  RUN(cudnnSetTensor(h, x.d, x.p, &value));
  c.compare("set", x.get(), Numbers(x.v.size(), 1.5));
}

inline void operate(Shape shape, Sizes small, int op) {
  Layer c("operator " + std::to_string(op), shape);
  Tensor a = c.input([] { return rng.real() + 1; }), b(c.type, small), result = c.output();
  cudnnOpTensorDescriptor_t d;
  CK(cudnnCreateOpTensorDescriptor(&d));
  CK(cudnnSetOpTensorDescriptor(d, (cudnnOpTensorOp_t)op, working(c.type), CUDNN_PROPAGATE_NAN));
  c.alpha = 1;
  RUN(cudnnOpTensor(h, d, Factor(c.type, 0.5), a.d, a.p, Factor(c.type, 2), b.d, b.p, c.b(), result.d, result.p));
  c.expect("c", result, values(c.each([&](Sizes at) {
             double x = 0.5 * a[at].value, y = 2 * b[at].value;
             return Numbers{x + y, x * y, std::min(x, y), std::max(x, y), std::sqrt(x), 1 - x}[op];
           })));
  CK(cudnnDestroyOpTensorDescriptor(d));
}

inline void reduce(Shape shape, Sizes kept, int op) {
  Layer c("reduction " + std::to_string(op) + " to " + std::to_string(count_of(kept)), shape);
  bool chooses = op >= 2 && op <= 4, multiplies = op == 1 || op == 8;
  Tensor x = c.input([&] { return op == 8 && !rng.below(9) ? 0 : multiplies ? 1 + rng.real() / 32 : any_number(); });
  Tensor result(c.type, kept, FIRST, c.old());
  Sizes swept = shape.sizes;
  for (size_t axis = 0; axis < kept.size(); axis++) swept[axis] /= kept[axis];
  Numbers want, chosen;
  for (int outer = 0; outer < count_of(kept); outer++) {
    double all = op == 2 ? INFINITY : chooses ? -INFINITY : multiplies, first = 0;
    for (int inner = 0; inner < count_of(swept); inner++) {
      Sizes at = coordinates(outer, kept), within = coordinates(inner, swept);
      for (size_t axis = 0; axis < at.size(); axis++) at[axis] += within[axis];
      double v = x[at].value, size = std::fabs(v), before = all;
      all = Numbers{all + v,  all * v,    std::min(all, v), std::max(all, v), std::max(all, size), all + v / count_of(swept),
                    all + size, all + v * v, v ? all * v : all}[op];
      if (all != before) first = inner;
    }
    want.push_back(op == 7 ? std::sqrt(all) : all), chosen.push_back(first);
  }
  cudnnReduceTensorDescriptor_t d;
  size_t index_bytes, work_bytes;
  CK(cudnnCreateReduceTensorDescriptor(&d));
  CK(cudnnSetReduceTensorDescriptor(d, (cudnnReduceTensorOp_t)op, working(c.type), CUDNN_PROPAGATE_NAN,
                                    (cudnnReduceTensorIndices_t)chooses, CUDNN_32BIT_INDICES));
  CK(cudnnGetReductionIndicesSize(h, d, x.d, result.d, &index_bytes));
  CK(cudnnGetReductionWorkspaceSize(h, d, x.d, result.d, &work_bytes));
  Dev<int> indices(index_bytes / 4 + 1);
  Dev<char> work(work_bytes + 1);
  RUN(cudnnReduceTensor(h, d, indices, index_bytes, work, work_bytes, c.a(), x.d, x.p, c.b(), result.d, result.p));
  c.expect("c", result, want);
  std::vector<int> got = indices.get();
  c.limit = 0;
  if (chooses) c.compare("indices", Numbers(got.begin(), got.end()), chosen);
  CK(cudnnDestroyReduceTensorDescriptor(d));
}

inline void activation(Shape shape, cudnnActivationMode_t mode) {
  Layer c("activation " + std::to_string(mode), shape);
  Tensor x = c.input();
  cudnnActivationDescriptor_t d;
  CK(cudnnCreateActivationDescriptor(&d));
  CK(cudnnSetActivationDescriptor(d, mode, CUDNN_NOT_PROPAGATE_NAN, 1.3));
  CK(cudnnSetActivationDescriptorSwishBeta(d, 0.75));
  Vars want = c.each([&](Sizes at) {
    Var v = x[at];
    return Vars{sigmoid(v), relu(v), tanh(v), v.value < 1.3 ? relu(v) : 1.3, v.value > 0 ? v : 1.3 * (exp(v) - 1), v,
                v * sigmoid(0.75 * v)}[mode];
  });
  c.check(
      x, shape.sizes, want, [&](Tensor& y) { return cudnnActivationForward(h, d, c.a(), x.d, x.p, c.b(), y.d, y.p); },
      [&](Tensor& y, Tensor& dy, Tensor& dx) {
        return cudnnActivationBackward(h, d, c.a(), y.d, y.p, dy.d, dy.p, x.d, x.p, c.b(), dx.d, dx.p);
      });
  CK(cudnnDestroyActivationDescriptor(d));
}

inline void softmax(Shape shape, cudnnSoftmaxAlgorithm_t how, cudnnSoftmaxMode_t mode) {
  Layer c("softmax " + std::to_string(how) + " " + std::to_string(mode), shape);
  double offset = how == CUDNN_SOFTMAX_FAST ? 0 : 100;
  Tensor x = c.input([&] { return any_number() + offset; });
  Sizes kept = shape.sizes;
  std::fill(kept.begin() + 1, mode == CUDNN_SOFTMAX_MODE_CHANNEL ? kept.begin() + 2 : kept.end(), 1);
  Vars sums = c.sums(kept, [&](Sizes at) { return exp(x[at] - offset); });
  Vars want = c.each([&](Sizes at) {
    Var share = exp(x[at] - offset) / sums[position(at, kept)];
    return how == CUDNN_SOFTMAX_LOG ? log(share) : share;
  });
  c.check(
      x, shape.sizes, want, [&](Tensor& y) { return cudnnSoftmaxForward(h, how, mode, c.a(), x.d, x.p, c.b(), y.d, y.p); },
      [&](Tensor& y, Tensor& dy, Tensor& dx) {
        return cudnnSoftmaxBackward(h, how, mode, c.a(), y.d, y.p, dy.d, dy.p, c.b(), dx.d, dx.p);
      });
}

inline void pooling(Shape shape, cudnnPoolingMode_t mode, Sizes window, Sizes padding, Sizes stride) {
  Layer c("pooling " + std::to_string(mode) + " of " + std::to_string(count_of(window)), shape);
  // Few values, so that windows have ties.
  Tensor x = c.input([] { return rng.below(12) / 4.0 - 2; });
  cudnnPoolingDescriptor_t d;
  Sizes sizes = shape.sizes;
  CK(cudnnCreatePoolingDescriptor(&d));
  CK(cudnnSetPoolingNdDescriptor(d, mode, CUDNN_PROPAGATE_NAN, window.size(), window.data(), padding.data(), stride.data()));
  CK(cudnnGetPoolingNdForwardOutputDim(d, x.d, sizes.size(), sizes.data()));
  c.name += " to " + std::to_string(count_of(sizes));
  Vars want = c.each(sizes, [&](Sizes out) {
    Var sum, most = -INFINITY;
    int count = 0;
    for (int tap = 0; tap < count_of(window); tap++) {
      Sizes at = out, offset = coordinates(tap, window);
      bool inside = true;
      for (size_t axis = 0; axis < window.size(); axis++) {
        int place = at[axis + 2] = out[axis + 2] * stride[axis] - padding[axis] + offset[axis];
        inside &= place >= 0 && place < shape.sizes[axis + 2];
      }
      if (inside) sum += x[at], count++, most = x[at].value > most.value ? x[at] : most;
    }
    return Vars{most, sum / count_of(window), sum / count, most}[mode];
  });
  c.check(
      x, sizes, want, [&](Tensor& y) { return cudnnPoolingForward(h, d, c.a(), x.d, x.p, c.b(), y.d, y.p); },
      [&](Tensor& y, Tensor& dy, Tensor& dx) {
        return cudnnPoolingBackward(h, d, c.a(), y.d, y.p, dy.d, dy.p, x.d, x.p, c.b(), dx.d, dx.p);
      });
  CK(cudnnDestroyPoolingDescriptor(d));
}

inline void response_norm(Shape shape, int window) {
  Layer c("response normalisation of " + std::to_string(window), shape);
  Tensor x = c.input();
  cudnnLRNDescriptor_t d;
  CK(cudnnCreateLRNDescriptor(&d));
  CK(cudnnSetLRNDescriptor(d, window, 0.5, 0.75, 2));
  Vars want = c.each([&](Sizes own) {
    Var sum;
    Sizes at = own;
    for (at[1] = std::max(0, own[1] - (window - 1) / 2); at[1] <= own[1] + window / 2 && at[1] < shape.sizes[1]; at[1]++)
      sum += x[at] * x[at];
    return x[own] * pow(2 + sum * 0.5 / window, -0.75);
  });
  auto mode = CUDNN_LRN_CROSS_CHANNEL_DIM1;
  c.check(
      x, shape.sizes, want,
      [&](Tensor& y) { return cudnnLRNCrossChannelForward(h, d, mode, c.a(), x.d, x.p, c.b(), y.d, y.p); },
      [&](Tensor& y, Tensor& dy, Tensor& dx) {
        return cudnnLRNCrossChannelBackward(h, d, mode, c.a(), y.d, y.p, dy.d, dy.p, x.d, x.p, c.b(), dx.d, dx.p);
      });
  CK(cudnnDestroyLRNDescriptor(d));
}

// `fused` is a `cudnnBatchNormOps_t`, or one of these. With the first, the gradient finds the statistics again.
constexpr int PLAIN_FUNCTIONS = -1, NORMALIZATION_FUNCTIONS = -2;

inline void batch_norm(Shape shape, cudnnBatchNormMode_t mode, int fused = 0, double centre = 0) {
  Layer c("batch normalisation " + std::to_string(mode) + " " + std::to_string(fused) + (centre ? " off centre" : ""), shape);
  if (centre) c.limit *= 20;
  Sizes kept = shape.sizes;
  kept[0] = 1;
  if (mode != CUDNN_BATCHNORM_PER_ACTIVATION) std::fill(kept.begin() + 2, kept.end(), 1);
  auto parameter = [&](Source source = any_number) { return Tensor(working(c.type), kept, FIRST, source); };
  Tensor x = c.input([&] { return any_number() + centre; }), z = c.input(), dy = c.input();
  Tensor inferred = c.output(), y = c.output(), dx = c.output(), dz = c.output();
  Tensor weight = parameter(), bias = parameter(), mean = parameter(), variance = parameter([] { return rng.real() + 1.5; });
  Tensor dweight = parameter(c.old()), dbias = parameter(c.old()), saved = parameter(not_a_number), scale = parameter(not_a_number);
  const double epsilon = 0x1p-10, count = count_of(shape.sizes) / count_of(kept);
  cudnnTensorDescriptor_t d = weight.d;
  CK(cudnnDeriveBNTensorDescriptor(d, x.d, mode));

  auto norm_mode = (cudnnNormMode_t)mode;
  const auto alone = CUDNN_NORM_OPS_NORM;
  const auto standard = CUDNN_NORM_ALGO_STANDARD;
  if (fused == NORMALIZATION_FUNCTIONS) {
    CK(cudnnDeriveNormTensorDescriptor(d, mean.d, x.d, norm_mode, 1));
    RUN(cudnnNormalizationForwardInference(h, norm_mode, alone, standard, c.a(), c.b(), x.d, x.p, d, weight.p, bias.p, mean.d, mean.p,
                                           variance.p, nullptr, nullptr, nullptr, inferred.d, inferred.p, epsilon, 1));
  } else {
    RUN(cudnnBatchNormalizationForwardInference(h, mode, c.a(), c.b(), x.d, x.p, inferred.d, inferred.p, d, weight.p, bias.p, mean.p,
                                                variance.p, epsilon));
  }
  c.expect("inferred", inferred,
           values(c.each([&](Sizes at) { return (x[at] - mean[at]) * pow(variance[at] + epsilon, -0.5) * weight[at] + bias[at]; })));

  Vars means = c.sums(kept, [&](Sizes at) { return x[at] / count; });
  auto centred = [&](Sizes at) { return x[at] - means[position(at, kept)]; };
  Vars variances = c.sums(kept, [&](Sizes at) { return centred(at) * centred(at) / count; });
  Vars scales = c.each(kept, [&](Sizes at) { return pow(variances[position(at, kept)] + epsilon, -0.5); });
  Vars want = c.each([&](Sizes at) {
    Var plain = centred(at) * scales[position(at, kept)] * weight[at] + bias[at];
    return fused < 1 ? plain : relu(fused == 2 ? plain + z[at] : plain);
  });
  seed_gradients(want, dy.v), Var::propagate();
  if (fused == NORMALIZATION_FUNCTIONS) {
    size_t ahead = 0, back = 0, held = 0;
    c.call(cudnnGetNormalizationForwardTrainingWorkspaceSize(h, norm_mode, alone, standard, x.d, z.d, y.d, d, nullptr, mean.d, &ahead, 1));
    c.call(cudnnGetNormalizationBackwardWorkspaceSize(h, norm_mode, alone, standard, x.d, y.d, dy.d, dz.d, dx.d, d, nullptr, mean.d, &back, 1));
    c.call(cudnnGetNormalizationTrainingReserveSpaceSize(h, norm_mode, alone, standard, nullptr, x.d, &held, 1));
    Dev<char> work(std::max(ahead, back) + 1), reserve(held + 1);
    RUN(cudnnNormalizationForwardTraining(h, norm_mode, alone, standard, c.a(), c.b(), x.d, x.p, d, weight.p, bias.p, 0.25, mean.d, mean.p,
                                          variance.p, epsilon, saved.p, scale.p, nullptr, z.d, z.p, y.d, y.p, work, ahead, reserve, held, 1));
    RUN(cudnnNormalizationBackward(h, norm_mode, alone, standard, c.a(), c.b(), c.a(), c.b(), x.d, x.p, y.d, y.p, dy.d, dy.p, dz.d, dz.p, dx.d,
                                   dx.p, d, weight.p, bias.p, dweight.p, dbias.p, epsilon, mean.d, saved.p, scale.p, nullptr, work, back,
                                   reserve, held, 1));
  } else if (fused == PLAIN_FUNCTIONS) {
    RUN(cudnnBatchNormalizationForwardTraining(h, mode, c.a(), c.b(), x.d, x.p, y.d, y.p, d, weight.p, bias.p, 0.25, mean.p,
                                               variance.p, epsilon, nullptr, nullptr));
    RUN(cudnnBatchNormalizationBackward(h, mode, c.a(), c.b(), c.a(), c.b(), x.d, x.p, dy.d, dy.p, dx.d, dx.p, d, weight.p,
                                        dweight.p, dbias.p, epsilon, nullptr, nullptr));
  } else {
    auto ops = (cudnnBatchNormOps_t)fused;
    cudnnActivationDescriptor_t gate = nullptr;
    if (fused) CK(cudnnCreateActivationDescriptor(&gate) || cudnnSetActivationDescriptor(gate, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
    size_t ahead = 0, back = 0, held = 0;
    c.call(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(h, mode, ops, x.d, z.d, y.d, d, gate, &ahead));
    c.call(cudnnGetBatchNormalizationBackwardExWorkspaceSize(h, mode, ops, x.d, y.d, dy.d, dz.d, dx.d, d, gate, &back));
    c.call(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(h, mode, ops, gate, x.d, &held));
    Dev<char> work(std::max(ahead, back) + 1), reserve(held + 1);
    RUN(cudnnBatchNormalizationForwardTrainingEx(h, mode, ops, c.a(), c.b(), x.d, x.p, z.d, z.p, y.d, y.p, d, weight.p, bias.p, 0.25,
                                                 mean.p, variance.p, epsilon, saved.p, scale.p, gate, work, ahead, reserve, held));
    // NVIDIA fuses only in half precision. In other types, let ours find y again where it can.
    void* kept_y = fused == 1 && c.type != F16 ? nullptr : y.p;
    RUN(cudnnBatchNormalizationBackwardEx(h, mode, ops, c.a(), c.b(), c.a(), c.b(), x.d, x.p, y.d, kept_y, dy.d, dy.p, dz.d, dz.p, dx.d,
                                          dx.p, d, weight.p, bias.p, dweight.p, dbias.p, epsilon, saved.p, scale.p, gate, work, back,
                                          reserve, held));
    c.compare("saved mean", saved.get(), values(means)), c.compare("saved scale", scale.get(), values(scales));
    if (fused) CK(cudnnDestroyActivationDescriptor(gate));
  }
  c.expect("y", y, values(want)), c.expect("dx", dx, gradients(x.v));
  c.expect("dweight", dweight, gradients(weight.v)), c.expect("dbias", dbias, gradients(bias.v));
  if (fused == 2) c.expect("dz", dz, gradients(z.v));
  c.alpha = 0.25, c.beta = 0.75;
  c.expect("running mean", mean, values(means));
  c.alpha *= count / (count - 1);
  c.expect("running variance", variance, values(variances));
}

inline void dropout(Shape shape, float chance) {
  Layer c("dropout of " + std::to_string(chance), shape);
  Tensor x = c.input([] { return rng.real() + 2; }), y = c.output(), dx = c.output();
  cudnnDropoutDescriptor_t d, restored;
  size_t state_bytes, held;
  CK(cudnnCreateDropoutDescriptor(&d) || cudnnCreateDropoutDescriptor(&restored));
  CK(cudnnDropoutGetStatesSize(h, &state_bytes) || cudnnDropoutGetReserveSpaceSize(x.d, &held));
  Dev<char> states(state_bytes), copy(state_bytes), reserve(held);
  auto forward = [&](cudnnDropoutDescriptor_t d) { return RUN(cudnnDropoutForward(h, d, x.d, x.p, y.d, y.p, reserve, held)), y.get(); };
  c.call(cudnnSetDropoutDescriptor(d, h, chance, states, state_bytes, 7));
  Numbers first = forward(d), want;
  CK(cudaMemcpy(copy, states, state_bytes, cudaMemcpyDeviceToDevice));
  RUN(cudnnDropoutBackward(h, d, x.d, x.p, dx.d, dx.p, reserve, held));
  double dropped = 0, count = first.size();
  for (size_t at = 0; at < count; at++) dropped += !first[at], want.push_back(first[at] ? x.v[at].value / (1 - chance) : 0);
  c.compare("y", first, want), c.compare("dx", dx.get(), want);
  if (std::fabs(dropped - chance * count) > 5 * std::sqrt(count * chance * (1 - chance))) c.faults += " FAIL share";
  Numbers second = forward(d);
  if ((second == first) != (chance == 0 || chance == 1)) c.faults += " FAIL second mask";
  c.call(cudnnRestoreDropoutDescriptor(restored, h, chance, copy, state_bytes, 7));
  c.compare("restored", forward(restored), second);
  c.call(cudnnSetDropoutDescriptor(d, h, chance, states, state_bytes, 7));
  c.compare("seeded again", forward(d), first);
  CK(cudnnDestroyDropoutDescriptor(d) || cudnnDestroyDropoutDescriptor(restored));
}

inline void transformer(Shape shape, int height, int width) {
  Layer c("spatial transformer to " + std::to_string(height) + " " + std::to_string(width), shape);
  Sizes sizes{shape.sizes[0], shape.sizes[1], height, width}, points{sizes[0], height, width, 2};
  cudnnSpatialTransformerDescriptor_t d;
  CK(cudnnCreateSpatialTransformerDescriptor(&d));
  CK(cudnnSetSpatialTransformerNdDescriptor(d, CUDNN_SAMPLER_BILINEAR, c.type, 4, sizes.data()));
  Tensor theta(c.type, {sizes[0], 2, 3}), dtheta(c.type, theta.sizes), made(c.type, points), dmade(c.type, points);
  Vars affine = c.each(points, [&](Sizes at) {
    auto entry = [&](int column) { return theta[{at[0], at[3], column}]; };
    return entry(0) * (2.0 * at[2] / (width - 1) - 1) + entry(1) * (2.0 * at[1] / (height - 1) - 1) + entry(2);
  });
  // No point is near a pixel's centre, where the gradient jumps.
  Tensor grid(c.type, points, FIRST, [&, axis = 1]() mutable {
    int size = shape.sizes[3 - (axis ^= 1)];
    return (rng.below(size + 3) - 1.5 + rng.real() / 4) * 2 / (size - 1) - 1;
  });
  Tensor x = c.input(), dx = c.output(), y(c.type, sizes, shape.layout, c.old()), dy(c.type, sizes, shape.layout);
  Tensor dgrid(c.type, points, FIRST, c.old());
  Vars want = c.each(sizes, [&](Sizes at) {
    auto weight = [&](int axis, int pixel) {
      Var distance = (grid[{at[0], at[2], at[3], 3 - axis}] + 1) * (shape.sizes[axis] - 1) / 2 - pixel;
      return relu(1 - relu(distance) - relu(0 - distance));
    };
    Var sum;
    for (int row = 0; row < shape.sizes[2]; row++)
      if (Var by_row = weight(2, row); by_row.value)
        for (int column = 0; column < shape.sizes[3]; column++) sum += x[{at[0], at[1], row, column}] * by_row * weight(3, column);
    return sum;
  });
  seed_gradients(affine, dmade.v), seed_gradients(want, dy.v), Var::propagate();
  RUN(cudnnSpatialTfGridGeneratorForward(h, d, theta.p, made.p));
  RUN(cudnnSpatialTfGridGeneratorBackward(h, d, dmade.p, dtheta.p));
  c.compare("grid", made.get(), values(affine)), c.compare("dtheta", dtheta.get(), gradients(theta.v));
  RUN(cudnnSpatialTfSamplerForward(h, d, c.a(), x.d, x.p, grid.p, c.b(), y.d, y.p));
  RUN(cudnnSpatialTfSamplerBackward(h, d, c.a(), x.d, x.p, c.b(), dx.d, dx.p, c.a(), dy.d, dy.p, grid.p, c.b(), dgrid.p));
  c.expect("y", y, values(want)), c.expect("dx", dx, gradients(x.v)), c.expect("dgrid", dgrid, gradients(grid.v));
  CK(cudnnDestroySpatialTransformerDescriptor(d));
}

inline void ctc(int classes, Sizes frames, Sizes lengths, bool applies_softmax, bool has_device_labels) {
  int count = frames.size(), longest = *std::max_element(frames.begin(), frames.end());
  Layer c(std::string("ctc") + (applies_softmax ? " with softmax" : "") + (has_device_labels ? " v8" : ""), {F32, {longest, count, classes}});
  c.limit = 1e-3;
  Tensor logits = c.input(), gradient = c.input([] { return 0; }), costs(F32, {1, 1, count});
  Sizes kept{longest, count, 1}, labels;
  Vars sums = c.sums(kept, [&](Sizes at) { return exp(logits[at]); }), want;
  Vars chances = c.each([&](Sizes at) { return exp(logits[at]) / sums[position(at, kept)]; });
  Tensor given = c.input([&, at = 0]() mutable { return (applies_softmax ? logits.v : chances)[at++].value; });
  for (int sample = 0; sample < count; sample++) {
    Sizes path{0};
    for (int at = 0; at < lengths[sample]; at++) labels.push_back(1 + rng.below(classes - 1)), path.insert(path.end(), {labels.back(), 0});
    Vars reach(path.size());
    reach[0] = 1;
    for (int frame = 0; frame < frames[sample]; frame++)
      for (int s = path.size(); s--;)
        reach[s] = (reach[s] + (s ? reach[s - 1] : 0) + (s > 1 && path[s] != path[s - 2] ? reach[s - 2] : 0)) *
                   chances[position({frame, sample, path[s]}, logits.sizes)];
    Var all = reach.back() + (path.size() > 1 ? reach.end()[-2] : 0);
    want.push_back(all.value ? 0 - log(all) : 0);
  }
  seed_gradients(want, Vars(count, 1)), Var::propagate();
  cudnnCTCLossDescriptor_t d;
  CK(cudnnCreateCTCLossDescriptor(&d));
  auto normalisation = (cudnnLossNormalizationMode_t)applies_softmax;
  auto how = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
  size_t bytes = 0;
  if (has_device_labels) {
    CK(cudnnSetCTCLossDescriptor_v9(d, F32, normalisation, CUDNN_CTC_ZERO_OOB_GRADIENTS, 255));
    c.call(cudnnGetCTCLossWorkspaceSize_v8(h, how, d, given.d, gradient.d, &bytes));
    Dev<int> all(labels), of_labels(lengths), of_frames(frames);
    Dev<char> work(bytes + 1);
    RUN(cudnnCTCLoss_v8(h, how, d, given.d, given.p, all, of_labels, of_frames, costs.p, gradient.d, gradient.p, bytes, work));
  } else {
    CK(cudnnSetCTCLossDescriptorEx(d, F32, normalisation, CUDNN_PROPAGATE_NAN));
    c.call(cudnnGetCTCLossWorkspaceSize(h, given.d, gradient.d, labels.data(), lengths.data(), frames.data(), how, d, &bytes));
    c.call(cudnnCTCLoss(h, given.d, given.p, labels.data(), lengths.data(), frames.data(), costs.p, gradient.d, gradient.p, how, d,
                        Dev<char>(bytes + 1), bytes));
  }
  // A chance that no path uses comes back in place of its gradient.
  Numbers of_chances = values(chances);
  for (size_t at = 0; at < chances.size(); at++)
    if (chances[at].gradient()) of_chances[at] = chances[at].gradient();
  c.expect("costs", costs, values(want)), c.expect("gradient", gradient, applies_softmax ? gradients(logits.v) : of_chances);
  CK(cudnnDestroyCTCLossDescriptor(d));
}
