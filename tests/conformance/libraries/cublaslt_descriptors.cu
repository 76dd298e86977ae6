// flags: -lcublasLt
// cuBLASLt's descriptors: each attribute's size and default, and bad arguments.
// It needs the header of CUDA 13.

#include "lt.h"

#define TRY(...) printf("%s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

template <class D, class A>
void attributes(const char* name, D* descriptor, int end, cublasStatus_t (*set)(D*, A, const void*, size_t),
                cublasStatus_t (*get)(D*, A, void*, size_t, size_t*), std::vector<int> skipped = {}) {
  for (int id = 0; id < end; id++) {
    if (std::count(skipped.begin(), skipped.end(), id)) continue;
    A attribute = A(id);
    size_t size = 77, written = 77;
    u64 usual[2] = {}, value[2] = {};
    int status = get(descriptor, attribute, nullptr, 0, &size);
    printf("%s %d: query %d", name, id, status);
    if (status) {
      printf(", set %d\n", set(descriptor, attribute, value, 4));
      continue;
    }
    CK(get(descriptor, attribute, usual, size, &written));
    printf(", %zu bytes, wrote %zu, default %llx", size, written, usual[0]);
    for (size_t other : {size - 1, size + 1}) {
      written = 77;
      int got = get(descriptor, attribute, value, other, &written);
      printf(", with %zu get %d (%zu) set %d", other, got, written, set(descriptor, attribute, usual, other));
    }
    u64 tried = 0x0102030405060708 + id, back = 0;
    CK(set(descriptor, attribute, &tried, size));
    CK(get(descriptor, attribute, &back, size, nullptr));
    printf(", keeps %llx\n", back);
  }
  u64 value = 0;
  size_t size;
  printf("%s with null: %d %d %d %d %d\n", name, set(descriptor, A(0), nullptr, 4),
         get(descriptor, A(0), nullptr, 4, &size), get(descriptor, A(0), &value, 0, nullptr),
         set(descriptor, A(99), &value, 4), get(descriptor, A(99), &value, 4, &size));
}

// The same for a descriptor of the library's and for one in the program's memory.
#define DESCRIPTOR(Name, end, skipped, ...)                                                       \
  {                                                                                               \
    cublasLt##Name##_t made;                                                                      \
    cublasLt##Name##Opaque_t own, copy;                                                           \
    TRY(cublasLt##Name##Create(&made, ##__VA_ARGS__));                                            \
    attributes(#Name, made, end, cublasLt##Name##SetAttribute, cublasLt##Name##GetAttribute, skipped); \
    TRY(cublasLt##Name##Destroy(made));                                                           \
    TRY(cublasLt##Name##Destroy(nullptr));                                                        \
    TRY(cublasLt##Name##Init_internal(&own, 8, ##__VA_ARGS__));                                   \
    TRY(cublasLt##Name##Init(&own, ##__VA_ARGS__));                                               \
    copy = own;                                                                                   \
    memset(&own, 0xff, sizeof own);                                                               \
    attributes("copied " #Name, &copy, 2, cublasLt##Name##SetAttribute, cublasLt##Name##GetAttribute); \
  }

int logged[8];

void note(int level, const char* function, const char* message) { logged[level] += *function && *message; }

void log_calls(const char* setting) {
  memset(logged, 0, sizeof logged);
  cublasLtMatmulPreferenceOpaque_t wishes;
  u64 value = 0;
  CK(cublasLtMatmulPreferenceInit(&wishes));
  CK(cublasLtMatmulPreferenceSetAttribute(&wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &value, 8));
  printf("%s: %d\n", setting, logged[5] > 0);
}

void logging() {
  FILE* file = tmpfile();
  TRY(cublasLtLoggerSetFile(file));
  TRY(cublasLtLoggerSetLevel(5));
  log_calls("to a file");
  fflush(file);
  VAL(ftell(file) > 0);
  TRY(cublasLtLoggerOpenFile("/no/such/folder/log"));
  TRY(cublasLtLoggerOpenFile("/dev/null"));
  TRY(cublasLtLoggerSetCallback(note));
  for (int level : {0, 1, 5, 6, 7, -1}) {
    printf("level %d -> %d\n", level, cublasLtLoggerSetLevel(level));
    log_calls("level");
  }
  for (int mask : {0, 1, 16, 17, 64, -1}) {
    printf("mask %d -> %d\n", mask, cublasLtLoggerSetMask(mask));
    log_calls("mask");
  }
  TRY(cublasLtLoggerSetLevel(5));
  TRY(cublasLtLoggerSetCallback(nullptr));
  log_calls("no callback");
  TRY(cublasLtLoggerSetCallback(note));
  TRY(cublasLtLoggerSetFile(nullptr));
  log_calls("no file");
  TRY(cublasLtLoggerForceDisable());
  TRY(cublasLtLoggerSetLevel(5));
  log_calls("disabled");
}

int main(int argc, char** argv) {
  start(argc, argv);
  for (int status : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16, 2})
    printf("%s: %s\n", cublasLtGetStatusName(cublasStatus_t(status)), cublasLtGetStatusString(cublasStatus_t(status)));
  int part[4];
  for (int which = 0; which < 4; which++) TRY(cublasLtGetProperty(libraryPropertyType(which), part + which));
  VAL(part[0] == CUBLAS_VER_MAJOR);
  VAL(cublasLtGetVersion() == size_t(part[0] * 10000 + part[1] * 100 + part[2]));
  VAL(cublasLtGetCudartVersion() / 1000 == CUBLAS_VER_MAJOR);
  size_t capacity;
  TRY(cublasLtHeuristicsCacheGetCapacity(&capacity));
  VAL(capacity);
  for (size_t wanted : {0, 12, 1000, 1024}) {
    CK(cublasLtHeuristicsCacheSetCapacity(wanted));
    CK(cublasLtHeuristicsCacheGetCapacity(&capacity));
    VAL(wanted ? capacity >= wanted : capacity);
  }
  TRY(cublasLtHeuristicsCacheGetCapacity(nullptr));

  // The numbers that are skipped are those that the header leaves out.
  DESCRIPTOR(MatrixLayout, 9, {}, F16, 5, 7, 11)
  DESCRIPTOR(MatmulDesc, 38, (std::vector{9, 16, 27, 28, 29, 30}), CUBLAS_COMPUTE_32F, F32)
  DESCRIPTOR(MatrixTransformDesc, 4, {}, F64)
  DESCRIPTOR(MatmulPreference, 13, (std::vector{2, 4, 10, 11}))
#if CUBLAS_VER_MAJOR >= 13
  DESCRIPTOR(EmulationDesc, 6, {})
#endif

  cublasLtMatrixLayout_t layout;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixTransformDesc_t transform;
  TRY(cublasLtMatrixLayoutCreate(&layout, cudaDataType(99), 1, 1, 1));
  TRY(cublasLtMatrixLayoutCreate(&layout, F32, 9, 1, 1));
  TRY(cublasLtMatrixLayoutCreate(&layout, F32, 1, 1, -1));
  TRY(cublasLtMatrixLayoutCreate(&layout, F32, 1ull << 40, 0, 0));
  TRY(cublasLtMatmulDescCreate(&product, cublasComputeType_t(99), F32));
  TRY(cublasLtMatmulDescCreate(&product, cublasComputeType_t(CUDA_R_32F), F32));
  TRY(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, cudaDataType(99)));
  TRY(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, F64));
  TRY(cublasLtMatrixTransformDescCreate(&transform, cudaDataType(99)));
  logging();
}
