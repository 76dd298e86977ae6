// Kernels for `zluda compare`. The arguments name the cases to run.
// The faulty compiler gets KEY and FACTOR wrong, so the one kernel of each case that uses them is at fault.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>
#include <cstring>
#include <vector>

constexpr int KEY = 24301, N = 256;
constexpr float FACTOR = 1.75f;

template <class T>
T* numbers(int count = N) {
  std::vector<T> values;
  for (int i = 0; i < count; i++) values.push_back(T((i * 37 % 101) * 0.731f + 1));
  T* memory;
  cudaMalloc(&memory, count * sizeof(T));
  cudaMemcpy(memory, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

__global__ void innocent(int* values) { values[threadIdx.x] += 3; }
__global__ void guilty(int* values) { values[threadIdx.x] ^= KEY; }
__global__ void follower(int* values) { values[threadIdx.x] *= KEY; }

void plain() {
  int* values = numbers<int>();
  innocent<<<1, N>>>(values);
  guilty<<<1, N>>>(values);
  follower<<<1, N>>>(values);
}

struct Link {
  Link* next;
  int *values, *end;
};

__global__ void walk(Link* link) {
  for (; link; link = link->next) {
    link->values[threadIdx.x] ^= KEY;
    if (threadIdx.x == 0) link->end = link->values + N;
  }
}

void pointers() {
  Link *first, *second;
  int* pinned;
  cudaMalloc(&first, sizeof(Link));
  cudaMallocHost(&second, sizeof(Link));
  cudaMallocHost(&pinned, N * sizeof(int));
  *second = {nullptr, pinned};
  Link link{second, numbers<int>()};
  cudaMemcpy(first, &link, sizeof link, cudaMemcpyHostToDevice);
  walk<<<1, N>>>(first);
}

__constant__ int offset;
__device__ int table[N];
__device__ int* table_pointer = table;

__global__ void use_variables() { table_pointer[threadIdx.x] = (offset + threadIdx.x) ^ KEY; }

void variables() {
  int value = 9;
  cudaMemcpyToSymbol(offset, &value, sizeof value);
  use_variables<<<1, N>>>();
}

__global__ void resample(cudaTextureObject_t from, cudaSurfaceObject_t to) {
  float value = tex2D<float>(from, threadIdx.x * 0.77f, threadIdx.y * 0.91f);
  surf2Dwrite(value * FACTOR, to, threadIdx.x * sizeof(float), threadIdx.y);
}

void textures() {
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc arrays[2] = {};
  for (auto& it : arrays) cudaMallocArray(&it.res.array.array, &format, 16, 16, cudaArraySurfaceLoadStore);
  cudaMemcpy2DToArray(arrays[0].res.array.array, 0, 0, numbers<float>(), 64, 64, 16, cudaMemcpyDeviceToDevice);
  cudaTextureDesc sampling = {};
  sampling.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaCreateTextureObject(&texture, &arrays[0], &sampling, nullptr);
  cudaCreateSurfaceObject(&surface, &arrays[1]);
  resample<<<1, dim3(16, 16)>>>(texture, surface);
  cudaDestroyTextureObject(texture);
}

__global__ void node(int* values) { values[threadIdx.x] ^= KEY; }

void graph() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  int *values = numbers<int>(), *scratch;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&scratch, N * sizeof(int), stream);
  cudaMemsetAsync(scratch, 1, N * sizeof(int), stream);
  innocent<<<1, N, 0, stream>>>(values);
  node<<<1, N, 0, stream>>>(scratch);
  cudaFreeAsync(scratch, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int i = 0; i < 2; i++) cudaGraphLaunch(executable, stream);
}

__global__ void in_step(int* values) {
  auto grid = cooperative_groups::this_grid();
  int other = values[N - 1 - grid.thread_rank()];
  grid.sync();
  values[grid.thread_rank()] = other ^ KEY;
}

void cooperative() {
  int* values = numbers<int>();
  void* arguments[] = {&values};
  cudaLaunchCooperativeKernel((void*)in_step, 2, N / 2, arguments);
}

__global__ void approximate(const float* in, float* out, int* whole) {
  float x = in[threadIdx.x];
  out[threadIdx.x] = __sinf(x / 32) * __expf(x / 8) * FACTOR + __logf(x) * rsqrtf(x);
  whole[threadIdx.x] = __powf(x, 1.3f) * 1000;
}

void rounding() { approximate<<<1, N>>>(numbers<float>(), numbers<float>(), numbers<int>()); }

__global__ void product(const half* in, float* out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in, 16);
  fill_fragment(c, 0.1f);
  mma_sync(c, a, b, c);
  for (float& value : c.x) value *= FACTOR;
  store_matrix_sync(out, c, 16, mem_row_major);
}

void matrices() { product<<<1, 32>>>(numbers<half>(), numbers<float>()); }

__global__ void gather(const float* in, float* sum, unsigned* count, int* order, int* exact) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(sum, index % 2 ? in[index] : -in[index]);
  order[atomicInc(count, N - 1)] = index;
  exact[index] ^= KEY;
}

void atomics() { gather<<<4, N / 4>>>(numbers<float>(), numbers<float>(1), numbers<unsigned>(1), numbers<int>(), numbers<int>()); }

__global__ void reserve(int** rows) { *(rows[threadIdx.x] = (int*)malloc(sizeof(int))) = threadIdx.x; }
__global__ void use_heap(int** rows) { *rows[threadIdx.x] ^= KEY; }

void heap() {
  int** rows = (int**)numbers<long>(32);
  reserve<<<1, 32>>>(rows);
  use_heap<<<1, 32>>>(rows);
}

__global__ void chunk(int* values) { values[threadIdx.x] ^= KEY; }

// Copies write to the allocation while kernels work on its other parts, and it is freed before they run.
void streams() {
  constexpr int STREAMS = 4;
  int *values, *source;
  cudaMallocAsync(&values, STREAMS * N * sizeof(int), 0);
  cudaMallocHost(&source, N * sizeof(int));
  memset(source, 7, N * sizeof(int));
  for (int i = 0; i < STREAMS; i++) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    for (int round = 0; round < 2; round++) {
      cudaMemcpyAsync(values + i * N, source, N * sizeof(int), cudaMemcpyHostToDevice, stream);
      chunk<<<1, N, 0, stream>>>(values + i * N);
    }
  }
  cudaFreeAsync(values, 0);
}

// GPUs forgive this read, and so does the CPU device without memcheck.
__global__ void overrun(int* values) { values[threadIdx.x] = values[N] ^ KEY; }

void out_of_bounds() { overrun<<<1, 1>>>(numbers<int>()); }

__global__ void stray(int* values, int key) { values[long(__popc(key ^ KEY)) << 40] = 1; }

void crash() { stray<<<1, 1>>>(numbers<int>(), KEY); }

__global__ void await(volatile int* flags) {
  for (flags[0] = 1; !flags[1];) continue;
}

void polling() {
  volatile int* flags;
  cudaMallocHost((void**)&flags, 2 * sizeof(int));
  flags[0] = flags[1] = 0;
  await<<<1, 1>>>(flags);
  while (!flags[0]) continue;
  flags[1] = 1;
}

int main(int count, char** names) {
#define CASE(name) \
  if (!strcmp(names[i], #name)) name();
  for (int i = 1; i < count; i++) {
    CASE(plain) CASE(pointers) CASE(variables) CASE(textures) CASE(graph) CASE(cooperative) CASE(rounding)
    CASE(matrices) CASE(atomics) CASE(heap) CASE(streams) CASE(out_of_bounds) CASE(crash) CASE(polling)
  }
  cudaError_t first = cudaGetLastError(), last = cudaDeviceSynchronize();
  printf("errors %d %d\n", first, last);
  return 7;
}
