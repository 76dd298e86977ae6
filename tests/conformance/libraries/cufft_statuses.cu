// flags: -lcufft
// cuFFT's handles and settings, and its answers to bad arguments.

#include "fft.h"

#define TRY(...) printf("%s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

size_t work;
cufftHandle out = 77;

cufftHandle fresh() {
  cufftHandle plan;
  CK(cufftCreate(&plan));
  return plan;
}

cufftHandle made(cufftType type, int n = 16) {
  cufftHandle plan;
  CK(cufftPlan1d(&plan, n, type, 1));
  return plan;
}

int many(Sizes n, Layout in, Layout to, cufftType type = CUFFT_C2C, long long batch = 2) {
  auto embed = [](Layout& l) { return l.embed.empty() ? nullptr : l.embed.data(); };
  return cufftMakePlanMany64(fresh(), n.size(), n.data(), embed(in), in.stride, in.distance, embed(to), to.stride,
                             to.distance, type, batch, &work);
}

int typed(long long n, cudaDataType in, cudaDataType to, cudaDataType working) {
  return cufftXtMakePlanMany(fresh(), 1, &n, nullptr, 1, 0, in, nullptr, 1, 0, to, 1, &work, working);
}

void versions() {
  int version, parts[3];
  CK(cufftGetVersion(&version));
  for (int i = 0; i < 3; i++) CK(cufftGetProperty(libraryPropertyType(i), parts + i));
  VAL(version == parts[0] * 1000 + parts[1] * 100 + parts[2] && parts[0] == CUFFT_VER_MAJOR);
  TRY(cufftGetProperty(libraryPropertyType(3), parts));
  TRY(cufftGetProperty(MAJOR_VERSION, nullptr));
  TRY(cufftGetVersion(nullptr));
}

void shapes() {
  int n[] = {4, 4, 4, 4};
  long long wide[] = {4};
  TRY(cufftPlan1d(&out, 0, CUFFT_C2C, 1));
  VAL(out);
  TRY(cufftPlan1d(&out, -4, CUFFT_C2C, 1));
  TRY(cufftPlan1d(&out, 4, CUFFT_C2C, 0));
  TRY(cufftPlan1d(&out, 4, CUFFT_C2C, -1));
  TRY(cufftPlan1d(&out, 4, cufftType(0), 1));
  TRY(cufftPlan1d(&out, 0, cufftType(0), 1));
  TRY(cufftPlan1d(nullptr, 4, CUFFT_C2C, 1));
  TRY(cufftPlan2d(&out, 4, 4, cufftType(1)));
  TRY(cufftPlan3d(&out, -1, 4, 4, CUFFT_Z2D));
  TRY(cufftPlanMany(&out, 0, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&out, -1, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&out, 4, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&out, 1, nullptr, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
  TRY(cufftPlanMany(&out, 1, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 0));
  TRY(cufftPlanMany(&out, 1, n, nullptr, 0, 0, nullptr, 0, 0, CUFFT_C2C, 2));
  TRY(cufftPlanMany(&out, 1, n, nullptr, -1, -1, nullptr, -1, -1, CUFFT_C2C, 2));
  TRY(cufftMakePlan1d(fresh(), 4, CUFFT_C2C, 1, nullptr));
  TRY(cufftMakePlan2d(fresh(), 4, 4, CUFFT_C2C, &work));
  TRY(cufftMakePlan3d(fresh(), 4, 4, 4, CUFFT_C2C, &work));
  TRY(cufftMakePlanMany(fresh(), 3, n, n, 1, 64, n, 1, 64, CUFFT_C2C, 2, &work));
  TRY(cufftMakePlanMany(fresh(), 1, n, n, 1, 4, n, 1, 4, CUFFT_C2C, 2, nullptr));
  TRY(many({8}, {{8}, 0, 8}, {{8}, 1, 8}));
  TRY(many({8}, {{8}, 1, 8}, {{8}, 0, 8}));
  TRY(many({8}, {{8}, -1, 8}, {{8}, 1, 8}));
  TRY(many({8}, {{8}, 1, 0}, {{8}, 1, 8}));
  TRY(many({8}, {{8}, 1, 8}, {{8}, 1, 0}));
  TRY(many({8}, {{8}, 1, -8}, {{8}, 1, 8}));
  TRY(many({8}, {{8}, 1, 0}, {{8}, 1, 0}, CUFFT_C2C, 1));
  TRY(many({8}, {{8}, 1, -1}, {{8}, 1, -1}, CUFFT_C2C, 1));
  TRY(many({8}, {{8}, 1, 2}, {{8}, 1, 8}));
  TRY(many({8}, {{4}, 1, 8}, {{4}, 1, 8}));
  TRY(many({8}, {{0}, 1, 8}, {{0}, 1, 8}));
  TRY(many({8}, {{-1}, 1, 8}, {{8}, 1, 8}));
  TRY(many({8}, {{8}, 1, 8}, {}));
  TRY(many({8}, {}, {{8}, 1, 8}));
  TRY(many({8, 8}, {{8, 4}, 1, 64}, {{8, 8}, 1, 64}));
  TRY(many({8, 8}, {{8, 8}, 1, 64}, {{8, 4}, 1, 64}));
  TRY(many({8, 8}, {{8, 0}, 1, 64}, {{8, 8}, 1, 64}));
  TRY(many({8, 8}, {{8, -8}, 1, 64}, {{8, 8}, 1, 64}));
  TRY(many({8, 8}, {{0, 8}, 1, 64}, {{1, 8}, 1, 64}));
  TRY(many({8, 8}, {{8, 8}, 1, 64}, {{8, 4}, 1, 64}, CUFFT_R2C));
  TRY(typed(16, CUDA_C_32F, CUDA_C_64F, CUDA_C_64F));
  TRY(typed(16, CUDA_C_16F, CUDA_C_16F, CUDA_C_32F));
  TRY(typed(16, CUDA_R_32F, CUDA_R_32F, CUDA_C_32F));
  TRY(typed(16, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F));
  TRY(typed(16, CUDA_R_32F, CUDA_C_32F, CUDA_R_32F));
  TRY(typed(16, CUDA_C_32F, CUDA_R_32F, CUDA_R_32F));
  TRY(typed(16, CUDA_C_32F, CUDA_C_32F, CUDA_R_32F));
  TRY(typed(16, CUDA_C_8I, CUDA_C_8I, CUDA_C_8I));
  TRY(typed(0, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F));

  TRY(cufftEstimate1d(4, CUFFT_C2C, 1, &work));
  TRY(cufftEstimate2d(4, 4, CUFFT_C2R, &work));
  TRY(cufftEstimate3d(4, 4, 4, CUFFT_D2Z, &work));
  TRY(cufftEstimateMany(2, n, n, 1, 16, n, 1, 16, CUFFT_C2C, 2, &work));
  TRY(cufftEstimate1d(0, CUFFT_C2C, 1, &work));
  TRY(cufftEstimate1d(4, cufftType(0), 1, &work));
  TRY(cufftEstimate1d(4, CUFFT_C2C, 1, nullptr));
  TRY(cufftGetSize2d(fresh(), 4, 4, CUFFT_C2C, &work));
  TRY(cufftGetSize3d(fresh(), 4, 4, 4, CUFFT_C2C, &work));
  TRY(cufftGetSizeMany(fresh(), 2, n, n, 1, 16, n, 1, 16, CUFFT_C2C, 2, &work));
  TRY(cufftGetSizeMany64(fresh(), 1, wide, wide, 1, 4, wide, 1, 4, CUFFT_C2C, 2, &work));
  TRY(cufftXtGetSizeMany(fresh(), 1, wide, wide, 1, 4, CUDA_C_16F, wide, 1, 4, CUDA_C_16F, 2, &work, CUDA_C_16F));
  TRY(cufftGetSize1d(fresh(), 0, CUFFT_C2C, 1, &work));
  TRY(cufftGetSize1d(fresh(), 4, CUFFT_C2C, 1, nullptr));
  TRY(cufftGetSize1d(made(CUFFT_C2C), 4, CUFFT_C2C, 1, &work));
}

void handles(cufftComplex* data) {
  cufftHandle gone = made(CUFFT_C2C), plan = made(CUFFT_C2C), empty = fresh(), failed = fresh();
  CK(cufftDestroy(gone));
  TRY(cufftCreate(nullptr));
  for (cufftHandle bad : {gone, -1, 0}) {
    TRY(cufftDestroy(bad));
    TRY(cufftSetStream(bad, nullptr));
    TRY(cufftSetAutoAllocation(bad, 0));
    TRY(cufftSetWorkArea(bad, data));
    TRY(cufftGetSize(bad, &work));
    TRY(cufftGetSize1d(bad, 4, CUFFT_C2C, 1, &work));
    TRY(cufftMakePlan1d(bad, 4, CUFFT_C2C, 1, &work));
    TRY(cufftExecC2C(bad, data, data, CUFFT_FORWARD));
    TRY(cufftResetPlanProperty(bad, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT));
  }
  TRY(cufftGetSize(empty, &work));
  TRY(cufftSetStream(empty, nullptr));
  TRY(cufftSetWorkArea(empty, data));
  TRY(cufftExecC2C(empty, data, data, CUFFT_FORWARD));
  TRY(cufftXtExec(empty, data, data, CUFFT_FORWARD));
  TRY(cufftXtSetWorkAreaPolicy(empty, CUFFT_WORKAREA_MINIMAL, &work));
  TRY(cufftDestroy(empty));
  TRY(cufftMakePlan1d(failed, 0, CUFFT_C2C, 1, &work));
  TRY(cufftMakePlan1d(failed, 4, CUFFT_C2C, 1, &work));
  TRY(cufftMakePlan1d(plan, 4, CUFFT_C2C, 1, &work));
  TRY(cufftGetSize(plan, nullptr));
  TRY(cufftSetAutoAllocation(plan, 0));
  TRY(cufftSetWorkArea(plan, nullptr));
  TRY(cufftSetWorkArea(made(CUFFT_C2C, 131), nullptr));
  TRY(cufftXtSetWorkArea(made(CUFFT_C2C), (void**)&data));
  TRY(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_MINIMAL, &work));
  TRY(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_MINIMAL, nullptr));
  TRY(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_USER, &work));
  TRY(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), CUFFT_WORKAREA_PERFORMANCE, &work));
  TRY(cufftXtSetWorkAreaPolicy(made(CUFFT_C2C), cufftXtWorkAreaPolicy(9), &work));
  TRY(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
}

void properties() {
  for (int number : {1, 2, 0, 9}) {
    cufftHandle plan = fresh();
    auto name = cufftProperty(number);
    long long value = -5;
    auto show = [&] {
      TRY(cufftGetPlanPropertyInt64(plan, name, &value));
      VAL(value);
    };
    printf("property %d\n", number);
    show();
    TRY(cufftSetPlanPropertyInt64(plan, name, 3));
    show();
    TRY(cufftSetPlanPropertyInt64(plan, name, -1));
    show();
    TRY(cufftResetPlanProperty(plan, name));
    show();
    TRY(cufftGetPlanPropertyInt64(plan, name, nullptr));
    TRY(cufftSetPlanPropertyInt64(made(CUFFT_C2C), name, 1));
  }
}

void executions(cufftComplex* data) {
  float* reals = (float*)(data + 1024);
  auto doubles = (cufftDoubleComplex*)data;
  TRY(cufftExecC2C(made(CUFFT_C2C), data, data, 0));
  TRY(cufftExecC2C(made(CUFFT_C2C), data, data, 2));
  TRY(cufftXtExec(made(CUFFT_C2C), data, data, 0));
  TRY(cufftXtExec(made(CUFFT_R2C), reals, data, CUFFT_INVERSE));
  TRY(cufftXtExec(made(CUFFT_R2C), reals, data, 0));
  TRY(cufftXtExec(made(CUFFT_C2R), data, reals, CUFFT_FORWARD));
  TRY(cufftExecC2C(made(CUFFT_R2C), data, data, CUFFT_FORWARD));
  TRY(cufftExecC2C(made(CUFFT_Z2Z), data, data, CUFFT_FORWARD));
  TRY(cufftExecZ2Z(made(CUFFT_C2C), doubles, doubles, CUFFT_FORWARD));
  TRY(cufftExecR2C(made(CUFFT_C2C), reals, data));
  TRY(cufftExecR2C(made(CUFFT_C2R), reals, data));
  TRY(cufftExecC2R(made(CUFFT_R2C), data, reals));
  TRY(cufftExecR2C(made(CUFFT_R2C), reals + 1, data));
  TRY(cufftExecR2C(made(CUFFT_R2C, 15), reals + 1, data));
  TRY(cufftExecC2R(made(CUFFT_C2R), data, reals + 1));
  TRY(cufftXtExec(made(CUFFT_C2C), reals + 1, data, CUFFT_FORWARD));
  RC(cudaDeviceSynchronize());
}

// These need several GPUs, or the static library.
void extensions(cufftComplex* data) {
  int devices[] = {0, 99};
  void* routine = data;
  cufftXt1dFactors factors;
  TRY(cufftXtSetGPUs(fresh(), 0, devices));
  TRY(cufftXtSetGPUs(fresh(), 1, devices));
  TRY(cufftXtSetGPUs(fresh(), 2, devices));
  TRY(cufftXtSetGPUs(fresh(), 2, nullptr));
  TRY(cufftXtFree(nullptr));
  TRY(cufftXtQueryPlan(made(CUFFT_C2C), &factors, CUFFT_QUERY_1D_FACTORS));
  TRY(cufftXtSetCallback(made(CUFFT_C2C), &routine, CUFFT_CB_LD_COMPLEX, nullptr));
  TRY(cufftXtClearCallback(made(CUFFT_C2C), CUFFT_CB_LD_COMPLEX));
  TRY(cufftXtSetCallbackSharedSize(made(CUFFT_C2C), CUFFT_CB_LD_COMPLEX, 16));
}

int main(int argc, char** argv) {
  start(argc, argv);
  Dev<cufftComplex> data(4096);
  versions();
  shapes();
  handles(data);
  properties();
  executions(data);
  extensions(data);
}
