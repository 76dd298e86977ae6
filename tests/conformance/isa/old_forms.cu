// flags: -lcuda
// Forms that ptxas takes but nvcc does not write: variadic functions, ranges of variables in memory,
// short addresses of constants, and what graphics left in the texture instructions.

#include "ptx_cases.h"

constexpr Kind i32 = Kind::i32;
using S = std::string;

static void words(const S& name, const S& code, const S& before = "") { text_case(name, i32, i32, i32, i32, code, before); }

static CUarray array(size_t width, size_t height, size_t depth, u32 flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{width, height, depth, CU_AD_FORMAT_FLOAT, 1, flags | CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_MEMCPY3D copy{};
  CK(cuArray3DCreate(&copy.dstArray, &shape));
  copy.WidthInBytes = copy.srcPitch = 4 * width;
  copy.Height = copy.srcHeight = std::max<size_t>(height, 1);
  copy.Depth = std::max<size_t>(depth, 1);
  float next = 1;
  const auto texels = generate<float>(width * copy.Height * copy.Depth, [&] { return next++; });
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = texels.data();
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  CK(cuMemcpy3D(&copy));
  return copy.dstArray;
}

static u64 object(CUarray array, bool is_surface, CUaddress_mode outside = CU_TR_ADDRESS_MODE_CLAMP) {
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC sampling{};
  resource.res.array.hArray = array;
  for (auto& mode : sampling.addressMode) mode = outside;
  sampling.borderColor[0] = 100;
  u64 made;
  CK(is_surface ? cuSurfObjectCreate(&made, &resource) : cuTexObjectCreate(&made, &resource, &sampling, nullptr));
  return made;
}

// Each of `threads` runs `code` on the object `o`, and leaves `x`.
static void fetch(const S& name, u64 object, u32 threads, const S& code) {
  std::vector<u64> data(threads, object);
  const S body = ".reg .b64 o; .reg .b32 u, v; ld.u64 o, [at];" + code + "cvt.u64.u32 o, x; st.u64 [at], o;";
  CK(run_text(kernel_text("", 8, body), data, 1, threads));
  printf("%s:", name.c_str());
  for (u64 value : data) printf(" %llx", value);
  puts("");
}

static void textures() {
  const u32 layered = CUDA_ARRAY3D_LAYERED, cube = CUDA_ARRAY3D_CUBEMAP;
  const std::pair<S, CUarray> shapes[] = {
      {"line", array(8, 0, 0, 0)},          {"lines", array(8, 0, 3, layered)}, {"plane", array(8, 4, 0, 0)},
      {"planes", array(8, 4, 3, layered)},  {"volume", array(8, 4, 3, 0)},      {"cube", array(8, 8, 6, cube)},
      {"cubes", array(8, 8, 12, cube | layered)}};
  for (const auto& [name, shape] : shapes)
    for (S op : {"txq", "suq"})
      fetch(op + " " + name, object(shape, op == "suq"), 1,
            op + ".width.b32 x, [o];" + op + ".height.b32 y, [o];" + op + ".depth.b32 z, [o];"
            "mad.lo.u32 x, x, 256, y; mad.lo.u32 x, x, 256, z;");
  const u64 plane = object(shapes[2].second, false), planes = object(shapes[3].second, false);
  const S depth = "cvt.rn.f32.u32 u, t; mul.f32 u, u, 4.0;";
  fetch("depth", plane, 6, depth + "tex.2d.v4.f32.f32 {x, y, z, w}, [o, {1.75, 1.75}], u;");
  fetch("depth.gather", plane, 6, depth + "tld4.r.2d.v4.f32.f32 {x, y, z, w}, [o, {1.75, 1.75}], u;");
  const S pair = "div.u32 u, t, 12; rem.u32 v, t, 12; sub.u32 v, v, 2;";
  fetch("samples", plane, 24, pair + "tex.2dms.v4.f32.s32 {x, y, z, w}, [o, {u, v, 1, 0}];");
  fetch("samples.layered", planes, 6, "and.b32 u, t, 1; shr.u32 v, t, 1; tex.a2dms.v4.f32.s32 {x, y, z, w}, [o, {u, v, 2, 1}];");
  const S by_integers = pair + "tex.2d.v4.f32.s32 {x, y, z, w}, [o, {v, 1}];";
  fetch("integers.outside", plane, 12, by_integers);
  fetch("integers.border", object(shapes[2].second, false, CU_TR_ADDRESS_MODE_BORDER), 12, by_integers);
  fetch("integers.layers", planes, 6, "tex.a2d.v4.f32.s32 {x, y, z, w}, [o, {t, 2, 1, 0}];");
  for (S type : {"texref", "surfref", "samplerref"}) fetch("istypep." + type, plane, 1, "istypep." + type + " p, o; selp.u32 x, 1, 0, p;");
}

int main(int argc, char** argv) {
  start(argc, argv);
  use_primary_context();
  const S sum =
      ".func (.param .u32 total) sum(.param .u32 count, .param .align 4 .b8 rest[]) {"
      ".reg .b32 n, s, v; .reg .b64 next; .reg .pred done; ld.param.u32 n, [count]; mov.u32 s, 7; mov.u64 next, rest;"
      "again: setp.eq.u32 done, n, 0; @done bra end; ld.local.u32 v, [next]; mad.lo.u32 s, s, 31, v;"
      "add.u64 next, next, 4; sub.u32 n, n, 1; bra again; end: st.param.u32 [total], s; }";
  const S call = "{ .param .u32 n, r; .param .align 4 .b8 list[12]; st.param.u32 [list], a; st.param.u32 [list+4], b;"
                 "st.param.u32 [list+8], c; and.b32 x, c, 3; st.param.u32 [n], x; call (r), sum, (n, list); ld.param.u32 d, [r]; }";
  words("variadic", call, sum);
  words("variadic.none", "{ .param .u32 n, r; st.param.u32 [n], 0; call (r), sum, (n); ld.param.u32 d, [r]; add.u32 d, d, a; }", sum);
  words("range.local", ".local .b32 l<3>; st.local.b32 [l0], a; st.local.b32 [l2], b; ld.local.b32 x, [l0]; ld.local.b32 y, [l2]; sub.u32 d, x, y;");
  words("range.param", "{ .param .b32 e<3>; st.param.b32 [e0], a; st.param.b32 [e1], b; call (e2), less, (e0, e1); ld.param.b32 d, [e2]; }",
        ".func (.param .b32 r) less(.param .b32 i, .param .b32 j) { .reg .b32 m, n; ld.param.b32 m, [i]; ld.param.b32 n, [j];"
        "sub.u32 m, m, n; st.param.b32 [r], m; }");
  words("range.constant", "ld.const.b32 x, [k0]; ld.const.b32 y, [k11]; add.u32 d, x, y; add.u32 d, d, a;", ".const .b32 k<12>;");
  for (S space : {"global", "shared"}) {
    const S range = "." + space + " .b32 g<3>;", store = "@p st." + space + ".b32 ", load = "ld." + space + ".b32 ";
    const S code = "setp.eq.u32 p, t, 0;" + store + "[g0], 5;" + store + "[g2], 9; bar.sync 0;" + load + "x, [g0];" + load +
                   "y, [g2]; mad.lo.u32 d, x, a, y;";
    words("range." + space + ".outside", code, range);
    words("range." + space + ".inside", range + code);
  }
  const S tables = ".const .u32 first[4] = {2, 3, 5, 7}; .const .u32 second[4] = {11, 13, 17, 19};";
  const S pick = "and.b32 x, a, 12; mov.u32 y, second; add.u32 x, x, y;";
  words("const.short", pick + "ld.const.u32 d, [x]; ld.const.u32 y, [first+4]; add.u32 d, d, y;", tables);
  words("const.short.generic", pick + ".reg .b64 g; cvt.u64.u32 g, x; cvta.const.u64 g, g; ld.u32 d, [g];", tables);
  textures();
}
