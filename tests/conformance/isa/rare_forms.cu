// flags: -lcuda
// Forms that nvcc seldom writes, those of sm_86 to sm_90, and which products the assembler fuses.

#include "ptx_cases.h"

constexpr Kind none = Kind::none, i16 = Kind::i16, i32 = Kind::i32, i64 = Kind::i64, f16 = Kind::f16,
               bf16 = Kind::bf16, f32 = Kind::f32, f64 = Kind::f64, h2 = Kind::h2, bf2 = Kind::bf2;
using S = std::string;

static void words(const S& code) { text_case(code, i32, i32, i32, i32, code); }

static void integers() {
  words("add.cc.u32 x, a, b; subc.u32 d, c, 0;");
  words("sub.cc.u32 x, a, b; addc.u32 d, c, 0;");
  words("sub.cc.u32 x, a, b; madc.lo.u32 d, a, c, x;");
  text_case("madc.hi.s64", i64, i64, i64, i64, "mad.hi.cc.s64 d, a, b, c; madc.hi.s64 d, b, c, d;");
  for (S op : {"bfe.u32", "bfe.s32", "shf.l.clamp.b32", "shf.r.clamp.b32", "mad24.hi.sat.s32"}) text_op(op, i32, i32, i32, i32);
  for (S op : {"bfe.u64", "bfe.s64"}) text_op(op, i64, i64, i32, i32);
  words("shr.u32 x, c, 12; bfi.b32 d, a, b, c, x;");
  text_case("bfi.b64.any_count", i64, i64, i64, i32, "shr.u32 x, c, 12; bfi.b64 d, a, b, c, x;");
  for (S op : {"bmsk.clamp.b32", "bmsk.wrap.b32", "szext.clamp.s32", "szext.wrap.u32", "add.u16x2", "min.s16x2", "max.u16x2",
               "max.relu.s16x2", "min.relu.s32"})
    text_op(op, i32, i32, i32);
  text_op("sad.s16", i16, i16, i16, i16);
  words("and.b32 x, b, 31; rem.s32 y, c, 40; fns.b32 d, a, x, y;");
  words("setp.lt.s32 q, c, 0; lop3.or.b32 d|p, a, b, c, 0x80, q; @p xor.b32 d, d, 1;");
  for (S type : {"u4", "s4", "u2", "s2"}) text_op("cvt.pack.sat." + type + ".s32.b32", i32, i32, i32, i32);
}

static void conversions() {
  for (S fp8 : {"e4m3x2", "e5m2x2"}) {
    text_op("cvt.rn.satfinite." + fp8 + ".f32", i16, f32, f32);
    text_op("cvt.rn.satfinite.relu." + fp8 + ".f32", i16, f32, f32);
    text_op("cvt.rn.satfinite." + fp8 + ".f16x2", i16, h2);
    text_op("cvt.rn.f16x2." + fp8, h2, i16);
    text_op("cvt.rn.relu.f16x2." + fp8, h2, i16);
  }
  // Only the upper 19 bits of a tf32 count.
  for (S mode : {"rna", "rn", "rz", "rn.relu", "rna.satfinite"})
    text_case("cvt." + mode + ".tf32.f32", f32, f32, none, none, "cvt." + mode + ".tf32.f32 x, a; and.b32 d, x, 0xffffe000;");
  text_op("cvt.rn.satfinite.f16.f32", f16, f32);
  text_op("cvt.rz.satfinite.bf16x2.f32", bf2, f32, f32);
  for (S mode : {"rn", "rz", "rm", "rp"}) {
    text_op("cvt." + mode + ".bf16.f64", bf16, f64);
    text_op("cvt." + mode + ".bf16.s32", bf16, i32);
    text_op("cvt." + mode + ".bf16.u64", bf16, i64);
    text_op("cvt." + mode + ".bf16.f16", bf16, f16);
    text_op("cvt." + mode + ".f16.bf16", f16, bf16);
    text_op("cvt." + mode + "i.s32.bf16", i32, bf16);
    text_op("cvt." + mode + "i.bf16.bf16", bf16, bf16);
  }
  text_op("cvt.rp.bf16.f32", bf16, f32);
  text_op("cvt.rp.ftz.f16.f32", f16, f32);
  text_op("cvt.rp.ftz.bf16.f32", bf16, f32);
  text_op("cvt.f64.bf16", f64, bf16);
  text_op("cvt.rzi.u64.bf16", i64, bf16);
  text_op("cvt.rn.sat.f32.s32", f32, i32);
  text_op("cvt.sat.f16.f16", f16, f16);
  text_op("cvt.rni.sat.f32.f32", f32, f32);
}

static void floats() {
  for (auto [type, kind] : {std::pair<S, Kind>{".f32", f32}, {".f16x2", h2}, {".bf16", bf16}})
    for (S op : {"min.xorsign.abs", "max.NaN.xorsign.abs"}) text_op(op + type, kind, kind, kind);
  for (S op : {"add", "sub", "mul"}) text_op(op + ".rn.bf16x2", bf2, bf2, bf2);
  text_op("set.lt.bf16x2.bf16x2", bf2, bf2, bf2);
  text_op("set.geu.bf16.f32", bf16, f32, f32);
  text_op("set.eq.ftz.f16.f32", f16, f32, f32);
  text_op("set.ne.u16.f16", i16, f16, f16);
  text_case("setp.le.bf16", i32, bf16, bf16, none, "setp.le.bf16 p, a, b; selp.b32 d, 1, 0, p;");
  text_case("fma.rm.f32.of_fraction", f32, f32, none, none, "cvt.sat.f32.f32 d, a; fma.rm.f32 d, d, 0f437C0000, 0f4B400001;");
  text_case("all_flushed", f32, f32, f32, f32,
            "add.rn.ftz.f32 d, a, b; max.ftz.f32 d, d, c; setp.lt.ftz.f32 p, d, a; @p sub.rn.ftz.f32 d, d, b; neg.ftz.f32 d, d;");
  text_case("atom.add.bf16x2", bf2, bf2, bf2, none, "st.b32 [at+24], a; red.add.noftz.bf16x2 [at+24], b; ld.volatile.b32 d, [at+24];");
  text_case("atom.max.v2.f16", h2, h2, h2, none,
            ".reg .b16 l, h; mov.b32 {l, h}, b; st.b32 [at+24], a; red.global.max.noftz.v2.f16 [at+24], {l, h}; ld.volatile.b32 d, [at+24];");
}

static void fusing() {
  auto fused = [](const S& name, const S& code) { text_case("fuses." + name, f32, f32, f32, f32, ".reg .f32 e, f;" + code); };
  fused("sum", "mul.f32 e, a, b; add.f32 d, c, e;");
  fused("difference", "mul.f32 e, a, b; sub.f32 d, c, e;");
  fused("negated", "mul.f32 e, a, b; neg.f32 e, e; sub.f32 d, e, c;");
  fused("two_products", "mul.f32 e, a, b; mul.f32 f, b, c; add.f32 d, e, f;");
  fused("two_products_swapped", "mul.f32 e, a, b; mul.f32 f, b, c; sub.f32 d, f, e;");
  fused("two_sums", "mul.f32 e, a, b; add.f32 f, e, c; sub.f32 d, e, a; mul.rn.f32 d, d, f;");
  fused("product_also_stored", "mul.f32 e, a, b; st.f32 [at], e; add.f32 d, e, c;");
  fused("product_doubled", "mul.f32 e, a, b; add.f32 d, e, e;");
  fused("only_sum_rounded", "mul.f32 e, a, b; add.rn.f32 d, e, c;");
  fused("only_product_rounded", "mul.rn.f32 e, a, b; add.f32 d, e, c;");
  fused("only_sum_flushed", "mul.f32 e, a, b; add.ftz.f32 d, e, c;");
  fused("saturated", "mul.f32 e, a, b; add.sat.f32 d, e, c;");
  fused("across_branch", "mul.f32 e, a, b; mov.f32 d, c; setp.lt.u32 p, t, 9; @p bra end; st.f32 [at], c; add.f32 d, e, c; end:");
  text_case("fuses.f64", f64, f64, f64, f64, "mul.f64 d, a, b; add.f64 d, d, c;");
  text_case("fuses.f16x2", h2, h2, h2, h2, "mul.f16x2 d, a, b; add.f16x2 d, d, c;");
  text_case("fuses.f16", f16, f16, f16, f16, "mul.f16 d, a, b; sub.f16 d, c, d;");
}

static void video() {
  for (S code : {"vsub.u32.s32.u32.sat d, a.h0, b.b3;", "vadd.s32.s32.s32 d.b1, a.b0, b.h1, c;",
                 "vabsdiff.u32.u32.u32.sat d.h0, a.h1, b.b0, c;", "vmax.s32.u32.s32 d.h0, a, b, c;", "vsub.s32.s32.s32.sat.add d, a, b, c;",
                 "vadd.s32.s32.s32.sat.max d, a, b, c;", "vset.u32.s32.le.add d, a.b1, b.h0, c;", "vset.s32.s32.ne d.b2, a, b, c;",
                 "vshl.u32.u32.u32.sat.clamp d, a.h0, b.b0;", "vshr.s32.s32.u32.sat.clamp d, a, b.b1;",
                 "vmad.s32.s32.u32.sat d, a.h0, b.h1, c;", "vmad.s32.s32.s32.shr15 d, -a.h0, b.h1, c;",
                 "vmad.u32.u32.u32.po.shr7 d, a.b0, b.b1, c;", "vmad.s32.u32.u32.sat d, a.h0, b.b1, -c;", "vmad.u32.u32.u32.sat d, a, b, c;",
                 "vadd2.s32.u32.s32.sat d.h1, a.h21, b.h03, c;", "vavrg4.s32.s32.u32 d.b31, a.b7140, b.b0255, c;",
                 "vabsdiff4.u32.u32.u32.add d.b210, a.b0123, b, c;", "vset4.s32.u32.lt d.b20, a, b.b4567, c;"})
    words(code);
}

static void syntax() {
  auto with = [](const S& name, const S& before, const S& code) { text_case(name, i32, i32, i32, i32, code, before); };
  with("constant_expressions", "", "add.u32 d, a, (3 << 4 | 1) * -2 + (7 > 3 ? 010 : 0b11) - ~0x10 % 7 + WARP_SZ / (.u64) 4 + !5;");
  with("arrays", ".const .u16 table[][2] = {{1, 2}, {3}, {5, -6}}; .global .u32 list[4] = {9, 8, 7};",
       "ld.const.s16 d, [table+10]; ld.const.u16 x, [table+6]; ld.global.u32 y, list[1]; mad.lo.u32 d, d, y, x;");
  with("short_rows", ".const .u8 table[2][2] = {{1}, {2, 3}};", "ld.const.u8 x, [table+1]; ld.const.u8 y, [table+2]; mad.lo.u32 d, x, 16, y;");
  with("pointers_in_bytes", ".global .u32 pair[2] = {5, 6}; .global .align 8 .u8 bytes[8] = {0xff(generic(pair)+4), 0xff00(generic(pair)+4),"
       "0xff0000(generic(pair)+4), 0xff000000(generic(pair)+4), 0xff00000000(generic(pair)+4), 0xff0000000000(generic(pair)+4),"
       "0xff000000000000(generic(pair)+4), 0xff00000000000000(generic(pair)+4)};",
       ".reg .b64 e; ld.global.u64 e, [bytes]; ld.u32 d, [e];");
  with("variable_in_function", "", ".global .u32 own = 41; .const .u32 fixed[2] = {1, 2}; ld.global.u32 x, [own]; ld.const.u32 y, [fixed+4]; add.u32 d, x, y;");
  with("register_parameters", ".func (.reg .b32 s, .reg .b32 m) both(.reg .b32 u, .reg .b32 v) { add.u32 s, u, v; mul.lo.u32 m, u, v; ret; }",
       "call (x, y), both, (a, 7); xor.b32 d, x, y;");
  with("alias", ".visible .func (.param .b32 r) one(.param .b32 v) { .reg .b32 u; ld.param.b32 u, [v]; not.b32 u, u; st.param.b32 [r], u; ret; }"
       ".visible .func (.param .b32 r) other(.param .b32 v); .alias other, one;",
       ".param .b32 in; .param .b32 out; st.param.b32 [in], a; call (out), other, (in); ld.param.b32 d, [out];");
  with("exit_in_recursion", ".func down(.reg .b32 n) { .reg .pred e; .reg .b32 m; setp.eq.u32 e, n, 2; @e exit; setp.lt.u32 e, n, 2; @e ret;"
       "sub.u32 m, n, 3; call down, (m); ret; }", "and.b32 x, a, 3; setp.eq.u32 p, x, 3; @p add.u32 x, x, 2; call down, (x); mov.b32 d, b;");
  with("irreducible_loop", "", "and.b32 x, a, 7; mov.b32 d, c; setp.lt.s32 p, b, 0; @p bra second;"
       "first: mad.lo.u32 d, d, 3, x; sub.s32 x, x, 1; setp.lt.s32 p, x, 0; @p bra end;"
       "second: xor.b32 d, d, b; sub.s32 x, x, 2; setp.ge.s32 p, x, 0; @p bra first; end:");
  with("shadowed_names", "", "mov.b32 x, a; { .reg .b32 x, r<3>; mov.b32 x, b; mov.b32 r1, c; { .reg .b32 r1; mov.b32 r1, 1; } add.u32 d, x, r1; } xor.b32 d, d, x;");
  with("modifiers_in_any_order", "", "st.volatile.b32.global [at], b; ld.b32.global.volatile x, [at]; mad.lo.u32 d, x, a, c;");
  with("frame_in_pieces", "", ".local .align 8 .b8 frame[16]; .reg .b64 e; st.local.v2.b32 [frame], {a, b}; st.local.u8 [frame+3], c;"
       "st.local.u16 [frame+4], c; ld.local.b64 e, [frame]; st.local.b64 [frame+8], e; ld.local.s8 x, [frame+13]; ld.local.u32 y, [frame+8]; add.u32 d, x, y;");
  with("spaces", ".const .u32 fixed = 1;", ".reg .b64 e; cvta.const.u64 e, fixed; isspacep.const p, e; isspacep.const q, at; selp.b32 d, 1, 0, p; @q add.u32 d, d, 2;");
  with("elect", "", "elect.sync x|p, 0xffffffff; selp.b32 y, 1, 0, p; redux.sync.add.u32 d, y, 0xffffffff; griddepcontrol.wait;");
  with("barriers_by_warp", ".shared .u32 cells[128];", "mov.u32 z, cells; mad.lo.u32 x, t, 4, z; xor.b32 y, t, 32; mad.lo.u32 y, y, 4, z; and.b32 w, t, 32;"
       "setp.eq.u32 p, w, 0; @p bra even; st.shared.u32 [x], a; barrier.sync 0; ld.shared.u32 d, [y]; bra end;"
       "even: st.shared.u32 [x], b; barrier.sync 0; ld.shared.u32 d, [y]; not.b32 d, d; end:");
  with("mbarrier_parity", ".shared .b64 gate; .shared .u32 cells[128];",
       "setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [gate], 128; bar.sync 0; mov.u32 z, cells; mad.lo.u32 x, t, 4, z;"
       "cp.async.ca.shared.global [x], [at], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [gate];"
       "again: mbarrier.try_wait.parity.shared.b64 p, [gate], 0; @!p bra again; xor.b32 y, t, 77; mad.lo.u32 y, y, 4, z; ld.shared.u32 d, [y];"
       "bar.sync 0; .reg .b64 state; mbarrier.arrive_drop.shared.b64 state, [gate]; more: mbarrier.test_wait.shared.b64 p, [gate], state; @!p bra more;");
}

int main(int argc, char** argv) {
  start(argc, argv);
  use_primary_context();
  for (auto group : {integers, conversions, floats, fusing, video, syntax}) group();
}
