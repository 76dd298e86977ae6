// flags: -lcublas
// The `Ex` routines with every combination of data types: which they take, and their results.

#include <array>

#include "blas.h"

struct Type {
  cudaDataType id;
  const char* name;
  int parts;
  void (*put)(void*, int, double);
  double (*get)(const void*, int);

  operator cudaDataType() const { return id; }
};

template <class R>
constexpr Type type(cudaDataType id, const char* name, int parts = 1) {
  return {id, name, parts, [](void* array, int at, double value) { ((R*)array)[at] = number<R>(value); },
          [](const void* array, int at) -> double { return (std::conditional_t<sizeof(R) == 2, float, R>)((const R*)array)[at]; }};
}

const Type TYPES[] = {
    type<half>(CUDA_R_16F, "f16"),    type<__nv_bfloat16>(CUDA_R_16BF, "bf16"), type<float>(CUDA_R_32F, "f32"),
    type<double>(CUDA_R_64F, "f64"),  type<float>(CUDA_C_32F, "c32", 2),        type<double>(CUDA_C_64F, "c64", 2),
    type<int8_t>(CUDA_R_8I, "i8"),    type<int>(CUDA_R_32I, "i32"),             type<int8_t>(CUDA_C_8I, "c8", 2),
    type<half>(CUDA_C_16F, "c16", 2), type<__nv_bfloat16>(CUDA_C_16BF, "cb16", 2)};

// Up to five operands, in host memory that the device can reach.
const int LENGTH = 64, BYTES = 16 * LENGTH;
char* memory;
void *a, *b, *c, *d, *e;

// `operands` gives each operand's type, as a place in the call's list of types.
template <int COUNT, class Call>
void combinations(const char* name, std::vector<int> operands, Call call, std::vector<double> firsts = {}) {
  std::array<Type, COUNT> types;
  const int choices = std::size(TYPES);
  // Later passes try only what the first found.
  static std::vector<std::array<Type, COUNT>> taken;
  const int tried = taken.empty() ? std::pow(choices, COUNT) : 0;
  auto fill = [&] {
    Rng source{5};
    for (size_t operand = 0; operand < operands.size(); operand++) {
      const Type& type = types[operands[operand]];
      for (int at = 0; at < LENGTH * type.parts; at++) {
        double value = at == 0 && operand < firsts.size() ? firsts[operand] : (int)source.below(5) - 2;
        type.put(memory + operand * BYTES, at, value);
      }
    }
  };
  // Numbers that are left from another type might be infinite, and then rotmg never ends.
  auto clear = [] { CK(cudaDeviceSynchronize()); memset(memory, 0, 5 * BYTES); };
  clear();
  quietly([&] {
    for (int index = 0; index < tried; index++) {
      for (int at = 0, rest = index; at < COUNT; at++, rest /= choices) types[at] = TYPES[rest % choices];
      if (call(types) != CUBLAS_STATUS_NOT_SUPPORTED) taken.push_back(types), clear();
    }
    return 0;
  });
  for (auto& combination : taken) {
    types = combination;
    std::string title = name;
    for (auto& type : types) title = title + " " + type.name;
    CK(cudaDeviceSynchronize());
    fill();
    if (int status = quietly([&] { return call(types); })) {
      printf("%s -> %d\n", title.c_str(), status);
      continue;
    }
    CK(cudaDeviceSynchronize());
    Line line(title, 8);
    for (size_t operand = 0; operand < operands.size(); operand++) {
      const Type& type = types[operands[operand]];
      for (int at = 0; at < LENGTH * type.parts; at++) line.add(type.get(memory + operand * BYTES, at));
    }
  }
}

#define CALL(...) [&](auto& t) { return __VA_ARGS__; }

void vectors() {
  const int n = 9;
  combinations<4>("AxpyEx", {0, 1, 2}, CALL(SIZED(cublasAxpyEx)(h, n, a, t[0], b, t[1], 2, c, t[2], 3, t[3])), {3});
  combinations<3>("ScalEx", {0, 1}, CALL(SIZED(cublasScalEx)(h, n, a, t[0], b, t[1], 2, t[2])), {3});
  combinations<2>("CopyEx", {0, 1}, CALL(SIZED(cublasCopyEx)(h, n, a, t[0], 2, b, t[1], -3)));
  combinations<2>("SwapEx", {0, 1}, CALL(SIZED(cublasSwapEx)(h, n, a, t[0], 2, b, t[1], -3)));
  combinations<4>("DotEx", {0, 1, 2}, CALL(SIZED(cublasDotEx)(h, n, a, t[0], 2, b, t[1], 3, c, t[2], t[3])));
  combinations<4>("DotcEx", {0, 1, 2}, CALL(SIZED(cublasDotcEx)(h, n, a, t[0], 2, b, t[1], 3, c, t[2], t[3])));
  combinations<3>("Nrm2Ex", {0, 1}, CALL(SIZED(cublasNrm2Ex)(h, n, a, t[0], 2, b, t[1], t[2])));
  combinations<3>("AsumEx", {0, 1}, CALL(SIZED(cublasAsumEx)(h, n, a, t[0], 2, b, t[1], t[2])));
  combinations<4>("RotEx", {0, 1, 2, 2}, CALL(SIZED(cublasRotEx)(h, n, a, t[0], 2, b, t[1], 3, c, d, t[2], t[3])), {1, 1, 2, 3});
  combinations<4>("RotmEx", {0, 1, 2}, CALL(SIZED(cublasRotmEx)(h, n, a, t[0], 2, b, t[1], 3, c, t[2], t[3])), {1, 1, -1});
  // The index takes the place of the vector's first element.
  auto find = [&](auto plain, auto long_form, const Type& type) {
    *(int64_t*)b = 0;
    auto status = wide ? long_form(h, n, a, type, 2, (int64_t*)b) : plain(h, n, a, type, 2, (int*)b);
    CK(cudaDeviceSynchronize());
    type.put(a, 0, *(int64_t*)b);
    return status;
  };
  combinations<1>("IamaxEx", {0}, CALL(find(cublasIamaxEx, cublasIamaxEx_64, t[0])), {1});
  combinations<1>("IaminEx", {0}, CALL(find(cublasIaminEx, cublasIaminEx_64, t[0])), {1});
}

void rotations() {
  // Each pair of rotmg's operands changes its type together, which keeps the calls few.
  combinations<3>("RotgEx", {0, 0, 1, 1}, CALL(cublasRotgEx(h, a, b, t[0], c, d, t[1], t[2])), {3, 4});
  combinations<4>("RotmgEx", {0, 0, 1, 1, 2}, CALL(cublasRotmgEx(h, a, t[0], b, t[0], c, t[1], d, t[1], e, t[2], t[3])), {4, 4, 2, 1});
}

void matrices() {
  const cuComplex alpha = {2, -1}, beta = {-1, 3};
  const float two = 2, three = 3;
  const int n = 5, k = 4, ld = 8;
  combinations<3>("SgemmEx", {0, 1, 2}, CALL(SIZED(cublasSgemmEx)(h, T, N, 4, 4, k, &two, a, t[0], ld, b, t[1], ld, &three, c, t[2], ld)));
  combinations<3>("CgemmEx", {0, 1, 2}, CALL(SIZED(cublasCgemmEx)(h, C, N, n, n, k, &alpha, a, t[0], ld, b, t[1], ld, &beta, c, t[2], ld)));
  combinations<3>("Cgemm3mEx", {0, 1, 2}, CALL(SIZED(cublasCgemm3mEx)(h, C, N, n, n, k, &alpha, a, t[0], ld, b, t[1], ld, &beta, c, t[2], ld)));
  // NVIDIA's library ignores the type of C here, and takes bytes only on some GPUs.
#define RANK_UPDATE(name, alpha, beta) \
  combinations<1>(#name, {0, 0}, CALL(t[0].id == CUDA_C_8I ? CUBLAS_STATUS_NOT_SUPPORTED : SIZED(cublas##name)(h, LOWER, N, n, k, alpha, a, t[0], ld, beta, b, CUDA_C_32F, ld)))
  RANK_UPDATE(CsyrkEx, &alpha, &beta), RANK_UPDATE(Csyrk3mEx, &alpha, &beta);
  RANK_UPDATE(CherkEx, &two, &three), RANK_UPDATE(Cherk3mEx, &two, &three);
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasCreate(&h));
  CK(cudaMallocHost(&memory, 5 * BYTES));
  a = memory, b = memory + BYTES, c = memory + 2 * BYTES, d = memory + 3 * BYTES, e = memory + 4 * BYTES;
  rotations();
  for (bool pass : {false, true}) wide = pass, vectors(), matrices();
  // The scalars are read by kernels now.
  wide = false;
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
  rotations(), vectors();
}
