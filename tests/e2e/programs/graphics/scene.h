// What both graphics APIs draw: a textured rectangle over the left half of a picture.

#pragma once

#include <cuda.h>

#include <cstring>

#include "../checks.h"

// Rows of this width need padding in an image.
constexpr int WIDTH = 20, HEIGHT = 10, CORNERS = 4;

using Bytes = std::vector<unsigned char>;

__host__ __device__ inline unsigned colour(int x, int y, int frame) {
  return 0xff000000u | (frame + 1) << 16 | y * 9 << 8 | x * 7;
}

__global__ void place_corners(float2* corners) {
  corners[threadIdx.x] = make_float2(threadIdx.x % 2 ? 0 : -1, threadIdx.x / 2 ? 1 : -1);
}

__global__ void paint(cudaSurfaceObject_t surface, int frame) {
  surf2Dwrite(colour(threadIdx.x, threadIdx.y, frame), surface, threadIdx.x * 4, threadIdx.y);
}

inline cudaResourceDesc resource_of(cudaArray_t array) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = array;
  return resource;
}

// The caller destroys the surface once the stream has ended.
inline cudaSurfaceObject_t fill_scene(void* corners, cudaArray_t texels, int frame, cudaStream_t stream) {
  cudaResourceDesc resource = resource_of(texels);
  cudaSurfaceObject_t surface;
  OK(cudaCreateSurfaceObject(&surface, &resource));
  place_corners<<<1, CORNERS, 0, stream>>>((float2*)corners);
  paint<<<1, dim3(WIDTH, HEIGHT), 0, stream>>>(surface, frame);
  OK(cudaGetLastError());
  return surface;
}

inline void check_picture(const unsigned* pixels, int frame) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) EXPECT(pixels[y * WIDTH + x] == (x < WIDTH / 2 ? colour(x, y, frame) : 0));
}

// No byte makes a NaN or a subnormal number, which a graphics API need not keep.
inline Bytes pattern(size_t count, int seed) {
  Bytes bytes(count);
  for (size_t i = 0; i < count; i++) bytes[i] = 8 + (i * 7 + i / 97 + seed * 13) % 101;
  return bytes;
}

// Checks that an array of `size` bytes, rows and slices holds `old`, and gives it `fresh`.
inline void exchange(CUarray array, dim3 size, const Bytes& old, const Bytes& fresh) {
  Bytes found(old.size());
  CUDA_MEMCPY3D out = {};
  out.WidthInBytes = out.srcPitch = out.dstPitch = size.x;
  out.Height = out.srcHeight = out.dstHeight = size.y;
  out.Depth = size.z;
  CUDA_MEMCPY3D in = out;
  out.srcMemoryType = in.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  out.dstMemoryType = in.srcMemoryType = CU_MEMORYTYPE_HOST;
  out.srcArray = in.dstArray = array;
  out.dstHost = found.data();
  in.srcHost = fresh.data();
  OK(cuMemcpy3D(&out));
  EXPECT(found == old);
  OK(cuMemcpy3D(&in));
}
