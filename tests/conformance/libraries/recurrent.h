// Checks of cuDNN's recurrent networks against their definitions.

#pragma once

#include "reference.h"

constexpr auto PADDED = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, PACKED = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
               BY_BATCH = CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;

struct Network {
  cudnnRNNMode_t cell;
  Type type = F32;
  int layers = 1, directions = 1, inputs = 5, hidden = 6, projected = hidden;
  cudnnRNNBiasMode_t biases = CUDNN_RNN_DOUBLE_BIAS;
  bool skips = false, clips = false, has_states = true;
  cudnnRNNDataLayout_t layout = PADDED;
  Sizes lengths{3, 3};
  int steps = *std::max_element(lengths.begin(), lengths.end());

  int gates() const { return cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1; }

  cudnnRNNDescriptor_t describe(cudnnDropoutDescriptor_t dropout = nullptr) const {
    cudnnRNNDescriptor_t d;
    CK(cudnnCreateRNNDescriptor(&d));
    CK(cudnnSetRNNDescriptor_v8(d, CUDNN_RNN_ALGO_STANDARD, cell, biases, (cudnnDirectionMode_t)(directions - 1),
                                (cudnnRNNInputMode_t)skips, type, working(type), type == F32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH,
                                inputs, hidden, projected, layers, dropout, layout != PACKED));
    if (clips) CK(cudnnRNNSetClip_v9(d, CUDNN_RNN_CLIP_MINMAX, -0.25, 0.5));
    return d;
  }

  cudnnRNNDataDescriptor_t data(int width, void* fill = nullptr) const {
    cudnnRNNDataDescriptor_t d;
    CK(cudnnCreateRNNDataDescriptor(&d));
    CK(cudnnSetRNNDataDescriptor(d, type, layout, steps, lengths.size(), width, lengths.data(), fill));
    return d;
  }

  int row(int step, int sample) const {
    if (layout != PACKED) return layout == PADDED ? step * lengths.size() + sample : sample * steps + step;
    for (int length : lengths) sample += std::min(length, step);
    return sample;
  }

  int rows() const { return layout == PACKED ? row(steps, 0) : steps * lengths.size(); }

  std::string name() const {
    std::string text = std::vector<const char*>{"relu", "tanh", "lstm", "gru"}[cell];
    text += " biases " + std::to_string(biases) + " layout " + std::to_string(layout);
    return text + (skips ? " skipping" : "") + (clips ? " clipping" : "") + (has_states ? "" : " stateless");
  }
};

// A matrix and its bias. One that the network lacks is null.
struct Linear {
  void *matrix, *bias;

  Linear(cudnnRNNDescriptor_t d, int layer, int id, size_t bytes, void* weights, cudnnTensorDescriptor_t of_matrix,
         cudnnTensorDescriptor_t of_bias) {
    CK(cudnnGetRNNWeightParams(h, d, layer, bytes, weights, id, of_matrix, &matrix, of_bias, &bias));
  }
};

// With `drops_all`, dropout between layers has a chance of 1, so what it leaves is certain.
inline void recurrent(Network n, bool drops_all = false) {
  int batch = n.lengths.size(), width = n.directions * n.projected, gates = n.gates(), stack = n.layers * n.directions;
  Case c(n.name() + (drops_all ? " dropping" : ""), n.type, {n.layers, n.directions, n.inputs, n.hidden, n.projected, n.steps, batch, n.rows()});
  c.limit *= 2;
  cudnnDropoutDescriptor_t dropout;
  size_t state_bytes, weight_bytes, work_bytes, held, unheld, brief_bytes;
  CK(cudnnCreateDropoutDescriptor(&dropout) || cudnnDropoutGetStatesSize(h, &state_bytes));
  Dev<char> states(drops_all ? state_bytes : 1);
  CK(cudnnSetDropoutDescriptor(dropout, h, drops_all, drops_all ? states.p : nullptr, drops_all ? state_bytes : 0, 1));
  double fill;
  put(n.type, &fill, 7);
  auto d = n.describe(dropout);
  auto of_x = n.data(n.inputs), of_y = n.data(width, &fill);
  CK(cudnnGetRNNWeightSpaceSize(h, d, &weight_bytes));
  CK(cudnnGetRNNTempSpaceSizes(h, d, CUDNN_FWD_MODE_TRAINING, of_x, &work_bytes, &held));
  CK(cudnnGetRNNTempSpaceSizes(h, d, CUDNN_FWD_MODE_INFERENCE, of_x, &brief_bytes, &unheld));
  Dev<char> work(std::vector<char>(std::max(work_bytes, brief_bytes) + 1, -1)), reserve(std::vector<char>(held + 1, -1));
  Dev<int> lengths(n.lengths);
  Tensor w(n.type, {1, 1, int(weight_bytes / bytes_of(n.type))}, FIRST, [&] { return rng.real() / std::sqrt(n.hidden); });
  Tensor dw(n.type, w.sizes), x(n.type, {1, n.rows(), n.inputs}), dx(n.type, x.sizes), y(n.type, {1, n.rows(), width}), dy(n.type, y.sizes);
  Tensor hx(n.type, {stack, batch, n.projected}), hy(n.type, hx.sizes), dhy(n.type, hx.sizes), dhx(n.type, hx.sizes);
  Tensor cx(n.type, {stack, batch, n.hidden}), cy(n.type, cx.sizes), dcy(n.type, cx.sizes), dcx(n.type, cx.sizes);
  Tensor of_matrix(n.type, {1, 1, 1}), of_bias(n.type, {1, 1, 1});

  Vars below = x.v, last_h(hx.v.size()), last_c(cx.v.size());
  for (int layer = 0; layer < n.layers; layer++) {
    Vars above(y.v.size(), 7);
    int depth = layer ? width : n.inputs;
    for (int direction = 0; direction < n.directions; direction++) {
      int index = layer * n.directions + direction;
      std::vector<Linear> maps;
      for (int id = 0; id < 2 * gates + (n.projected < n.hidden); id++) maps.emplace_back(d, index, id, weight_bytes, w.p, of_matrix.d, of_bias.d);
      auto weight = [&](void* start, int at) { return w.v[((char*)start - w.p) / bytes_of(n.type) + at]; };
      auto linear = [&](int id, const Vars& vector, int unit) {
        Var sum = maps[id].bias ? weight(maps[id].bias, unit) : 0;
        if (!maps[id].matrix) return sum + vector[unit];
        for (size_t at = 0; at < vector.size(); at++) sum += weight(maps[id].matrix, unit * vector.size() + at) * vector[at];
        return sum;
      };
      for (int sample = 0; sample < batch; sample++) {
        auto part = [](const Vars& all, int row, int size) { return Vars(all.begin() + row * size, all.begin() + (row + 1) * size); };
        Vars state = n.has_states ? part(hx.v, index * batch + sample, n.projected) : Vars(n.projected);
        Vars memory = n.has_states ? part(cx.v, index * batch + sample, n.hidden) : Vars(n.hidden);
        for (int turn = 0; turn < n.lengths[sample]; turn++) {
          int row = n.row(direction ? n.lengths[sample] - 1 - turn : turn, sample);
          Vars input = layer && drops_all ? Vars(depth) : part(below, row, depth), next;
          for (int unit = 0; unit < n.hidden; unit++) {
            auto gate = [&](int id) { return linear(id, input, unit) + linear(gates + id, state, unit); };
            if (n.cell == CUDNN_LSTM) {
              auto clipped = [&](Var v) { return !n.clips ? v : v.value < -0.25 ? -0.25 : v.value > 0.5 ? 0.5 : v; };
              memory[unit] = sigmoid(gate(1)) * clipped(memory[unit]) + sigmoid(gate(0)) * tanh(gate(2));
              next.push_back(sigmoid(gate(3)) * tanh(clipped(memory[unit])));
            } else if (n.cell == CUDNN_GRU) {
              Var update = sigmoid(gate(1)), fresh = tanh(linear(2, input, unit) + sigmoid(gate(0)) * linear(5, state, unit));
              next.push_back(fresh + update * (state[unit] - fresh));
            } else {
              next.push_back(n.cell == CUDNN_RNN_RELU ? relu(gate(0)) : tanh(gate(0)));
            }
          }
          for (int unit = 0; unit < n.projected; unit++)
            above[row * width + direction * n.projected + unit] = state[unit] = n.projected < n.hidden ? linear(8, next, unit) : next[unit];
        }
        if (!n.lengths[sample]) state.assign(n.projected, 7), memory.assign(n.hidden, 7);
        std::copy(state.begin(), state.end(), last_h.begin() + (index * batch + sample) * n.projected);
        std::copy(memory.begin(), memory.end(), last_c.begin() + (index * batch + sample) * n.hidden);
      }
    }
    below = above;
  }
  bool has_memory = n.has_states && n.cell == CUDNN_LSTM;
  seed_gradients(below, dy.v);
  if (n.has_states) seed_gradients(last_h, dhy.v);
  if (has_memory) seed_gradients(last_c, dcy.v);
  Var::propagate();

  auto state = [&](Tensor& tensor) { return n.has_states ? tensor.p : nullptr; };
  for (bool trains : {false, true}) {
    if (drops_all && !trains) continue;
    CK(cudaMemset(y.p, 0, y.v.size() * bytes_of(n.type)));
    RUN(cudnnRNNForward(h, d, (cudnnForwardMode_t)trains, lengths, of_x, x.p, of_y, y.p, hx.d, state(hx), state(hy), cx.d, state(cx),
                        state(cy), weight_bytes, w.p, trains ? work_bytes : brief_bytes, work, trains ? held : 0, trains ? reserve.p : nullptr));
    c.expect("y", y, values(below));
    if (n.has_states) c.expect("hy", hy, values(last_h));
    if (has_memory) c.expect("cy", cy, values(last_c));
  }
  RUN(cudnnRNNBackwardData_v8(h, d, lengths, of_y, y.p, dy.p, of_x, dx.p, hx.d, state(hx), state(dhy), state(dhx), cx.d, state(cx),
                              state(dcy), state(dcx), weight_bytes, w.p, work_bytes, work, held, reserve));
  // Without a value to fill them with, the padding's gradients are left open.
  Numbers all = dx.get(), got(all.size());
  for (int sample = 0; sample < batch; sample++)
    for (int step = 0; step < n.lengths[sample]; step++)
      std::copy_n(&all[n.row(step, sample) * n.inputs], n.inputs, &got[n.row(step, sample) * n.inputs]);
  c.compare("dx", got, gradients(x.v));
  if (n.has_states) c.expect("dhx", dhx, gradients(hx.v));
  if (has_memory) c.expect("dcx", dcx, gradients(cx.v));
  CK(cudaMemset(work, -1, work.n));
  RUN(cudnnRNNBackwardWeights_v8(h, d, CUDNN_WGRAD_MODE_ADD, lengths, of_x, x.p, hx.d, state(hx), of_y, y.p, weight_bytes, dw.p,
                                 work_bytes, work, held, reserve));
  c.beta = 1;
  c.expect("dw", dw, gradients(w.v));
  CK(cudnnDestroyRNNDescriptor(d) || cudnnDestroyRNNDataDescriptor(of_x) || cudnnDestroyRNNDataDescriptor(of_y));
  CK(cudnnDestroyDropoutDescriptor(dropout));
}
