// flags: -lcuda
// Arrays of every kind, and texture and surface objects.

#include "calls.h"

static const char ptx[] = PTX_HEADER R"(
.visible .entry fetch(.param .u64 out, .param .u64 texture, .param .f32 x) {
  .reg .u64 p, t; .reg .f32 u, v, c<4>;
  ld.param.u64 p, [out];
  ld.param.u64 t, [texture];
  ld.param.f32 u, [x];
  mov.f32 v, 0.1;
  tex.2d.v4.f32.f32 {c0, c1, c2, c3}, [t, {u, v}];
  st.global.f32 [p], c0;
  ret;
})";

static float fetch(CUtexObject texture, float x) {
  static CUfunction function = load_function(ptx, "fetch");
  static CUdeviceptr out = zeroed(4);
  void* args[] = {&out, &texture, &x};
  CK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, args, nullptr));
  return download<float>(out, 1)[0];
}

static void describe(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR d{};
  DRC(cuArray3DGetDescriptor(&d, array));
  printf("  %zu x %zu x %zu format=%d channels=%u\n", d.Width, d.Height, d.Depth, d.Format,
         d.NumChannels);
}

static CUresult create(CUDA_ARRAY3D_DESCRIPTOR shape) {
  CUarray array;
  CUresult result = cuArray3DCreate(&array, &shape);
  return result ? result : cuArrayDestroy(array);
}

// Fills an array of 8 by 2 bytes with 10, 20, 30 and so on.
static CUresult fill(CUarray array) {
  u8 next = 0;
  auto bytes = generate<u8>(16, [&] { return next += 10; });
  CUDA_MEMCPY2D copy{0, 0, CU_MEMORYTYPE_HOST,  bytes.data(), 0, nullptr, 8,
                     0, 0, CU_MEMORYTYPE_ARRAY, nullptr,      0, array,   0,
                     8, 2};
  return cuMemcpy2D(&copy);
}

constexpr auto U8 = CU_AD_FORMAT_UNSIGNED_INT8;

static void shapes() {
  CUarray array, part;
  CUmipmappedArray mipmap;
  CUDA_ARRAY_DESCRIPTOR flat;
  DRC(create({0, 1, 0, U8, 1, 0}));
  DRC(create({4, 4, 0, U8, 3, 0}));
  DRC(create({4, 0, 4, U8, 1, 0}));
  DRC(create({4, 0, 4, U8, 1, CUDA_ARRAY3D_LAYERED}));
  DRC(create({4, 4, 0, U8, 1, CUDA_ARRAY3D_LAYERED}));
  DRC(create({4, 4, 6, U8, 1, CUDA_ARRAY3D_CUBEMAP}));
  DRC(create({4, 5, 6, U8, 1, CUDA_ARRAY3D_CUBEMAP}));
  DRC(create({4, 4, 12, U8, 1, CUDA_ARRAY3D_CUBEMAP}));
  DRC(create({4, 4, 4, U8, 1, CUDA_ARRAY3D_TEXTURE_GATHER}));
  DRC(create({1 << 20, 1, 0, U8, 1, 0}));
  DRC(create({4, 4, 0, (CUarray_format)7, 1, 0}));
  DRC(create({4, 4, 0, CU_AD_FORMAT_UNORM_INT8X2, 2, 0}));
  DRC(create({4, 4, 0, CU_AD_FORMAT_UNORM_INT8X2, 1, 0}));
  DRC(cuArrayDestroy(nullptr));
  CUDA_ARRAY3D_DESCRIPTOR shape{20, 6, 3, U8, 2, 0};
  DRC(cuMipmappedArrayCreate(&mipmap, &shape, 99));
  DRC(cuMipmappedArrayGetLevel(&part, mipmap, 5));
  DRC(cuMipmappedArrayGetLevel(&part, mipmap, 2));
  describe(part);
  DRC(cuArrayGetDescriptor(&flat, part));
  DRC(cuArrayGetPlane(&array, part, 0));
  DRC(cuMipmappedArrayDestroy(mipmap));
  for (unsigned channels : {1, 2, 3})
    for (unsigned flags : {0, CUDA_ARRAY3D_SURFACE_LDST, CUDA_ARRAY3D_VIDEO_ENCODE_DECODE,
                           CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_VIDEO_ENCODE_DECODE}) {
      shape = {256, 128, 0, CU_AD_FORMAT_NV12, channels, flags};
      const CUresult created = cuArray3DCreate(&array, &shape);
      printf("NV12 channels=%u flags=%#x -> %d\n", channels, flags, created);
      for (unsigned plane = 0; !created && plane < 4 && !cuArrayGetPlane(&part, array, plane);
           plane++)
        describe(part);
    }
}

static void objects() {
  CUarray array;
  CUtexObject texture;
  CUsurfObject surface;
  CUDA_ARRAY3D_DESCRIPTOR shape{8, 2, 0, U8, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CK(cuArray3DCreate(&array, &shape));
  CK(fill(array));
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {{array}}}, read;
  CUDA_TEXTURE_DESC sampling{{CU_TR_ADDRESS_MODE_BORDER}}, read_sampling;
  CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_SINT_1X8, 8, 2}, read_view;
  sampling.borderColor[0] = 0.3f;
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  printf("%.5f %.5f\n", fetch(texture, 2.5f), fetch(texture, 9));
  DRC(cuTexObjectGetResourceDesc(&read, texture));
  VAL(read.res.array.hArray == array);
  DRC(cuTexObjectGetTextureDesc(&read_sampling, texture));
  VAL(read_sampling.addressMode[0]);
  DRC(cuTexObjectGetResourceViewDesc(&read_view, texture));
  DRC(cuTexObjectDestroy(texture));
  DRC(cuTexObjectDestroy(0));
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, &view));
  printf("%.5f\n", fetch(texture, 2.5f));
  DRC(cuTexObjectGetResourceViewDesc(&read_view, texture));
  VAL(read_view.format);
  view.format = CU_RES_VIEW_FORMAT_FLOAT_1X32;
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, &view));
  DRC(cuTexObjectCreate(&texture, &resource, nullptr, nullptr));
  DRC(cuSurfObjectCreate(&surface, &resource));
  DRC(cuSurfObjectGetResourceDesc(&read, surface));
  VAL(read.res.array.hArray == array);
  DRC(cuSurfObjectDestroy(surface));
  resource = {CU_RESOURCE_TYPE_PITCH2D};
  resource.res.pitch2D = {zeroed(4096), U8, 1, 8, 2, 33};
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  resource.res.pitch2D.pitchInBytes = 64;
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  DRC(cuSurfObjectCreate(&surface, &resource));
  resource.res.pitch2D.devPtr += 4;
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
}

// The border as each format gives it back.
static void borders() {
  for (auto format :
       {U8, CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
        CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_UNSIGNED_INT32}) {
    CUDA_ARRAY_DESCRIPTOR shape{8, 2, format, 1};
    CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
    CK(cuArrayCreate(&resource.res.array.hArray, &shape));
    for (unsigned flags : {0, CU_TRSF_READ_AS_INTEGER}) {
      printf("format=%d flags=%u:", format, flags);
      for (float color : {0.3f, 0.3015f, 0.3029f, 0.5f, -0.3015f, 0.99999f, 7.0f, -7.0f, 1e6f}) {
        CUtexObject texture;
        CUDA_TEXTURE_DESC sampling{{CU_TR_ADDRESS_MODE_BORDER}, CU_TR_FILTER_MODE_POINT, flags};
        sampling.borderColor[0] = color;
        CK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
        const float got = fetch(texture, 9);
        u32 bits;
        memcpy(&bits, &got, 4);
        printf(" %08x", bits);
      }
      puts("");
    }
  }
}

static void deferred_mapping() {
  CUarray array;
  CUmipmappedArray mipmap;
  CUtexObject texture;
  CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
  CUDA_ARRAY3D_DESCRIPTOR shape{8, 2, 0, U8, 1, 0};
  CK(cuArray3DCreate(&array, &shape));
  DRC(cuArrayGetMemoryRequirements(&needs, array, 0));
  shape.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
  CK(cuMipmappedArrayCreate(&mipmap, &shape, 2));
  DRC(cuMipmappedArrayGetMemoryRequirements(&needs, mipmap, 0));
  VAL(needs.size >= 20);
  CK(cuArray3DCreate(&array, &shape));
  DRC(cuArrayGetMemoryRequirements(&needs, array, 0));
  CUmemAllocationProp properties{PINNED, CU_MEM_HANDLE_TYPE_NONE, DEVICE_0};
  properties.allocFlags.usage = CU_MEM_CREATE_USAGE_TILE_POOL;
  CUarrayMapInfo request{CU_RESOURCE_TYPE_ARRAY};
  request.resource.array = array;
  request.memOperationType = CU_MEM_OPERATION_TYPE_MAP;
  request.offset = needs.alignment;
  request.deviceBitMask = 1;
  CK(cuMemCreate(&request.memHandle.memHandle, 4 << 20, &properties, 0));
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {{array}}};
  CUDA_TEXTURE_DESC sampling{};
  DRC(cuMemMapArrayAsync(&request, 1, nullptr));
  DRC(fill(array));
  DRC(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  printf("%.5f\n", fetch(texture, 4.5f));
  DRC(cuArrayDestroy(array));
}

int main() {
  begin();
  puts("# shapes");
  shapes();
  puts("# objects");
  objects();
  puts("# borders");
  borders();
  puts("# deferred mapping");
  deferred_mapping();
}
