// flags: -lcufft
// cuFFT's transforms: each way to make and run a plan, layouts, work areas, streams and graphs.

#include "fft.h"

using Complex = cufftComplex;
using Double = cufftDoubleComplex;

void simple_plans() {
  cufftHandle plan;
  auto with = [&](const char* name, Case c, auto run) {
    c.check(name, [&](void* in, void* out) { CK(run(in, out)); });
  };
  CK(cufftPlan1d(&plan, 60, CUFFT_C2C, 5));
  with("Plan1d C2C", {F32, C2C, {60}, 5},
       [&](void* in, void* out) { return cufftExecC2C(plan, (Complex*)in, (Complex*)out, CUFFT_FORWARD); });
  with("the same plan in place, inverse", {F32, C2C, {60}, 5, true, true},
       [&](void* in, void* out) { return cufftExecC2C(plan, (Complex*)in, (Complex*)out, CUFFT_INVERSE); });
  CK(cufftDestroy(plan));
  for (bool is_in_place : {false, true}) {
    CK(cufftPlan2d(&plan, 6, 10, CUFFT_R2C));
    with("Plan2d R2C", {F32, R2C, {6, 10}, 1, is_in_place},
         [&](void* in, void* out) { return cufftExecR2C(plan, (float*)in, (Complex*)out); });
    CK(cufftDestroy(plan));
    CK(cufftPlan3d(&plan, 6, 6, 9, CUFFT_C2R));
    with("Plan3d C2R", {F32, C2R, {6, 6, 9}, 1, is_in_place},
         [&](void* in, void* out) { return cufftExecC2R(plan, (Complex*)in, (float*)out); });
    CK(cufftDestroy(plan));
  }
  int n[] = {14};
  CK(cufftPlanMany(&plan, 1, n, nullptr, 7, 7, nullptr, 7, 7, CUFFT_D2Z, 3));
  with("PlanMany D2Z, strides ignored", {F64, R2C, {14}, 3},
       [&](void* in, void* out) { return cufftExecD2Z(plan, (double*)in, (Double*)out); });
  CK(cufftDestroy(plan));
  size_t work;
  long long wide[] = {14};
  CK(cufftCreate(&plan));
  CK(cufftMakePlanMany64(plan, 1, wide, nullptr, 1, 0, nullptr, 1, 0, CUFFT_Z2D, 3, &work));
  with("MakePlanMany64 Z2D", {F64, C2R, {14}, 3, true},
       [&](void* in, void* out) { return cufftExecZ2D(plan, (Double*)in, (double*)out); });
  CK(cufftDestroy(plan));
  CK(cufftCreate(&plan));
  CK(cufftMakePlan1d(plan, 8, CUFFT_Z2Z, 1, &work));
  with("MakePlan1d Z2Z", {F64, C2C, {8}},
       [&](void* in, void* out) { return cufftExecZ2Z(plan, (Double*)in, (Double*)out, CUFFT_FORWARD); });
  CK(cufftDestroy(plan));
}

// A prime length needs a work area in any library.
void work_areas_and_streams() {
  Case c{F32, C2C, {131}, 3};
  cufftHandle plan;
  size_t work, again, asked;
  CK(cufftCreate(&plan));
  CK(cufftSetAutoAllocation(plan, 0));
  CK(cufftGetSize1d(plan, 131, CUFFT_C2C, 3, &asked));
  CK(c.make(plan, &work));
  CK(cufftGetSize(plan, &again));
  VAL(work == again && work <= asked);
  Dev<u8> area(std::vector<u8>(work + 256, 0xff));
  CK(cufftSetWorkArea(plan, area));
  cudaStream_t stream;
  CK(cudaStreamCreate(&stream));
  CK(cufftSetStream(plan, stream));
  c.check("own work area, behind other work", [&](void* in, void* out) {
    Dev<Complex> late(3 * 131);
    Gate gate(stream);
    CK(cudaMemcpyAsync(late, in, late.n * sizeof(Complex), cudaMemcpyDeviceToDevice, stream));
    CK(cufftXtExec(plan, late, out, CUFFT_FORWARD));
    gate.open = true;
    CK(cudaStreamSynchronize(stream));
  });
  std::vector<u8> bytes = area.get();
  verdict("nothing beyond the work area", std::count(bytes.begin() + work, bytes.end(), 0xff) == 256);
  CK(cufftDestroy(plan));

  for (Case captured : {c, Case{F32, C2R, {6, 10}, 2}}) {
    CK(cufftCreate(&plan));
    CK(captured.make(plan, &work));
    CK(cufftSetStream(plan, stream));
    captured.check("in a graph: " + captured.name(), [&](void* in, void* out) {
      cudaGraph_t graph;
      cudaGraphExec_t runnable;
      CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      CK(cufftXtExec(plan, in, out, captured.domain == C2R ? CUFFT_INVERSE : CUFFT_FORWARD));
      CK(cudaStreamEndCapture(stream, &graph));
      verdict("not run by the capture", read_back((u32*)out) == ~0u);
      CK(cudaGraphInstantiate(&runnable, graph));
      CK(cudaGraphLaunch(runnable, stream));
      CK(cudaStreamSynchronize(stream));
      CK(cudaGraphExecDestroy(runnable));
      CK(cudaGraphDestroy(graph));
    });
    CK(cufftDestroy(plan));
  }
}

int main(int argc, char** argv) {
  start(argc, argv);
  simple_plans();
  work_areas_and_streams();
  Case cases[] = {
      {F32, C2C, {1}, 4},
      {F32, C2C, {256}, 3},
      {F32, R2C, {16800}},
      {F32, C2C, {12}, 7, false, true, {{{12}, 7, 1}, {{12}, 2, 30}}},
      {F32, R2C, {5, 8}, 2, false, false, {{{6, 9}, 3, 171}, {{5, 7}, 1, 40}}},
      {F32, C2R, {8}, 3, true, false, {{{5}, 1, 5}, {{10}, 1, 10}}},
      {F16, C2C, {16}, 3},
      {BF16, R2C, {16}, 2},
  };
  for (Case& c : cases) c.check();
}
