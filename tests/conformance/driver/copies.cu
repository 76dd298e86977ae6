// flags: -lcuda
// Every call that copies or sets memory.

#include "calls.h"

constexpr size_t N = 1024;
static CUdeviceptr in, out;
static u8* pinned;

// Prints a call, and a hash of the two places that it may have written.
#define RESULT(...)       \
  DRC(__VA_ARGS__);       \
  CK(cuCtxSynchronize()); \
  printf("  %016llx %016llx\n", fnv1a(download<u8>(out, N).data(), N), fnv1a(pinned, N))

int main() {
  const CUcontext context = begin();
  const CUstream s = new_stream();
  Rng rng{5};
  auto host = generate<u8>(N, [&] { return rng.next(); });
  in = zeroed(N);
  out = zeroed(N);
  CK(cuMemcpyHtoD(in, host.data(), N));
  DRC(cuMemAllocHost((void**)&pinned, N));
  memset(pinned, 0, N);
  puts("# rows");
  RESULT(cuMemcpy(out + 1, in + 2, 30));
  RESULT(cuMemcpyAsync((CUdeviceptr)pinned + 3, in + 4, 200, s));
  RESULT(cuMemcpyHtoDAsync(out + 40, pinned + 9, 20, s));
  RESULT(cuMemcpyDtoHAsync(pinned + 300, in, 11, s));
  RESULT(cuMemcpyDtoDAsync(out + 70, in + 500, 9, s));
  RESULT(cuMemcpyPeer(out + 90, context, in + 600, context, 7));
  RESULT(cuMemcpyPeerAsync(out + 100, context, in + 700, context, 5, s));
  RESULT(cuMemcpyDtoD(out + 110, (CUdeviceptr)pinned + 5, 4));
  RESULT(cuMemcpyDtoH(pinned + 1000, in, 100));
  RESULT(cuMemsetD8Async(out + 121, 1, 3, s));
  RESULT(cuMemsetD16Async(out + 130, 0x203, 3, s));
  RESULT(cuMemsetD32Async(out + 140, 0x4050607, 3, s));
  RESULT(cuMemsetD2D8(out + 161, 10, 8, 3, 2));
  RESULT(cuMemsetD2D8Async(out + 181, 10, 9, 3, 2, s));
  RESULT(cuMemsetD2D16Async(out + 200, 10, 0xa0b, 3, 2, s));
  RESULT(cuMemsetD2D32Async(out + 220, 16, 0xc0d0e0f, 3, 2, s));
  RESULT(cuMemsetD32((CUdeviceptr)pinned + 400, 77, 2));
  RESULT(cuMemsetD2D8(out, 2, 1, 3, 2));
  RESULT(cuMemsetD2D32(out, 18, 1, 3, 2));
  RESULT(cuMemsetD8(0, 1, 0));
  puts("# one-dimensional arrays");
  CUarray a, b;
  CUDA_ARRAY_DESCRIPTOR row{64, 0, CU_AD_FORMAT_UNSIGNED_INT16, 2};
  CK(cuArrayCreate(&a, &row));
  CK(cuArrayCreate(&b, &row));
  DRC(cuMemcpyHtoA(a, 0, host.data(), 256));
  DRC(cuMemcpyDtoA(b, 0, in + 256, 256));
  DRC(cuMemcpyAtoA(a, 8, b, 16, 32));
  DRC(cuMemcpyHtoAAsync(a, 100, pinned + 3, 12, s));
  RESULT(cuMemcpyAtoD(out + 256, a, 4, 200));
  RESULT(cuMemcpyAtoH(pinned + 500, a, 0, 64));
  RESULT(cuMemcpyAtoHAsync(pinned + 600, b, 8, 16, s));
  RESULT(cuMemcpyAtoD(out, a, 252, 8));
  puts("# boxes");
  CUDA_MEMCPY2D plane{3, 1, CU_MEMORYTYPE_HOST,   pinned,  0,         nullptr, 32,
                      5, 2, CU_MEMORYTYPE_DEVICE, nullptr, out + 512, nullptr, 16,
                      7, 3};
  RESULT(cuMemcpy2D(&plane));
  plane.dstY = 6;
  RESULT(cuMemcpy2DAsync(&plane, s));
  plane.dstXInBytes = 12;
  RESULT(cuMemcpy2D(&plane));
  plane.dstXInBytes = 0;
  plane.dstPitch = 4;
  RESULT(cuMemcpy2D(&plane));
  plane.Height = 0;
  RESULT(cuMemcpy2D(&plane));
  CUarray volume;
  CUDA_ARRAY3D_DESCRIPTOR shape{8, 4, 4, CU_AD_FORMAT_UNSIGNED_INT16, 1, 0};
  CK(cuArray3DCreate(&volume, &shape));
  CUDA_MEMCPY3D box{};
  box.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  box.srcDevice = in;
  box.srcPitch = 32;
  box.srcHeight = 6;
  box.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  box.dstArray = volume;
  box.WidthInBytes = 16;
  box.Height = box.Depth = 4;
  DRC(cuMemcpy3D(&box));
  box.srcZ = box.dstZ = box.Depth = 1;
  box.srcXInBytes = 3;
  DRC(cuMemcpy3DAsync(&box, s));
  box.dstZ = 4;
  DRC(cuMemcpy3D(&box));
  CUDA_MEMCPY3D_PEER peer{
      2,  1, 0, 0, CU_MEMORYTYPE_ARRAY,  nullptr, 0,         volume,  context, 0,  0,
      0,  0, 0, 0, CU_MEMORYTYPE_DEVICE, nullptr, out + 768, nullptr, context, 16, 3,
      10, 2, 3};
  RESULT(cuMemcpy3DPeer(&peer));
  peer.dstXInBytes = peer.dstZ = 2;
  RESULT(cuMemcpy3DPeerAsync(&peer, s));
  puts("# batches");
  CUdeviceptr to[] = {out + 900, out + 920, (CUdeviceptr)pinned + 700};
  CUdeviceptr from[] = {in + 1, (CUdeviceptr)&host[40], in + 80};
  size_t sizes[] = {10, 11, 12}, starts[] = {0, 1};
  CUmemcpyAttributes orders[] = {{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
                                 {CU_MEMCPY_SRC_ACCESS_ORDER_ANY}};
  RESULT(cuMemcpyBatchAsync(to, from, sizes, 3, orders, starts, 2, s));
  RESULT(cuMemcpyBatchAsync(to, from, sizes, 3, orders, starts, 2, nullptr));
  RESULT(cuMemcpyBatchAsync(to, from, sizes, 3, orders, starts + 1, 1, s));
  CUDA_MEMCPY3D_BATCH_OP operation{};
  operation.src.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
  operation.src.op.array = {volume, {1, 1, 1}};
  operation.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  operation.dst.op.ptr = {out + 944, 4, 0};
  operation.extent = {3, 2, 2};
  operation.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  RESULT(cuMemcpy3DBatchAsync(1, &operation, 0, s));
}
