// flags: -lcuda
// Launches that are built up call by call, and texture and surface references.

#include "calls.h"

static const char ptx[] = PTX_HEADER R"(
.global .texref image;
.global .texref row;
.global .surfref canvas;
.visible .entry count(.param .u64 out, .param .u32 step, .param .f32 scale) {
  .reg .u64 p; .reg .u32 a, b; .reg .f32 f;
  ld.param.u64 p, [out];
  ld.param.u32 a, [step];
  ld.param.f32 f, [scale];
  cvt.rzi.u32.f32 b, f;
  mul.lo.u32 a, a, b;
  mov.u32 b, %dynamic_smem_size;
  add.u32 a, a, b;
  red.global.add.u32 [p], a;
  ret;
}
.visible .entry sample(.param .u64 out) {
  .reg .u64 p; .reg .f32 x, y, c<4>; .reg .s32 i, z; .reg .b32 word;
  ld.param.u64 p, [out];
  mov.f32 x, 5.0;
  mov.f32 y, 0.5;
  mov.s32 i, 4;
  mov.s32 z, 0;
  tex.2d.v4.f32.f32 {c0, c1, c2, c3}, [image, {x, y}];
  st.global.f32 [p], c0;
  tex.1d.v4.f32.s32 {c0, c1, c2, c3}, [row, {i}];
  st.global.f32 [p+4], c0;
  suld.b.2d.b32.trap {word}, [canvas, {i, z}];
  st.global.b32 [p+8], word;
  ret;
})";

static CUmodule module;
static CUdeviceptr out;

static void launches() {
  CUfunction f;
  CK(cuModuleGetFunction(&f, module, "count"));
  DRC(cuFuncSetBlockShape(f, 0, 1, 1));
  DRC(cuFuncSetBlockShape(f, 4, 2, 1));
  DRC(cuFuncSetSharedSize(f, 1000));
  DRC(cuParamSetv(f, 0, &out, 8));
  DRC(cuParamSeti(f, 8, 3));
  DRC(cuParamSetf(f, 12, 7.5f));
  DRC(cuParamSeti(f, 40000, 3));
  DRC(cuParamSetSize(f, 40000));
  DRC(cuParamSetSize(f, 16));
  DRC(cuLaunch(f));
  VAL(download<u32>(out, 1)[0]);
  DRC(cuLaunchGrid(f, 2, 3));
  VAL(download<u32>(out, 1)[0]);
  DRC(cuLaunchGridAsync(f, 5, 1, new_stream()));
  VAL(download<u32>(out, 1)[0]);
  DRC(cuLaunchGrid(f, 0, 1));
}

static void sample() {
  CUfunction f;
  void* args[] = {&out};
  CK(cuModuleGetFunction(&f, module, "sample"));
  DRC(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, nullptr, args, nullptr));
  auto got = download<float>(out, 3);
  printf("  %g %g %g\n", got[0], got[1], got[2]);
}

static void references() {
  CUtexref image, row;
  CUsurfref canvas;
  CUarray array, found;
  CUfunction f;
  CUdeviceptr linear = zeroed(4096), address;
  size_t offset;
  float next = 0;
  auto values = generate<float>(1024, [&] { return next += 2; });
  CUDA_ARRAY3D_DESCRIPTOR shape{8, 1, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_ARRAY_DESCRIPTOR flat{8, 2, CU_AD_FORMAT_FLOAT, 1};
  CK(cuArray3DCreate(&array, &shape));
  CUDA_MEMCPY2D copy{0,  0, CU_MEMORYTYPE_HOST,  &values[100], 0, nullptr, 32,
                     0,  0, CU_MEMORYTYPE_ARRAY, nullptr,      0, array,   0,
                     32, 1};
  CK(cuMemcpy2D(&copy));
  CK(cuMemcpyHtoD(linear, values.data(), 4096));
  DRC(cuModuleGetTexRef(&image, module, "canvas"));
  DRC(cuModuleGetTexRef(&image, module, "image"));
  DRC(cuModuleGetTexRef(&row, module, "row"));
  DRC(cuModuleGetSurfRef(&canvas, module, "canvas"));
  DRC(cuTexRefGetArray(&found, image));
  DRC(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
  DRC(cuTexRefGetArray(&found, image));
  VAL(found == array);
  DRC(cuTexRefSetFormat(row, CU_AD_FORMAT_FLOAT, 1));
  DRC(cuTexRefSetAddress(&offset, row, linear + 8, 1000));
  VAL(offset);
  DRC(cuTexRefGetAddress(&address, row));
  VAL(address - linear);
  DRC(cuSurfRefSetArray(canvas, array, 0));
  DRC(cuSurfRefGetArray(&found, canvas));
  VAL(found == array);
  CK(cuModuleGetFunction(&f, module, "sample"));
  DRC(cuParamSetTexRef(f, CU_PARAM_TR_DEFAULT, image));
  sample();
  DRC(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  sample();
  DRC(cuTexRefSetAddress2D(image, &flat, linear + 1024, 512));
  sample();
}

static void settings() {
  CUtexref t;
  CUaddress_mode address;
  CUfilter_mode filter, mip_filter;
  CUarray_format format;
  CUmipmappedArray mipmap, found;
  float bias, low, high, border[4] = {1, 2, 3, 4};
  int channels, anisotropy;
  unsigned flags;
  DRC(cuTexRefCreate(&t));
  auto print = [&] {
    float color[4];
    CK(cuTexRefGetAddressMode(&address, t, 1));
    CK(cuTexRefGetFilterMode(&filter, t));
    CK(cuTexRefGetMipmapFilterMode(&mip_filter, t));
    CK(cuTexRefGetFormat(&format, &channels, t));
    CK(cuTexRefGetMipmapLevelBias(&bias, t));
    CK(cuTexRefGetMipmapLevelClamp(&low, &high, t));
    CK(cuTexRefGetMaxAnisotropy(&anisotropy, t));
    CK(cuTexRefGetBorderColor(color, t));
    CK(cuTexRefGetFlags(&flags, t));
    printf("%d %d %d %d %d %g %g %g %d %g %u\n", address, filter, mip_filter, format, channels,
           bias, low, high, anisotropy, color[2], flags);
  };
  print();
  DRC(cuTexRefSetAddressMode(t, 1, CU_TR_ADDRESS_MODE_MIRROR));
  DRC(cuTexRefSetAddressMode(t, 3, CU_TR_ADDRESS_MODE_MIRROR));
  DRC(cuTexRefSetMipmapFilterMode(t, CU_TR_FILTER_MODE_LINEAR));
  DRC(cuTexRefSetMipmapLevelBias(t, 0.5f));
  DRC(cuTexRefSetMipmapLevelClamp(t, 1, 3));
  DRC(cuTexRefSetMaxAnisotropy(t, 4));
  DRC(cuTexRefSetBorderColor(t, border));
  DRC(cuTexRefSetFlags(t, CU_TRSF_NORMALIZED_COORDINATES));
  CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_HALF, 2, 0};
  CK(cuMipmappedArrayCreate(&mipmap, &shape, 3));
  DRC(cuTexRefSetMipmappedArray(t, mipmap, CU_TRSA_OVERRIDE_FORMAT));
  DRC(cuTexRefGetMipmappedArray(&found, t));
  VAL(found == mipmap);
  print();
  DRC(cuTexRefDestroy(t));
}

int main() {
  begin();
  out = zeroed(16);
  CK(cuModuleLoadData(&module, ptx));
  puts("# launches");
  launches();
  puts("# references");
  references();
  puts("# settings");
  settings();
}
