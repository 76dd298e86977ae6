// flags: -lcublasLt -lcublas
// cuBLASLt's handles and algorithms, and its answers to bad arguments.

#include <cublas_v2.h>

#include "lt.h"

#define TRY(...) printf("%s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

float* memory;

// The arguments of a good call, for a case to spoil.
struct Call {
  cublasLtHandle_t handle = lt;
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatrixTransformDescOpaque_t transform;
  cublasLtMatmulPreferenceOpaque_t wishes;
  cublasLtMatrixLayoutOpaque_t layouts[4];
  cublasLtMatrixLayout_t a = layouts, b = layouts + 1, c = layouts + 2, d = layouts + 3;
  cublasLtMatmulDesc_t operation = &product;
  double scalars[2] = {1.0000001, 0};  // Not 0 as any type.
  void *alpha = scalars, *beta = scalars, *A = memory, *B = memory + 4096, *C = memory + 8192, *D = memory + 12288;
  void *extra = memory + 16384, *workspace = nullptr;
  size_t workspace_bytes = 0;
  int wanted = 1;

  Call() {
    CK(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, F32));
    CK(cublasLtMatrixTransformDescInit(&transform, F32));
    CK(cublasLtMatmulPreferenceInit(&wishes));
    for (auto& layout : layouts) CK(cublasLtMatrixLayoutInit(&layout, F32, 16, 16, 16));
  }

  template <class V>
  void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, V value) {
    CK(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value));
  }

  template <class V>
  void set(cublasLtMatmulDescAttributes_t attribute, V value) {
    CK(cublasLtMatmulDescSetAttribute(&product, attribute, &value, sizeof value));
  }

  template <class V>
  void all(cublasLtMatrixLayoutAttribute_t attribute, V value) {
    for (auto& layout : layouts) set(&layout, attribute, value);
  }

  cublasStatus_t search(cublasLtMatmulHeuristicResult_t* found, int* count) {
    return cublasLtMatmulAlgoGetHeuristic(handle, operation, a, b, c, d, &wishes, wanted, found, count);
  }

  cublasStatus_t multiply(const cublasLtMatmulAlgo_t* algorithm = nullptr) {
    return cublasLtMatmul(handle, operation, alpha, A, a, B, b, beta, C, c, D, d, algorithm, workspace, workspace_bytes, 0);
  }

  void product_statuses(const char* name) {
    cublasLtMatmulHeuristicResult_t found;
    int count = 0, status = search(&found, &count);
    printf("%s: heuristic %d with %d, product %d\n", name, status, count, multiply());
    CK(cudaDeviceSynchronize());
  }

  void transform_status(const char* name) {
    printf("%s: transform %d\n", name, cublasLtMatrixTransform(handle, &transform, alpha, A, a, beta, B, b, C, c, 0));
    CK(cudaDeviceSynchronize());
  }
};

#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name
#define DESC(name) CUBLASLT_MATMUL_DESC_##name
#define ENDING(name) set(DESC(EPILOGUE), CUBLASLT_EPILOGUE_##name)
#define CASE(function, name, ...) \
  {                               \
    struct : Call {               \
      void spoil() { __VA_ARGS__; } \
    } call;                       \
    call.spoil();                 \
    call.function(name);          \
  }
#define PRODUCT(...) CASE(product_statuses, #__VA_ARGS__, __VA_ARGS__)
#define TRANSFORM(...) CASE(transform_status, #__VA_ARGS__, __VA_ARGS__)

void products() {
  PRODUCT((void)0)
  PRODUCT(handle = nullptr)
  PRODUCT(a = nullptr)
  PRODUCT(c = nullptr)
  PRODUCT(d = nullptr)
  PRODUCT(A = nullptr)
  PRODUCT(B = nullptr)
  PRODUCT(C = nullptr)
  PRODUCT(C = nullptr, beta = scalars + 1)
  PRODUCT(D = nullptr)
  PRODUCT(A = B = C = D = nullptr, all(LAYOUT(ROWS), 0ll), all(LAYOUT(COLS), 0ll))
  PRODUCT(A = B = nullptr, set(a, LAYOUT(COLS), 0ll), set(b, LAYOUT(ROWS), 0ll))
  PRODUCT(wanted = 0)
  PRODUCT(wanted = -1)
  PRODUCT(workspace_bytes = 1024)
  PRODUCT(set(a, LAYOUT(ROWS), 8ll))
  PRODUCT(set(a, LAYOUT(COLS), 8ll))
  PRODUCT(set(b, LAYOUT(COLS), 8ll))
  PRODUCT(set(c, LAYOUT(COLS), 8ll))
  PRODUCT(set(d, LAYOUT(ROWS), 8ll))
  PRODUCT(set(a, LAYOUT(LD), 8ll))
  PRODUCT(set(a, LAYOUT(LD), 0ll))
  PRODUCT(set(b, LAYOUT(LD), -16ll))
  PRODUCT(set(c, LAYOUT(LD), 8ll))
  PRODUCT(set(c, LAYOUT(LD), 0ll))
  PRODUCT(set(d, LAYOUT(LD), 8ll))
  PRODUCT(set(d, LAYOUT(LD), 0ll))
  PRODUCT(D = C, set(d, LAYOUT(LD), 32ll))
  PRODUCT(set(a, LAYOUT(TYPE), F16))
  PRODUCT(set(c, LAYOUT(TYPE), F16))
  PRODUCT(set(d, LAYOUT(TYPE), F16))
  PRODUCT(all(LAYOUT(TYPE), F64))
  PRODUCT(all(LAYOUT(TYPE), CUDA_R_8U))
  PRODUCT(all(LAYOUT(TYPE), 99))
  PRODUCT(set(a, LAYOUT(ORDER), 9))
  PRODUCT(set(c, LAYOUT(ORDER), ROW))
  PRODUCT(all(LAYOUT(ORDER), COL32), all(LAYOUT(LD), 512ll))
  PRODUCT(set(a, LAYOUT(BATCH_COUNT), 2))
  PRODUCT(set(d, LAYOUT(BATCH_COUNT), 2))
  PRODUCT(all(LAYOUT(BATCH_COUNT), 2), all(LAYOUT(STRIDED_BATCH_OFFSET), 256ll), set(a, LAYOUT(BATCH_COUNT), 1))
  PRODUCT(set(a, LAYOUT(BATCH_MODE), 1))
  PRODUCT(set(DESC(SCALE_TYPE), F64))
  PRODUCT(set(DESC(SCALE_TYPE), F16))
  PRODUCT(set(DESC(COMPUTE_TYPE), CUBLAS_COMPUTE_64F))
  PRODUCT(set(DESC(COMPUTE_TYPE), CUBLAS_COMPUTE_16F), set(DESC(SCALE_TYPE), F16))
  PRODUCT(set(DESC(COMPUTE_TYPE), CUBLAS_COMPUTE_16F), all(LAYOUT(TYPE), F16))
  PRODUCT(set(DESC(COMPUTE_TYPE), CUBLAS_COMPUTE_32F_FAST_TF32), all(LAYOUT(TYPE), F16))
  PRODUCT(set(DESC(COMPUTE_TYPE), CUBLAS_COMPUTE_32F_FAST_16F), all(LAYOUT(TYPE), BF16))
  PRODUCT(set(DESC(COMPUTE_TYPE), CUBLAS_COMPUTE_32I), set(a, LAYOUT(TYPE), I8), set(b, LAYOUT(TYPE), I8), set(c, LAYOUT(TYPE), I32), set(d, LAYOUT(TYPE), I32))
  PRODUCT(set(DESC(TRANSC), T))
  PRODUCT(set(DESC(FILL_MODE), CUBLAS_FILL_MODE_LOWER))
  PRODUCT(set(DESC(POINTER_MODE), 7))
  PRODUCT(set(DESC(SM_COUNT_TARGET), 2))
  PRODUCT(set(DESC(A_SCALE_POINTER), extra))
  PRODUCT(set(DESC(D_SCALE_POINTER), extra))
  PRODUCT(set(DESC(AMAX_D_POINTER), extra))
  PRODUCT(set(DESC(A_SCALE_MODE), 3))
  PRODUCT(set(DESC(FAST_ACCUM), int8_t(1)))
  PRODUCT(set(DESC(EPILOGUE), 0))
  PRODUCT(set(DESC(EPILOGUE), 3))
  PRODUCT(set(DESC(EPILOGUE), 34))
  PRODUCT(ENDING(BIAS))
  PRODUCT(ENDING(BGRADA))
  PRODUCT(set(DESC(BIAS_POINTER), extra))
  PRODUCT(ENDING(BIAS), set(DESC(BIAS_POINTER), extra), set(DESC(BIAS_DATA_TYPE), F64))
  PRODUCT(ENDING(BIAS), set(DESC(BIAS_POINTER), extra), all(LAYOUT(ORDER), ROW))
  PRODUCT(ENDING(RELU_AUX), set(DESC(EPILOGUE_AUX_POINTER), extra))
  PRODUCT(ENDING(RELU_AUX), set(DESC(EPILOGUE_AUX_POINTER), extra), set(DESC(EPILOGUE_AUX_LD), 64ll))
  PRODUCT(ENDING(GELU_AUX), set(DESC(EPILOGUE_AUX_POINTER), extra), set(DESC(EPILOGUE_AUX_LD), 8ll))
  PRODUCT(ENDING(GELU_AUX), set(DESC(EPILOGUE_AUX_POINTER), extra), set(DESC(EPILOGUE_AUX_LD), 17ll))
  PRODUCT(ENDING(DGELU), set(DESC(EPILOGUE_AUX_LD), 16ll))
  PRODUCT(ENDING(RELU), all(LAYOUT(BATCH_COUNT), 2), all(LAYOUT(BATCH_MODE), 1))
  PRODUCT(ENDING(GELU_AUX), set(DESC(EPILOGUE_AUX_POINTER), extra), set(DESC(EPILOGUE_AUX_LD), 16ll), set(DESC(EPILOGUE_AUX_DATA_TYPE), F16))
  PRODUCT(set(DESC(POINTER_MODE), 3), alpha = extra, set(DESC(ALPHA_VECTOR_BATCH_STRIDE), 16ll))
}

void transforms() {
  TRANSFORM((void)0)
  TRANSFORM(handle = nullptr)
  TRANSFORM(B = nullptr, beta = scalars + 1)
  TRANSFORM(C = nullptr)
  TRANSFORM(c = nullptr)
  TRANSFORM(set(a, LAYOUT(ROWS), 8ll))
  TRANSFORM(set(b, LAYOUT(COLS), 8ll))
  TRANSFORM(set(b, LAYOUT(COLS), 8ll), beta = scalars + 1)
  TRANSFORM(set(c, LAYOUT(ROWS), 8ll))
  TRANSFORM(set(a, LAYOUT(LD), 8ll))
  TRANSFORM(set(a, LAYOUT(LD), 0ll))
  TRANSFORM(set(c, LAYOUT(ORDER), COL32))
  TRANSFORM(set(c, LAYOUT(ORDER), 9))
  TRANSFORM(all(LAYOUT(TYPE), 99))
  TRANSFORM(all(LAYOUT(ROWS), 0ll))
}

// Which algorithms there are is the library's own affair, so only what holds for any is printed.
void algorithms() {
  Call call;
  cublasLtMatmulHeuristicResult_t found[8], checked;
  int count = 0, ids[100];
  call.wanted = 8;
  TRY(call.search(found, &count));
  VAL(count >= 1 && count <= 8);
  VAL(found[0].state);
  VAL(found[0].workspaceSize);
  VAL(found[0].wavesCount > 0);
  cublasLtMatmulAlgo_t best = found[0].algo, made;
  TRY(cublasLtMatmulAlgoCheck(lt, call.operation, call.a, call.b, call.c, call.d, &best, &checked));
  VAL(checked.workspaceSize);
  TRY(cublasLtMatmulAlgoCheck(lt, call.operation, call.a, call.b, call.c, call.d, nullptr, &checked));

  TRY(cublasLtMatmulAlgoGetIds(lt, CUBLAS_COMPUTE_32F, F32, F32, F32, F32, F32, 0, ids, &count));
  TRY(cublasLtMatmulAlgoGetIds(lt, CUBLAS_COMPUTE_32F, F32, F64, F32, F16, F32, 100, ids, &count));
  VAL(count);
  TRY(cublasLtMatmulAlgoGetIds(lt, CUBLAS_COMPUTE_32F, F32, F32, F32, F32, F32, 100, ids, &count));
  int id = -1;
  size_t size;
  TRY(cublasLtMatmulAlgoConfigGetAttribute(&best, CUBLASLT_ALGO_CONFIG_ID, &id, 4, &size));
  VAL(std::count(ids, ids + count, id));
  TRY(cublasLtMatmulAlgoInit(lt, CUBLAS_COMPUTE_32F, F32, F32, F32, F32, F32, 9999, &made));
  TRY(cublasLtMatmulAlgoInit(lt, CUBLAS_COMPUTE_32F, F32, F64, F32, F16, F32, id, &made));
  TRY(cublasLtMatmulAlgoInit(lt, CUBLAS_COMPUTE_32F, F32, F32, F32, F32, F32, id, nullptr));
  TRY(cublasLtMatmulAlgoInit(lt, CUBLAS_COMPUTE_32F, F32, F32, F32, F32, F32, id, &made));

  // An algorithm is rebuilt from its attributes, as programs do that keep what they have tuned.
  for (int number = 1; number < 9; number++) {
    auto attribute = cublasLtMatmulAlgoConfigAttributes_t(number);
    u64 usual = 0, value = 0;
    CK(cublasLtMatmulAlgoConfigGetAttribute(&made, attribute, nullptr, 0, &size));
    CK(cublasLtMatmulAlgoConfigGetAttribute(&made, attribute, &usual, size, nullptr));
    CK(cublasLtMatmulAlgoConfigGetAttribute(&best, attribute, &value, size, nullptr));
    printf("configuration %d: %zu bytes, default %llu, set %d, with 1 byte %d\n", number, size, usual,
           cublasLtMatmulAlgoConfigSetAttribute(&made, attribute, &value, size),
           cublasLtMatmulAlgoConfigSetAttribute(&made, attribute, &value, 1));
  }
  TRY(cublasLtMatmulAlgoConfigSetAttribute(&made, CUBLASLT_ALGO_CONFIG_ID, &id, 4));
  TRY(cublasLtMatmulAlgoConfigGetAttribute(&made, cublasLtMatmulAlgoConfigAttributes_t(99), &id, 4, &size));
  TRY(cublasLtMatmulAlgoCheck(lt, call.operation, call.a, call.b, call.c, call.d, &made, &checked));
  TRY(call.multiply(&made));
  for (int number : {0, 1, 2, 3, 4, 5, 7, 10, 11, 12, 14, 15, 16, 17, 18, 19, 21, 99}) {
    auto attribute = cublasLtMatmulAlgoCapAttributes_t(number);
    u64 value;
    size = 0;
    int query = cublasLtMatmulAlgoCapGetAttribute(&best, attribute, nullptr, 0, &size);
    printf("ability %d: query %d, %zu bytes", number, query, size);
    printf(", get %d", cublasLtMatmulAlgoCapGetAttribute(&best, attribute, &value, size, &size));
    printf(", with 1 byte %d\n", cublasLtMatmulAlgoCapGetAttribute(&best, attribute, &value, 1, &size));
  }
  TRY(cublasLtMatmulAlgoCapGetAttribute(&best, CUBLASLT_ALGO_CAP_TILE_IDS, nullptr, 0, &size));
  TRY(cublasLtMatmulAlgoCapGetAttribute(&best, CUBLASLT_ALGO_CAP_STAGES_IDS, nullptr, 0, &size));

  u32 limited = CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID;
  CK(cublasLtMatmulPreferenceSetAttribute(&call.wishes, CUBLASLT_MATMUL_PREF_SEARCH_MODE, &limited, 4));
  call.wanted = 1, found[0].algo = made;
  TRY(call.search(found, &count));
  VAL(count);

  u32 tile = 9999;
  TRY(cublasLtMatmulAlgoConfigSetAttribute(&made, CUBLASLT_ALGO_CONFIG_TILE_ID, &tile, 4));
  TRY(cublasLtMatmulAlgoCheck(lt, call.operation, call.a, call.b, call.c, call.d, &made, &checked));
  TRY(call.multiply(&made));
  call.set(call.a, LAYOUT(ROWS), 8ll);
  TRY(cublasLtMatmulAlgoCheck(lt, call.operation, call.a, call.b, call.c, call.d, &best, &checked));
}

int main(int argc, char** argv) {
  start(argc, argv);
  Dev<float> room(1 << 15);
  memory = room;
  TRY(cublasLtCreate(&lt));
  products();
  transforms();
  algorithms();
  CK(cublasLtLoggerSetCallback([](int level, const char* function, const char*) { printf("  level %d from %s\n", level, function); }));
  CK(cublasLtLoggerOpenFile("/dev/null"));
  CK(cublasLtLoggerSetLevel(1));
  PRODUCT(set(a, LAYOUT(ROWS), 8ll))
  CK(cublasLtLoggerSetLevel(0));
  TRY(cublasLtDestroy(lt));

  cublasHandle_t heavy;
  CK(cublasCreate(&heavy));
  lt = (cublasLtHandle_t)heavy;
  Product().check("with a handle of cuBLAS");
  CK(cublasDestroy(heavy));
}
