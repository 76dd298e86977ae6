// Streams wait for and signal the semaphores of mock_semaphores.c. The host plays Vulkan's part.

#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../checks.h"

struct Semaphore {
  volatile uint64_t* word;
  CUexternalSemaphore handle;

  explicit Semaphore(CUexternalSemaphoreHandleType type) {
    int file = memfd_create("semaphore", 0);
    OK(ftruncate(file, 8));
    word = (uint64_t*)mmap(nullptr, 8, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC what = {type, {file}};
    OK(cuImportExternalSemaphore(&handle, &what));
    EXPECT(fcntl(file, F_GETFD) < 0);
  }

  CUresult wait(uint64_t value, CUstream stream) {
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS parameters = {{{value}}};
    return cuWaitExternalSemaphoresAsync(&handle, &parameters, 1, stream);
  }

  CUresult signal(uint64_t value, CUstream stream) {
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS parameters = {{{value}}};
    return cuSignalExternalSemaphoresAsync(&handle, &parameters, 1, stream);
  }
};

__global__ void increment(volatile int* count) { *count = *count + 1; }

static void expect_held(CUstream stream) {
  usleep(30000);
  EXPECT(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
}

int main() {
  volatile int* count;
  cudaStream_t stream;
  int has_timelines;
  OK(cudaMallocHost(&count, sizeof(int)));
  OK(cudaStreamCreate(&stream));
  OK(cudaDeviceGetAttribute(&has_timelines, cudaDevAttrTimelineSemaphoreInteropSupported, 0));
  EXPECT(has_timelines);
  *count = 0;

  // Several frames are queued before the first may start.
  Semaphore timeline(CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD);
  for (int frame = 0; frame < 3; frame++) {
    OK(timeline.wait(2 * frame + 1, stream));
    increment<<<1, 1, 0, stream>>>(count);
    OK(timeline.signal(2 * frame + 2, stream));
  }
  OK(timeline.signal(1, stream));
  OK(cuDestroyExternalSemaphore(timeline.handle));
  EXPECT(timeline.wait(1, stream) == CUDA_ERROR_INVALID_HANDLE);
  for (int frame = 0; frame < 3; frame++) {
    expect_held(stream);
    EXPECT(*count == frame && *timeline.word == 2 * frame);
    *timeline.word = 2 * frame + 1;
    for (int tries = 0; *timeline.word != 2 * frame + 2; usleep(1000)) EXPECT(tries++ < 60000);
    EXPECT(*count == frame + 1);
  }
  OK(cudaStreamSynchronize(stream));

  Semaphore drawn(CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD), filled(CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD);
  for (int frame = 3; frame < 6; frame++) {
    OK(drawn.wait(0, stream));
    increment<<<1, 1, 0, stream>>>(count);
    expect_held(stream);
    EXPECT(*count == frame);
    *filled.word = 0;
    *drawn.word = 1;
    cudaExternalSemaphoreSignalParams none = {};
    OK(cudaSignalExternalSemaphoresAsync((cudaExternalSemaphore_t*)&filled.handle, &none, 1, stream));
    EXPECT(*count == frame + 1 && *filled.word == 1 && *drawn.word == 0);
  }
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(filled.signal(0, stream) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  for (auto handle : {drawn.handle, filled.handle}) OK(cuDestroyExternalSemaphore(handle));
}
