// What the cuBLASLt programs share: matrices of any type and order, kept as numbers on the host, and a
// product that is checked against the host's. Inputs are small multiples of 1/4, so sums are exact.

#pragma once

#include <cublasLt.h>
#include <cuda_runtime.h>

#include <complex>
#include <functional>
#include <memory>

#include "kit.h"

#if CUBLAS_VERSION < 120900  // Its header is older than arrays of pointers, which our library of CUDA 12 has.
const auto CUBLASLT_MATRIX_LAYOUT_BATCH_MODE = cublasLtMatrixLayoutAttribute_t(8);
constexpr int CUBLASLT_BATCH_MODE_POINTER_ARRAY = 1;
#endif

using Number = std::complex<double>;

inline cublasLtHandle_t lt;
inline Rng rng{19};

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;
constexpr auto F16 = CUDA_R_16F, BF16 = CUDA_R_16BF, F32 = CUDA_R_32F, F64 = CUDA_R_64F;
constexpr auto I8 = CUDA_R_8I, I32 = CUDA_R_32I, C8 = CUDA_C_8I, C16 = CUDA_C_16F, CB16 = CUDA_C_16BF;
constexpr auto C32 = CUDA_C_32F, C64 = CUDA_C_64F;
constexpr auto COL = CUBLASLT_ORDER_COL, ROW = CUBLASLT_ORDER_ROW, COL32 = CUBLASLT_ORDER_COL32;
constexpr auto TURING = CUBLASLT_ORDER_COL4_4R2_8C, AMPERE = CUBLASLT_ORDER_COL32_2R_4R4;

inline cudaDataType part_of(cudaDataType t) {
  return t == C8 ? I8 : t == C16 ? F16 : t == CB16 ? BF16 : t == C32 ? F32 : t == C64 ? F64 : t;
}

inline int parts_of(cudaDataType t) { return part_of(t) == t ? 1 : 2; }

inline int part_bytes(cudaDataType t) {
  t = part_of(t);
  return t == I8 ? 1 : t == F16 || t == BF16 ? 2 : t == F64 ? 8 : 4;
}

inline bool is_integer(cudaDataType t) { return part_of(t) == I8 || t == I32; }

inline void put(cudaDataType t, void* to, double x) {
  switch (part_of(t)) {
    case F16: *(__half*)to = __float2half(x); break;
    case BF16: *(__nv_bfloat16*)to = __float2bfloat16(x); break;
    case F64: *(double*)to = x; break;
    case I8: *(int8_t*)to = x != x ? 99 : std::clamp(std::nearbyint(x), -128.0, 127.0); break;
    case I32: *(int*)to = x != x ? 99 : std::nearbyint(x); break;
    default: *(float*)to = x;
  }
}

inline double take(cudaDataType t, const void* from) {
  switch (part_of(t)) {
    case F16: return __half2float(*(__half*)from);
    case BF16: return __bfloat162float(*(__nv_bfloat16*)from);
    case F64: return *(double*)from;
    case I8: return *(int8_t*)from;
    case I32: return *(int*)from;
    default: return *(float*)from;
  }
}

inline long long round_up(long long x, long long unit) { return (x + unit - 1) / unit * unit; }

// How the matrices of a case lie in memory.
struct Placement {
  int pad = 0;    // Added to the least leading dimension.
  int shift = 0;  // Elements between an aligned address and the first one.
  int batch = 1;
  bool pointers = false, planar = false;
};

// A batch of matrices with all that lies between their elements. `bytes` is what the device should hold.
struct Matrix {
  cudaDataType type;
  cublasLtOrder_t order;
  long long rows, columns, ld, step, plane = 0;
  Placement place;
  std::vector<u8> bytes;
  std::unique_ptr<Dev<u8>> device;
  std::unique_ptr<Dev<u8*>> table;
  cublasLtMatrixLayoutOpaque_t layout;

  // With `shared`, all of the batch is one matrix.
  Matrix(cudaDataType type, long long rows, long long columns, Placement place = {},
         cublasLtOrder_t order = COL, bool shared = false)
      : type(type), order(order), rows(rows), columns(columns), place(place) {
    bool tiled = order != COL && order != ROW;
    ld = tiled ? 32 * round_up(rows + place.pad, tile_rows()) : std::max(1ll, order == COL ? rows : columns) + place.pad;
    long long size = ld * (tiled ? (columns + 31) / 32 : order == COL ? columns : rows);
    size += tiled ? 0 : place.pad;
    step = shared ? 0 : size;
    size = place.shift + size * place.batch + 64;
    if (place.planar && parts_of(type) == 2) plane = round_up(size * part_bytes(type), 256);
    bytes.resize(plane ? 2 * plane : size * parts_of(type) * part_bytes(type));
    for (size_t at = 0; at < bytes.size(); at += part_bytes(type)) put(type, &bytes[at], NAN);
    CK(cublasLtMatrixLayoutInit(&layout, type, rows, columns, ld));
    describe(CUBLASLT_MATRIX_LAYOUT_ORDER, order);
    describe(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, place.batch);
    describe(CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, plane);
    if (place.pointers) describe(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, CUBLASLT_BATCH_MODE_POINTER_ARRAY);
    else if (place.batch > 1) describe(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, step);
  }

  template <class V>
  void describe(cublasLtMatrixLayoutAttribute_t attribute, V value) {
    CK(cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof value));
  }

  int tile_rows() const { return order == TURING ? 8 : order == AMPERE ? 32 : 1; }

  long long index(long long i, long long j) const {
    long long group = j / 32 * ld, c = j % 32;
    switch (order) {
      case COL: return i + j * ld;
      case ROW: return i * ld + j;
      case COL32: return group + i * 32 + c;
      case TURING: return group + i / 8 * 256 + i % 2 * 128 + c / 4 * 16 + i % 8 / 2 * 4 + c % 4;
      default: return group + i / 32 * 1024 + ((i % 8 / 2 * 4 + i % 32 / 8) * 2 + i % 2) * 32 + c;
    }
  }

  size_t offset(int b, long long i, long long j, int part = 0) const {
    long long at = place.shift + b * step + index(i, j);
    return plane ? at * part_bytes(type) + part * plane : (at * parts_of(type) + part) * part_bytes(type);
  }

  Number at(int b, long long i, long long j, cublasOperation_t op = N) const {
    if (op != N) std::swap(i, j);
    double imaginary = parts_of(type) == 2 ? take(type, &bytes[offset(b, i, j, 1)]) : 0;
    return {take(type, &bytes[offset(b, i, j)]), op == H ? -imaginary : imaginary};
  }

  void set(int b, long long i, long long j, Number x) {
    put(type, &bytes[offset(b, i, j)], x.real());
    if (parts_of(type) == 2) put(type, &bytes[offset(b, i, j, 1)], x.imag());
  }

  void each(const std::function<void(int, long long, long long)>& visit) const {
    for (int b = 0; b < place.batch; b++)
      for (long long j = 0; j < columns; j++)
        for (long long i = 0; i < rows; i++) visit(b, i, j);
  }

  // The elements that fill up its tiles become zero.
  void clear_padding() {
    for (int b = 0; b < place.batch && order != COL && order != ROW; b++)
      for (long long j = 0; j < round_up(columns, 32); j++)
        for (long long i = 0; i < round_up(rows, tile_rows()); i++)
          if (i >= rows || j >= columns) set(b, i, j, 0);
  }

  void randomise() {
    auto small = [&] { return ((int)rng.below(5) - 2) * (is_integer(type) ? 3 : 0.5); };
    each([&](int b, long long i, long long j) { set(b, i, j, {small(), small()}); });
  }

  // Copies it to the device at the first call.
  void* pointer() {
    if (!device) device = std::make_unique<Dev<u8>>(bytes);
    if (!place.pointers) return device->p + offset(0, 0, 0);
    auto next = [&, b = 0]() mutable { return device->p + offset(b++, 0, 0); };
    if (!table) table = std::make_unique<Dev<u8*>>(generate<u8*>(place.batch, next));
    return table->p;
  }

  // Whether the device holds `bytes`, with each number within `error` * (1 + its size).
  bool matches(const char* what, double error = 0) const {
    std::vector<u8> held = device->get();
    int wrong = 0;
    for (size_t at = 0; at < bytes.size(); at += part_bytes(type)) {
      double got = take(type, &held[at]), want = take(type, &bytes[at]);
      bool same = want != want ? got != got : std::fabs(got - want) <= error * (1 + std::fabs(want));
      if (!same && wrong++ < 4) printf("  %s[%zu] is %g, not %g\n", what, at / part_bytes(type), got, want);
    }
    return !wrong;
  }
};

inline double gelu(double x) { return 0.5 * x * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))); }

inline double gelu_slope(double x) { return (gelu(x + 1e-5) - gelu(x - 1e-5)) / 2e-5; }

struct Types {
  const char* name;
  cublasComputeType_t compute;
  cudaDataType scale, input, output;
};

constexpr Types SINGLE{"f32", CUBLAS_COMPUTE_32F, F32, F32, F32}, DOUBLE{"f64", CUBLAS_COMPUTE_64F, F64, F64, F64};
constexpr Types HALF{"f16", CUBLAS_COMPUTE_32F, F32, F16, F16}, BRAIN{"bf16", CUBLAS_COMPUTE_32F, F32, BF16, BF16};
constexpr Types BYTES{"i8 to i32", CUBLAS_COMPUTE_32I, I32, I8, I32};
constexpr Types QUANTISED{"i8 to i8", CUBLAS_COMPUTE_32I, F32, I8, I8};

#define EPILOGUE(name) CUBLASLT_EPILOGUE_##name
#define MODE(name) CUBLASLT_POINTER_MODE_##name

// One call of cublasLtMatmul.
struct Product {
  Types types = SINGLE;
  long long m = 37, n = 21, k = 19;
  cublasOperation_t op_a = N, op_b = N;
  cublasLtOrder_t order_a = COL, order_b = COL, order_c = COL, order_d = COL;
  Placement place;
  Number alpha = 0.5, beta = -2;
  cublasLtPointerMode_t mode = CUBLASLT_POINTER_MODE_HOST;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  int bias_type = -1, aux_type = -1;
  // Whether the batch has one A, and one of each vector.
  bool shares_a = false, shares_vectors = false;
  bool in_place = false, without_c = false, repeats_c = false, asks_heuristic = true, captured = false;
  size_t workspace_bytes = 1 << 22;

  Product(Types types = SINGLE) : types(types) {
    // NVIDIA's products of bytes want multiples of 4, and A transposed.
    if (types.input == I8) m = 36, n = 20, k = 44, op_a = T;
    if (types.scale == I32) alpha = 1, beta = 1;
    if (parts_of(types.scale) == 2) alpha = {0.5, -1}, beta = {-2, 0.5};
  }

  void check(const std::string& what) const;
};

// Runs the call at once, or as a graph.
inline cublasStatus_t run(bool captured, const std::function<cublasStatus_t(cudaStream_t)>& call) {
  cudaStream_t stream;
  CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (captured) CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  cublasStatus_t status = call(stream);
  if (captured) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CK(cudaStreamEndCapture(stream, &graph));
    CK(cudaGraphInstantiate(&runnable, graph));
    CK(cudaGraphLaunch(runnable, stream));
    CK(cudaStreamSynchronize(stream));
    CK(cudaGraphExecDestroy(runnable));
    CK(cudaGraphDestroy(graph));
  }
  CK(cudaStreamSynchronize(stream));
  CK(cudaStreamDestroy(stream));
  return status;
}

inline void report(const std::string& name, cublasStatus_t status, const std::function<bool()>& is_right) {
  printf("%s: %s\n", name.c_str(), status ? cublasLtGetStatusName(status) : is_right() ? "ok" : "FAIL");
}

// Alpha or beta: one number, or with `count` random ones.
inline Matrix factor(cudaDataType type, Number value, long long count = 0, int batch = 1, bool shared = false) {
  Matrix made(type, count ? count : 1, 1, {count ? int(-count & 3) : 0, 0, batch}, COL, shared || !count);
  if (count) made.randomise();
  else made.set(0, 0, 0, value);
  return made;
}

inline void Product::check(const std::string& what) const {
  int e = epilogue, batch = place.batch;
  bool relu = e & 2, adds_bias = e & 4, relu_back = e & 8, sums_d = e & 16, smooth = e & 32, smooth_back = e & 64;
  bool has_aux = e & 128, sums_a = e & 256, sums_b = e & 512, has_mask = has_aux && (relu || relu_back);

  Matrix a(types.input, op_a == N ? m : k, op_a == N ? k : m, place, order_a, shares_a);
  Matrix b(types.input, op_b == N ? k : n, op_b == N ? n : k, place, order_b);
  Matrix c(types.output, m, n, place, order_c);
  Placement wider = place;
  wider.pad *= 2;
  Matrix apart(types.output, m, n, wider, order_d), &d = in_place ? c : apart;
  a.randomise(), b.randomise();
  bool ignores_c = beta == 0.0 || mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO;
  if (!ignores_c) c.randomise();
  if (repeats_c) c.describe(CUBLASLT_MATRIX_LAYOUT_LD, 0ll);

  bool batches_alpha = mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST && !shares_vectors;
  long long factors = order_d == ROW ? n : m;  // Vectors of them lie along D's order.
  Matrix alphas = factor(types.scale, alpha, mode >= 2 ? factors : 0, batch, !batches_alpha);
  Matrix betas = factor(types.scale, beta, mode == 2 ? factors : 0, batch, true);
  auto usual_bias = types.output == I8 ? types.scale : types.output;
  long long length = sums_b ? n : m;
  Matrix bias(bias_type < 0 ? usual_bias : cudaDataType(bias_type), length, 1,
              {int(-length & 7), place.shift, batch}, COL, shares_vectors);
  if (adds_bias) bias.randomise();
  Matrix aux(aux_type < 0 ? types.output : cudaDataType(aux_type), m, n, {int(-m & 7) + 8, 0, batch});
  aux.step = aux.ld * n;
  if (smooth_back) aux.randomise();
  long long mask_ld = round_up(m, 128) + 128;
  std::vector<u8> mask = generate<u8>(mask_ld / 8 * n * batch + 1, [] { return rng.next(); });
  Dev<u8> device_mask(mask);

  cublasLtMatmulDesc_t call;
  CK(cublasLtMatmulDescCreate(&call, types.compute, types.scale));
  auto describe = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    CK(cublasLtMatmulDescSetAttribute(call, attribute, &value, sizeof value));
  };
  describe(CUBLASLT_MATMUL_DESC_TRANSA, op_a);
  describe(CUBLASLT_MATMUL_DESC_TRANSB, op_b);
  describe(CUBLASLT_MATMUL_DESC_POINTER_MODE, mode);
  describe(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (batch > 1 && batches_alpha) describe(CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, alphas.step);
  bool has_bias = adds_bias || sums_d || sums_a || sums_b;
  if (has_bias) {
    describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.pointer());
    describe(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, bias_type);
    if (batch > 1) describe(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias.step);
  }
  if (has_aux) {
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, has_mask ? device_mask.p : aux.pointer());
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, has_mask ? mask_ld : aux.ld);
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, aux_type);
    if (batch > 1) describe(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, has_mask ? mask_ld * n : aux.step);
  }

  cublasLtMatmulHeuristicResult_t found;
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  if (asks_heuristic) {
    cublasLtMatmulPreference_t wishes;
    CK(cublasLtMatmulPreferenceCreate(&wishes));
    CK(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, 8));
    const Matrix* all[] = {&a, &b, &c, &d};
    for (int which = 0; which < 4; which++) {
      u32 start = all[which]->offset(0, 0, 0) | 256, alignment = start & -start;
      auto attribute = cublasLtMatmulPreferenceAttributes_t(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + which);
      CK(cublasLtMatmulPreferenceSetAttribute(wishes, attribute, &alignment, 4));
    }
    int count = 0;
    status = cublasLtMatmulAlgoGetHeuristic(lt, call, &a.layout, &b.layout, &c.layout, &d.layout, wishes, 1, &found, &count);
    CK(!status && count != 1);
    CK(cublasLtMatmulPreferenceDestroy(wishes));
  }
  static u8* workspace = (new Dev<u8>(1 << 22))->p;
  void *pa = a.pointer(), *pb = b.pointer(), *pc = without_c ? nullptr : c.pointer(), *pd = d.pointer();
  void* p_alpha = mode ? alphas.pointer() : alphas.bytes.data();
  void* p_beta = mode == 1 || mode == 2 ? betas.pointer() : mode == 3 ? nullptr : betas.bytes.data();
  if (!status) status = run(captured, [&](cudaStream_t stream) {
    return cublasLtMatmul(lt, call, p_alpha, pa, &a.layout, pb, &b.layout, p_beta, pc, &c.layout, pd, &d.layout,
                          asks_heuristic ? &found.algo : nullptr, workspace_bytes ? workspace : nullptr,
                          workspace_bytes, stream);
  });
  CK(cublasLtMatmulDescDestroy(call));

  report(types.name + (" " + what), status, [&] {
    std::vector<Number> sums(batch * length);
    std::vector<u8> held_mask = device_mask.get();
    int wrong_bits = 0;
    d.each([&](int z, long long i, long long j) {
      Number x = 0;
      for (long long l = 0; l < k; l++) {
        Number left = a.at(z, i, l, op_a), right = b.at(z, l, j, op_b);
        x += left * right;
        if (sums_a && j == 0) sums[z * length + i] += left;
        if (sums_b && i == 0) sums[z * length + j] += right;
      }
      long long along = order_d == ROW ? j : i;
      x *= alphas.at(z, mode >= 2 ? along : 0, 0);
      if (!ignores_c) x += betas.at(z, mode == 2 ? along : 0, 0) * c.at(z, i, repeats_c ? 0 : j);
      if (adds_bias) x += bias.at(z, i, 0);
      long long bit = (z * n + j) * mask_ld + i;
      if (relu && has_aux && (held_mask[bit / 8] >> bit % 8 & 1) != (x.real() >= 0) && wrong_bits++ < 4)
        printf("  the mask is wrong at (%lld, %lld), for %g\n", i, j, x.real());
      if (smooth && has_aux) aux.set(z, i, j, x);
      if (relu) x = std::max(x.real(), 0.0);
      if (smooth) x = gelu(x.real());
      if (relu_back) x *= mask[bit / 8] >> bit % 8 & 1;
      if (smooth_back) x *= gelu_slope(aux.at(z, i, j).real());
      if (sums_d) sums[z * length + i] += x;
      d.set(z, i, j, x);
    });
    d.clear_padding();
    if (has_bias && !adds_bias) bias.each([&](int z, long long i, long long) { bias.set(z, i, 0, sums[z * length + i]); });
    // NVIDIA's tanh is an approximation, and 16-bit results may be rounded more than once.
    double error = types.output == BF16 || types.output == CB16 ? 1e-2 : part_of(types.output) == F16 ? 2e-3 : 0;
    if (smooth || smooth_back) error += 2e-3;
    return d.matches("D", error) & !wrong_bits & (!has_bias || bias.matches("bias", sums_d ? 8 * error : error)) &
           (!has_aux || has_mask || aux.matches("aux", error));
  });
}

// Checks a copy of a case in which some statements have changed `p`, and names it by them.
#define WITH(base, ...)    \
  do {                     \
    auto p = base;         \
    __VA_ARGS__;           \
    p.check(#__VA_ARGS__); \
  } while (0)

// One call of cublasLtMatrixTransform.
struct Transform {
  cudaDataType scale = F32, type_a = F32, type_b = F32, type_c = F32;
  long long m = 37, n = 45;
  cublasOperation_t op_a = N, op_b = N;
  cublasLtOrder_t order_a = COL, order_b = COL, order_c = COL;
  Placement place;
  Number alpha = 3, beta = -2;
  bool on_device = false, without_a = false, without_b = false, in_place = false, captured = false;

  void all(cudaDataType type) { type_a = type_b = type_c = type; }

  void check(const std::string& what) const {
    Matrix a(type_a, op_a == N ? m : n, op_a == N ? n : m, place, order_a);
    Matrix b(type_b, op_b == N ? m : n, op_b == N ? n : m, place, order_b);
    Matrix apart(type_c, m, n, place, order_c), &c = in_place ? a : apart;
    if (alpha != 0.0) a.randomise();
    if (beta != 0.0) b.randomise();
    Matrix alphas = factor(scale, alpha), betas = factor(scale, beta);
    cublasLtMatrixTransformDesc_t call;
    CK(cublasLtMatrixTransformDescCreate(&call, scale));
    int mode = on_device;
    CK(cublasLtMatrixTransformDescSetAttribute(call, CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE, &mode, 4));
    CK(cublasLtMatrixTransformDescSetAttribute(call, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, &op_a, 4));
    CK(cublasLtMatrixTransformDescSetAttribute(call, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, &op_b, 4));
    void *pa = without_a ? nullptr : a.pointer(), *pb = without_b ? nullptr : b.pointer(), *pc = c.pointer();
    void* p_alpha = on_device ? alphas.pointer() : alphas.bytes.data();
    void* p_beta = on_device ? betas.pointer() : betas.bytes.data();
    cublasStatus_t status = run(captured, [&](cudaStream_t stream) {
      return cublasLtMatrixTransform(lt, call, p_alpha, pa, pa ? &a.layout : nullptr, p_beta, pb,
                                     pb ? &b.layout : nullptr, pc, &c.layout, stream);
    });
    CK(cublasLtMatrixTransformDescDestroy(call));
    report(what, status, [&] {
      c.each([&](int z, long long i, long long j) {
        Number left = alpha == 0.0 || without_a ? 0 : alpha * a.at(z, i, j, op_a);
        Number x = beta == 0.0 || without_b ? left : left + beta * b.at(z, i, j, op_b);
        // Unlike a product, it cuts integers towards zero and lets them wrap.
        c.set(z, i, j, type_c == I8 ? int8_t(int(x.real())) : type_c == I32 ? int(x.real()) : x);
      });
      c.clear_padding();
      return c.matches("C");
    });
  }
};
