// Blocks with up to 99 KiB of shared memory, which compute capability 8.6 promises and few other GPUs have.

#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include "kit.h"

constexpr u32 MOST = 99 << 10, WORDS = MOST / 4;

extern __shared__ __align__(16) u8 arena[];

template <class K>
K* opted_in(K* kernel, int bytes = MOST) {
  CK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  return kernel;
}

int attribute(cudaDeviceAttr which) {
  int value;
  CK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

// Written as vectors, changed as bytes and halves, and read as words by other threads.
__global__ void widths(u32* out, u32 bytes) {
  u32 t = threadIdx.x, n = blockDim.x, sum = 0;
  for (u32 i = t; i < bytes / 16; i += n) ((uint4*)arena)[i] = {i, ~i, i * 77 + blockIdx.x, i << 9};
  __syncthreads();
  for (u32 i = t * 97; i < bytes; i += n * 97) arena[i] += 3;
  __syncthreads();
  for (u32 i = t * 53; i < bytes / 2; i += n * 53) ((u16*)arena)[i] ^= 0x1234;
  __syncthreads();
  for (u32 i = t; i < bytes / 8; i += n) {
    uint2 pair = ((uint2*)arena)[bytes / 8 - 1 - i];
    sum = sum * 31 + pair.x * 5 + pair.y;
  }
  out[blockIdx.x * n + t] = sum;
}

// The compiler can tell where each of these accesses lies.
__global__ void known_places(u32* out) {
  u32 *s = (u32*)arena, t = threadIdx.x % 64, sum = 0;
#pragma unroll
  for (u32 at = 0; at < WORDS; at += 2040) s[at + t] = at + t;
  __syncthreads();
#pragma unroll
  for (u32 at = 0; at < WORDS; at += 2040) sum = sum * 3 + s[at + (t ^ 33)];
  out[t] = sum;
}

__global__ void all_static(u32* out) {
  __shared__ u32 s[12 << 10];
  for (u32 i = threadIdx.x; i < 12 << 10; i += blockDim.x) s[i] = i * i;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x * 95] + __shfl_xor_sync(~0u, s[12287 - threadIdx.x], 5);
}

struct Counters {
  u64 wide;
  u32 most, swapped;
  float real;
  __half2 pair;
};

// The lanes of one warp reach counters all over the memory.
__global__ void atomics(u32* out) {
  u32 t = threadIdx.x;
  auto at = [](u32 i) { return (Counters*)(arena + i % 11 * 10000); };
  if (t < 11) *at(t) = {};
  __syncthreads();
  Counters* c = at(t);
  atomicAdd(&c->wide, 0xfffffff0ull + t);
  atomicMax(&c->most, t * 37 % 101);
  atomicAdd(&c->real, t * 0.5f);
  atomicAdd(&c->pair, __floats2half2_rn(1, t % 4));
  for (u32 seen = 0, old; (old = atomicCAS(&c->swapped, seen, seen + t)) != seen;) seen = old;
  __syncthreads();
  if (t < 11 * 6) out[t] = ((u32*)at(t / 6))[t % 6];
}

__device__ __noinline__ u32 exchange(u32* place, u32 value) {
  u32 old = *place;
  *place = value;
  return old + atomicAdd(place, 1) + __isShared(place);
}

__global__ void generic(u32* out, u32* spare, u32* volatile* places) {
  u32 t = threadIdx.x, *own = t % 5 ? (u32*)arena + t * 197 : spare + t;
  *own = t;
  places[t] = own;
  __syncthreads();
  u32 got = exchange(places[127 - t], t * 9);
  __syncthreads();
  out[t] = got * 1000 + (t % 5 ? ((u32*)arena)[t * 197] : spare[t]);
}

// Each row of a matrix lies in another part of the memory.
__global__ void matrices(float* out, const uint4* in, u32 pitch) {
  u32 t = threadIdx.x, base = __cvta_generic_to_shared(arena), a[4], b[2];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(base + t * pitch), "l"(in + t));
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(base + t * 13 % 64 * pitch));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(b[0]), "=r"(b[1])
               : "r"(base + (63 - t % 16 * 3) * pitch));
  float4 d = {};
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  ((float4*)out)[t] = d;
}

// With a static array, a barrier of two warps, and a warp that relies on volatile accesses.
__global__ void meetings(u32* out) {
  __shared__ u32 fixed[256];
  u32 t = threadIdx.x;
  volatile u32* s = (u32*)arena;
  fixed[t] = t * t;
  s[t * 197] = t;
  asm volatile("bar.sync %0, 64;" ::"r"(1 + t / 64) : "memory");
  u32 sum = s[(t ^ 32) * 197] + fixed[t ^ 33];
  __syncthreads();
  for (u32 step = 1; step < 32; step *= 2) {
    s[t * 197] = sum;
    __syncwarp();
    sum += s[(t ^ step) * 197] * step;
    __syncwarp();
  }
  out[t] = sum;
}

__device__ __noinline__ u32 descend(u32 at, u32 depth) {
  return depth ? descend(at * 5 % WORDS, depth - 1) * 3 ^ ((u32*)arena)[at] : 1;
}

__global__ void with_stack(u32* out, u32 step) {
  u32 frame[4200], t = threadIdx.x;
  for (u32 i = t; i < WORDS; i += blockDim.x) ((u32*)arena)[i] = i + blockIdx.x;
  for (u32 i = 0; i < 4200; i += step) frame[i] = i + t;
  __syncthreads();
  out[blockIdx.x * blockDim.x + t] = descend(t * 401 % WORDS, 4) + frame[t % 10 * step];
}

// It would see the marks of any other block that had the same memory.
__global__ void marks(u32* sums, u32 seed) {
  u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  u32 *s = (u32*)arena, t = threadIdx.x;
  s[WORDS - 1 - t * 790] = block * 64 + t + seed;
  __syncthreads();
  atomicAdd(sums + block % 61, s[WORDS - 1 - (31 - t) * 790] * (t + block));
}

__global__ void together(u32* wrong, u32* board) {
  u32 *last = (u32*)arena + WORDS - 1, next = (blockIdx.x + 1) % gridDim.x;
  if (threadIdx.x == 0) *last = board[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  atomicAdd(wrong, *last != blockIdx.x + 1 || board[next] != next + 1);
}

void limits() {
  int capability = attribute(cudaDevAttrComputeCapabilityMajor) * 10 + attribute(cudaDevAttrComputeCapabilityMinor);
  struct { int capability, kib, threads, blocks; } table[] = {
      {80, 164, 2048, 32}, {86, 100, 1536, 16}, {89, 100, 1536, 24}, {90, 228, 2048, 32}};
  for (auto row : table) {
    if (row.capability != capability) continue;
    verdict("multiprocessor", attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) == row.kib << 10 &&
                                  attribute(cudaDevAttrMaxThreadsPerMultiProcessor) == row.threads &&
                                  attribute(cudaDevAttrMaxBlocksPerMultiprocessor) == row.blocks);
    verdict("block", attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) == (row.kib - 1) << 10);
  }
  VAL(attribute(cudaDevAttrReservedSharedMemoryPerBlock));
  int most = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin), blocks;
  RC(cudaFuncSetAttribute(marks, cudaFuncAttributeMaxDynamicSharedMemorySize, most + 1));
  CK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, opted_in(marks, most), 32, most));
  VAL(blocks);
  Dev<u32> sums(61);
  marks<<<1, 32, most + 1>>>(sums, 0);
  RC(cudaGetLastError());
  marks<<<2, 32, most>>>(sums, 0);
  show("most", sums.get());
}

void streams_and_graphs() {
  Dev<u32> sums(61);
  opted_in(marks)<<<dim3(37, 19, 3), 32, MOST>>>(sums, 1);
  show("many_blocks", sums.get());
  cudaStream_t streams[2];
  for (auto& stream : streams) CK(cudaStreamCreate(&stream));
  for (int i = 0; i < 6; i++) marks<<<40, 32, MOST, streams[i % 2]>>>(sums, i << 20);
  show("streams", sums.get());

  cudaGraph_t graph;
  cudaGraphExec_t executables[2];
  CK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 3; i++) marks<<<20, 32, MOST, streams[0]>>>(sums, i << 24);
  CK(cudaStreamEndCapture(streams[0], &graph));
  for (auto& executable : executables) CK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 4; i++) CK(cudaGraphLaunch(executables[i % 2], streams[i % 2]));
  show("graphs", sums.get());

  int blocks = attribute(cudaDevAttrMultiProcessorCount);
  Dev<u32> wrong(1), board(blocks);
  void* arguments[] = {&wrong.p, &board.p};
  CK(cudaLaunchCooperativeKernel(opted_in(together), blocks, 64, arguments, MOST));
  verdict("cooperative", wrong.get()[0] == 0);
}

int main(int argc, char** argv) {
  start(argc, argv);
  limits();
  for (u32 bytes : {32u << 10, (48u << 10) + 16, 64u << 10, (64u << 10) + 16, MOST}) {
    Dev<u32> out(2 * 128);
    opted_in(widths)<<<2, 128, bytes>>>(out, bytes);
    show("widths." + std::to_string(bytes), out.get());
  }
  Dev<u32> out(128), spare(128);
  opted_in(known_places)<<<1, 64, MOST>>>(out);
  show("known_places", out.get());
  all_static<<<1, 128>>>(out);
  show("all_static", out.get());
  opted_in(atomics)<<<1, 96, MOST>>>(out);
  show("atomics", out.get());
  Dev<u32*> places(128);
  opted_in(generic)<<<1, 128, MOST>>>(out, spare, places);
  show("generic", out.get());
  opted_in(meetings, MOST - 1024)<<<1, 128, MOST - 1024>>>(out);
  show("meetings", out.get());
  CK(cudaDeviceSetLimit(cudaLimitStackSize, 18 << 10));
  opted_in(with_stack)<<<2, 64, MOST>>>(out, 419);
  show("with_stack", out.get());

  Rng rng{9};
  Dev<__half> in(generate<__half>(64 * 8, [&] { return __half(int(rng.below(9)) - 4); }));
  Dev<float> products(64 * 4);
  opted_in(matrices)<<<1, 64, MOST>>>(products, (uint4*)in.p, 1600);
  show("matrices", products.get());
  streams_and_graphs();
}
