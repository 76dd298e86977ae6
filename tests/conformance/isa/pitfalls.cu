// flags: -lcuda
// The mistakes that translators of PTX are known for, a line for each, in kernels that mix the cases.
// Locks within a warp are in isa/thread_scheduling, and the arguments of printf in core/printf.

#include "ptx_cases.h"

constexpr Kind none = Kind::none, i32 = Kind::i32, i64 = Kind::i64, f32 = Kind::f32, f64 = Kind::f64;
using S = std::string;

static void singles(const S& name, const S& code, const S& before = "") { text_case(name, f32, f32, f32, f32, code, before); }
static void words(const S& name, const S& code, const S& before = "") { text_case(name, i32, i32, i32, i32, code, before); }

// Two blocks of 96 threads each leave `x`.
static void threads(const S& name, const S& code, const S& before = "") {
  std::vector<u32> data(2 * 96);
  CK(run_text(kernel_text(before, 4, code + "st.u32 [at], x;"), data, 2, 96));
  show(name, data);
}

static void arithmetic() {
  singles("ftz.beside_none", "add.ftz.f32 x, a, b; add.rn.f32 y, b, c; setp.lt.u32 p, t, 64; selp.b32 d, x, y, p;");
  singles("ftz.keeps_sign", "mul.ftz.f32 d, a, 0f3f800000;");
  singles("rounding.across_call", "add.rz.f32 x, a, b; call (y), add, (a, b); add.rp.f32 z, a, b; sub.rn.f32 x, x, y; sub.rn.f32 z, z, y; fma.rn.f32 d, z, 4.0, x;",
          ".func (.reg .f32 r) add(.reg .f32 i, .reg .f32 j) { add.rn.f32 r, i, j; }");
  singles("rounding.not_fused", "mul.rn.f32 x, a, b; add.rn.f32 d, x, c;");
  singles("div_sqrt.exact", "div.rn.f32 x, a, b; sqrt.rn.f32 d, x;");
  words("shift.clamps", "and.b32 w, b, 127; shl.b32 x, a, w; shr.s32 y, c, w; shr.u32 z, a, w; lop3.b32 d, x, y, z, 0x96;");
  words("fields.at_limits", "and.b32 w, b, 63; and.b32 z, c, 63; bfe.s32 x, a, w, z; bfi.b32 y, a, c, w, z; bmsk.clamp.b32 z, w, z; lop3.b32 d, x, y, z, 0x96;");
  text_case("to_integer.32", i32, f32, none, none, "cvt.rzi.s32.f32 d, a;");
  text_case("to_integer.64", i64, f64, none, none, "cvt.rzi.s64.f64 d, a;");
  singles("saturate", "add.sat.f32 d, a, b;");
  singles("min_max", "min.f32 x, a, b; max.NaN.f32 d, x, c;");
  words("division.never_traps", "div.s32 x, a, b; rem.s32 y, a, b; xor.b32 x, x, y; add.u32 z, b, 1; setp.le.u32 p, z, 1; st.u32 [at+28], x; selp.b32 d, 0, x, p;");
  text_case("counts.of_64_bits", i32, i64, none, none, "clz.b64 x, a; popc.b64 y, a; mad.lo.u32 d, x, 256, y;");
  words("signs", "prmt.b32 x, a, b, 0x9d8c; ld.s8 y, [at+1]; ld.s16 z, [at+10]; lop3.b32 d, x, y, z, 0x96;");
  words("carry.across_branch", "add.cc.u32 x, a, b; setp.lt.u32 p, t, 7; @p bra past; xor.b32 c, c, 5; past: addc.u32 d, c, x;");
}

static void warps() {
  threads("warp.has_32_lanes", "setp.lt.u32 p, t, 41; vote.sync.ballot.b32 x, p, -1; mov.u32 y, %laneid; mov.u32 z, %lanemask_lt; lop3.b32 x, x, y, z, 0x96;");
  threads("shuffle.segments", "mul.lo.u32 y, t, 37; shfl.sync.idx.b32 z, t, y, 0x181f, -1; shfl.sync.down.b32 w, z, 5, 0x181f, -1; shfl.sync.up.b32 x, w, 3, 0x1000, -1;");
  threads("barrier.after_exits", ".shared .u32 s[96]; and.b32 y, t, 34; setp.ne.u32 p, y, 0; @p ret; mov.u32 y, s; mad.lo.u32 z, t, 4, y; st.shared.u32 [z], x;"
          "bar.sync 0; xor.b32 z, t, 65; min.u32 z, z, 92; mad.lo.u32 z, z, 4, y; ld.shared.u32 x, [z];");
}

static void memory() {
  threads("spaces.convert", ".shared .u32 s[96]; .local .u32 l; .reg .b64 g, h; cvta.shared.u64 g, s; mad.wide.u32 g, t, 4, g; cvta.local.u64 h, l;"
          "and.b32 y, t, 1; setp.eq.u32 p, y, 0; selp.b64 g, g, h, p; st.u32 [g], x; isspacep.shared q, g; selp.u32 y, 1000, 0, q;"
          "setp.eq.u64 q, g, 0; @q add.u32 y, y, 1; @p cvta.to.shared.u64 h, g; @p ld.shared.u32 x, [h]; @!p ld.local.u32 x, [l]; add.u32 x, x, y;");
  threads("globals.start_as_zero", "ld.global.u32 y, [plain+3996]; ld.global.u32 z, [partly+8]; ld.const.u32 w, [fixed+4]; lop3.b32 y, y, z, w, 0xfe; add.u32 x, x, y;",
          ".global .u32 plain[1000]; .global .u32 partly[3] = {1}; .const .u32 fixed[2];");
  threads("extern_shared.one_address", "mov.u32 y, one; mov.u32 z, two; sub.u32 x, y, z;", ".extern .shared .align 4 .b8 one[]; .extern .shared .align 16 .b8 two[];");
  threads("atomics.wrap", ".shared .u32 up, down; st.shared.u32 [up], 0; st.shared.u32 [down], 0; bar.sync 0;"
          "atom.shared.inc.u32 y, [up], 6; atom.shared.dec.u32 y, [down], 10; bar.sync 0; ld.shared.u32 x, [up]; ld.shared.u32 y, [down]; mad.lo.u32 x, x, 256, y;");
  threads("release.reaches_other_warps", ".shared .u32 flag; st.shared.u32 [flag], 0; bar.sync 0; setp.lt.u32 p, t, 64; @p bra read;"
          "st.u32 [at], x; bar.warp.sync -1; st.release.cta.shared.u32 [flag], 1; bra done;"
          "read: ld.acquire.cta.shared.u32 y, [flag]; setp.eq.u32 q, y, 0; @q bra read; setp.ge.u32 q, t, 32; @q ld.u32 x, [at+128]; done:");
}

// Parameters sit at their own alignment, up to the last of their 32,764 bytes.
static void parameters() {
  const char* ptx =
      ".version 8.1\n.target sm_80\n.address_size 64\n"
      ".entry k(.param .u8 byte, .param .u64 out, .param .u16 half, .param .align 16 .b8 wide[32728], .param .u32 last) {"
      ".reg .b32 r<4>; .reg .b64 at; ld.param.u64 at, [out]; ld.param.u8 r0, [byte]; ld.param.u16 r1, [half];"
      "ld.param.u32 r2, [wide+32724]; ld.param.u32 r3, [last]; st.v4.u32 [at], {r0, r1, r2, r3}; }";
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr out;
  CK(cuModuleLoadData(&module, ptx));
  CK(cuModuleGetFunction(&kernel, module, "k"));
  CK(cuMemAlloc(&out, 16));
  u32 next = 0, last = 4;
  auto wide = generate<u32>(32728 / 4, [&] { return next++; });
  u8 byte = 1;
  u16 half = 2;
  void* params[] = {&byte, &out, &half, wide.data(), &last};
  CK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, params, nullptr));
  show("parameters.aligned", download<u32>(out, 4));
}

int main(int argc, char** argv) {
  start(argc, argv);
  use_primary_context();
  arithmetic();
  warps();
  memory();
  parameters();
}
