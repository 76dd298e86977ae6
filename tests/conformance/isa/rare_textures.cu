// Cube maps, gradients, filtered mipmaps, narrow and missing channels, borders, fetches outside, and
// formatted and reducing writes to surfaces.
// Filtered values are printed to a sixteenth, and the coordinates keep them clear of a tie.

#include <cuda_fp16.h>

#include "kit.h"

using Texture = cudaTextureObject_t;
constexpr int W = 8, N = 128;

#define KERNEL(NAME, T, ...)                                     \
  __global__ void NAME(Texture t, const float3* at, T* out) {    \
    const int i = threadIdx.x;                                   \
    [[maybe_unused]] const float3 p = at[i];                     \
    out[i] = __VA_ARGS__;                                        \
  }
KERNEL(cube, float, texCubemap<float>(t, p.x - 4, p.y - 4.125f, p.z - 3.9375f))
KERNEL(cubes, float, texCubemapLayered<float>(t, p.x - 4, p.y - 4.125f, p.z - 3.9375f, i % 2))
KERNEL(lines, float, tex1DLayered<float>(t, p.x, i % 5))
KERNEL(plane, float, tex2D<float>(t, p.x, p.y))
KERNEL(volume, float, tex3D<float>(t, p.x, p.y, p.z))
KERNEL(four, float4, tex2D<float4>(t, p.x, p.y))
KERNEL(four_integers, uint4, tex2D<uint4>(t, p.x, p.y))
KERNEL(level, float, tex2DLod<float>(t, p.x / W, p.y / W, i % 7 * 0.5f - 0.25f))
KERNEL(gradient, float, tex2DGrad<float>(t, p.x / W, p.y / W, {(1 << i % 3) / (float)W, 0}, {0, 1.0f / W}))
KERNEL(fetch, float, tex1Dfetch<float>(t, i - 20))

__global__ void formatted(cudaSurfaceObject_t s, const uint2* in) {
  const uint2 v = in[threadIdx.x];
  asm volatile("sust.p.2d.v2.b32.trap [%0, {%1, %2}], {%3, %4};" ::"l"(s), "r"(threadIdx.x % W), "r"(threadIdx.x / W), "r"(v.x), "r"(v.y));
}

__global__ void reduced(cudaSurfaceObject_t s, const uint2* in) {
  asm volatile("sured.b.add.2d.u32.trap [%0, {%1, %2}], %3;" ::"l"(s), "r"(threadIdx.x % W * 4), "r"(threadIdx.x % 3), "r"(in[threadIdx.x].x));
}

static Rng rng{1};

static std::vector<float> small_floats(size_t n) {
  return generate<float>(n, [] { return rng.below(64); });
}

template <class T>
static cudaResourceDesc array(cudaChannelFormatDesc format, const std::vector<T>& data, size_t h, size_t d, u32 flags = 0) {
  cudaResourceDesc r{};
  CK(cudaMalloc3DArray(&r.res.array.array, &format, {W, h, d}, flags));
  cudaMemcpy3DParms copy{};
  copy.extent = {W, h ? h : 1, d ? d : 1};
  copy.srcPtr = {(void*)data.data(), (size_t)W * (format.x + format.y + format.z + format.w) / 8, W, copy.extent.height};
  copy.dstArray = r.res.array.array;
  copy.kind = cudaMemcpyHostToDevice;
  CK(cudaMemcpy3D(&copy));
  return r;
}

// `steps` is how finely floats are compared; 0 compares the bits.
template <class T, class Setup>
static void test(const char* name, void (*kernel)(Texture, const float3*, T*), const cudaResourceDesc& resource, float steps, Setup setup) {
  Rng points{2};
  auto coordinate = [&] { return points.below(2 * W + 8) * 0.5f - 1.75f; };
  Dev<float3> at(generate<float3>(N, [&] { return float3{coordinate(), coordinate(), coordinate()}; }));
  cudaTextureDesc d{};
  d.addressMode[0] = d.addressMode[1] = d.addressMode[2] = cudaAddressModeClamp;
  d.maxMipmapLevelClamp = 2;
  setup(d);
  Texture t;
  CK(cudaCreateTextureObject(&t, &resource, &d, nullptr));
  Dev<float> out(N * sizeof(T) / 4);
  kernel<<<1, N>>>(t, at, (T*)out.p);
  auto values = out.get();
  for (float& v : values) v = steps ? std::floor(v * steps + 0.3f) + 0 : v;
  show(name, values);
  CK(cudaDestroyTextureObject(t));
}

template <class Draw>
static void write(const char* name, void (*kernel)(cudaSurfaceObject_t, const uint2*), cudaChannelFormatDesc format, Draw draw) {
  const size_t row = W * (format.x + format.y) / 8;
  std::vector<u8> texels(W * row);
  const auto resource = array(format, texels, W, 0, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t s;
  CK(cudaCreateSurfaceObject(&s, &resource));
  Dev<u32> in(generate<u32>(2 * W * W, draw));
  kernel<<<1, W * W>>>(s, (uint2*)in.p);
  CK(cudaMemcpy2DFromArray(texels.data(), row, resource.res.array.array, 0, 0, row, W, cudaMemcpyDeviceToHost));
  show(name, texels);
}

int main(int argc, char** argv) {
  start(argc, argv);
  using D = cudaTextureDesc&;
  const auto plain = [](D) {};
  const auto linear = [](D d) { d.filterMode = cudaFilterModeLinear; };
  const auto normalized = [](D d) { d.normalizedCoords = 1; };
  const auto as_fraction = [](D d) { d.readMode = cudaReadModeNormalizedFloat; };
  const auto single = cudaCreateChannelDesc<float>();
  const auto texels = small_floats(W * W * 12);
  const auto bytes = generate<u8>(W * W * 8, [] { return rng.next(); });
  test("cube", cube, array(single, texels, W, 6, cudaArrayCubemap), 0, normalized);
  test("cube.layered", cubes, array(single, texels, W, 12, cudaArrayCubemap | cudaArrayLayered), 0, normalized);
  test("1d.layered.linear", lines, array(single, texels, 0, 3, cudaArrayLayered), 16, linear);
  test("3d.linear", volume, array(single, texels, W, W), 16, linear);
  test("border.linear", plane, array(single, texels, W, 0), 16, [](D d) {
    d.filterMode = cudaFilterModeLinear;
    d.addressMode[0] = cudaAddressModeBorder;
    d.borderColor[0] = 100;
  });
  test("wrap.not_normalized", plane, array(single, texels, W, 0), 0, [](D d) { d.addressMode[0] = cudaAddressModeWrap; });
  test("missing_channels", four, array(single, texels, W, 0), 0, plain);
  test("missing_channels.integer", four_integers, array(cudaCreateChannelDesc<ushort2>(), bytes, W, 0), 0, plain);
  test("half", plane, array(cudaCreateChannelDescHalf(), generate<__half>(W * W, [] { return rng.real(); }), W, 0), 0, plain);
  test("snorm8", four, array(cudaCreateChannelDesc<char4>(), bytes, W, 0), 127, as_fraction);
  test("unorm16", four, array(cudaCreateChannelDesc<ushort4>(), bytes, W, 0), 65535, as_fraction);
  cudaResourceDesc mipmap{}, buffer{};
  mipmap.resType = cudaResourceTypeMipmappedArray;
  CK(cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &single, {W, W, 0}, 3));
  for (int n = 0; n < 3; n++) {
    cudaArray_t a;
    CK(cudaGetMipmappedArrayLevel(&a, mipmap.res.mipmap.mipmap, n));
    CK(cudaMemcpy2DToArray(a, 0, 0, &texels[n * W * W], W * 4, (W >> n) * 4, W >> n, cudaMemcpyHostToDevice));
  }
  test("mipmap.nearest", level, mipmap, 0, normalized);
  test("mipmap.linear", level, mipmap, 16, [](D d) { d.normalizedCoords = 1, d.mipmapFilterMode = cudaFilterModeLinear; });
  test("mipmap.gradient", gradient, mipmap, 0, normalized);
  Dev<float> floats(texels);
  buffer.resType = cudaResourceTypeLinear;
  buffer.res.linear = {floats, single, 64 * 4};
  test("fetch.outside", fetch, buffer, 0, plain);
  const auto around_a_byte = [] { return rng.below(600) - 300; };
  write("formatted.u8", formatted, cudaCreateChannelDesc<uchar2>(), around_a_byte);
  write("formatted.s8", formatted, cudaCreateChannelDesc<char2>(), around_a_byte);
  write("formatted.f16", formatted, cudaCreateChannelDescHalf2(), [] { return 0x3c000000 + rng.below(0x0c000000); });
  write("reduced", reduced, cudaCreateChannelDesc<u32>(), around_a_byte);
}
