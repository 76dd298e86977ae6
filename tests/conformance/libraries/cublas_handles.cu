// flags: -lcublas
// Handles beside the rest of a program: its captures, threads, resets and workspaces.

#include "blas.h"

const float one = 1, zero = 0;

cudaStream_t new_stream() {
  cudaStream_t stream;
  CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void destroying_waits() {
  float* x;
  CK(cudaMallocHost(&x, 2 * sizeof(float)));
  x[0] = 3, x[1] = 0;
  cublasHandle_t own;
  cudaStream_t stream = new_stream();
  CK(cublasCreate(&own));
  CK(cublasSetStream(own, stream));
  CK(cublasSaxpy(own, 1, &one, x, 1, x + 1, 1));
  auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(300)); };
  CK(cudaLaunchHostFunc(stream, dawdle, nullptr));
  CK(cublasSaxpy(own, 1, &one, x, 1, x + 1, 1));
  CK(cublasDestroy(own));
  VAL(x[1]);
}

void beside_a_capture() {
  const int n = 1 << 16;
  Dev<float> x(std::vector<float>(n, 1)), result(1), other(1);
  cudaStream_t captured = new_stream(), stream = new_stream();
  CK(cublasSetStream(h, stream));
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
  CK(cublasSdot(h, n, x, 1, x, 1, other));
  cudaGraph_t graph;
  CK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  CK(cudaMemsetAsync(other, 0, 4, captured));
  VAL(cublasSdot(h, n, x, 1, x, 1, result));
  RC(cudaStreamEndCapture(captured, &graph));
  CK(cudaStreamSynchronize(stream));
  VAL(result.get()[0]);
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST));
}

// With a workspace, a graph needs no allocation nodes, which would forbid cloning it.
void capture_with_a_workspace() {
  const int n = 1 << 16;
  Dev<float> x(std::vector<float>(n, 2)), result(1);
  Dev<char> workspace(32 << 20);
  cudaStream_t stream = new_stream();
  CK(cublasSetStream(h, stream));
  CK(cublasSetWorkspace(h, workspace, workspace.n));
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
  cudaGraph_t graph, clone;
  cudaGraphExec_t executable;
  CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CK(cublasSdot(h, n, x, 1, x, 1, result));
  CK(cudaStreamEndCapture(stream, &graph));
  CK(cudaGraphClone(&clone, graph));
  CK(cudaGraphInstantiate(&executable, clone));
  CK(cudaGraphLaunch(executable, stream));
  CK(cudaStreamSynchronize(stream));
  VAL(result.get()[0]);
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST));
  // The result and the partial sums are in the workspace at once.
  float sum = 0;
  CK(cublasSasum(h, n, x, 1, &sum));
  VAL(sum);
  CK(cublasSetStream(h, 0));
}

void long_sum() {
  const int n = 1 << 20;
  Dev<float> a(std::vector<float>(n, 0.1f)), x(std::vector<float>(n, 1)), y(1);
  CK(cublasSgemv(h, N, 1, n, &one, a, 1, x, 1, &zero, y, 1));
  near("a long row", y.get(), {n * (double)0.1f}, 0, 2e-4);
}

// Unlike a zero from the host, this one does not keep A from being read.
void solve_with_alpha_zero() {
  Dev<float> a(16), b(std::vector<float>(16, 1)), alpha(1);
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
  CK(cublasStrsm(h, LEFT, LOWER, N, STORED, 4, 4, alpha, a, 4, b, 4));
  Line("trsm with an alpha of zero on the device").add(b);
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST));
}

void resets() {
  for (int round = 1; round <= 3; round++) {
    CK(cudaDeviceReset());
    CK(cublasCreate(&h));
    Dev<float> x(std::vector<float>(1 << 16, round));
    float sum = 0;
    CK(cublasSasum(h, x.n, x, 1, &sum));
    VAL(sum);
    CK(cublasDestroy(h));
  }
}

int main(int argc, char** argv) {
  start(argc, argv);
  cublasLogCallback callback = [](const char*) {};
  VAL(cublasLoggerConfigure(0, 0, 0, nullptr));
  VAL(cublasSetLoggerCallback(nullptr));
  VAL(cublasGetLoggerCallback(&callback));
  VAL(callback == nullptr);
  CK(cublasCreate(&h));
  destroying_waits(), beside_a_capture(), capture_with_a_workspace(), long_sum(), solve_with_alpha_zero();
  CK(cublasDestroy(h));
  resets();
}
