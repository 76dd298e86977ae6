// flags: -lcuda
// Sparse, fp8 and quad-pair products, stmatrix, and wmma below a byte. Floats are small integers, so
// every sum is exact.

#include <cuda_fp16.h>

#include "ptx_cases.h"

using S = std::string;
enum Fill { BITS, F16, BF16, F32, E4M3, E5M2 };

static u32 word(Fill fill, float offset, Rng& rng) {
  const int bits = fill == F32 || fill == BITS ? 32 : fill == F16 || fill == BF16 ? 16 : 8;
  u32 all = 0;
  for (int at = 0; at < 32; at += bits) {
    const float value = (int)rng.below(7) - 3 + offset;
    const u32 half = __half_as_ushort(__float2half(value)), e4m3 = __half_as_ushort(__float2half(value / 256));
    u32 single;
    memcpy(&single, &value, 4);
    const u32 choices[] = {(u32)rng.next() >> 2, half, single >> 16, single, (e4m3 >> 8 & 0x80) | (e4m3 >> 7 & 0x7f), half >> 8};
    all |= choices[fill] << at;
  }
  return all;
}

static S list(const char* name, int count) {
  S text;
  for (int i = 0; i < count; i++) text += (i ? ", " : "{") + (name + std::to_string(i));
  return text + "}";
}

// A thread has a0-a3, b0-b3, c0-c7, d0-d7 and the metadata e. `tile` holds every thread's a.
static void test(const S& name, Fill ab, Fill c, const S& code, bool wide_elements = false) {
  const int threads = 64, words = 32;
  const u32 places[] = {0x4, 0xe, 0x8, 0x9, 0xc, 0xd};
  Rng rng{1};
  std::vector<u32> data(threads * words);
  for (int i = 0; i < threads * words; i++) {
    const int at = i % words;
    data[i] = at < 8 ? word(ab, 0, rng) : at < 16 ? word(c, 0.5, rng) : 0;
    for (int n = 0; at == 24 && n < 8; n++) data[i] |= places[rng.below(wide_elements ? 2 : 6)] << 4 * n;
  }
  const S body = ".reg .b32 a<4>, b<4>, c<8>, d<8>, e; .shared .align 32 .b8 tile[1024];"
                 "ld.v4.b32 {a0, a1, a2, a3}, [at]; ld.v4.b32 {b0, b1, b2, b3}, [at+16]; ld.v4.b32 {c0, c1, c2, c3}, [at+32];"
                 "ld.v4.b32 {c4, c5, c6, c7}, [at+48]; ld.v4.b32 {d0, d1, d2, d3}, [at+64]; ld.v4.b32 {d4, d5, d6, d7}, [at+80];"
                 "ld.b32 e, [at+96]; mov.u32 z, tile; mad.lo.u32 x, t, 16, z; st.shared.v4.b32 [x], {a0, a1, a2, a3}; bar.sync 0;" +
                 code + "st.v4.b32 [at+64], {d0, d1, d2, d3}; st.v4.b32 [at+80], {d4, d5, d6, d7};";
  if (CUresult error = run_text(kernel_text("", 4 * words, body), data, 1, threads))
    printf("%s error=%d\n", name.c_str(), error);
  else
    show(name, data);
}

static void mma(const S& form, Fill ab, Fill c, int in_a, int in_b, int in_c, int in_d, const S& selector = "") {
  const S operands = list("d", in_d) + ", " + list("a", in_a) + ", " + list("b", in_b) + ", " + list("c", in_c);
  const S name = (selector.empty() ? "mma.sync.aligned." : "mma.sp.sync.aligned.") + form;
  test(name + selector, ab, c, name + " " + operands + (selector.empty() ? "" : ", e, " + selector) + ";", ab == F32);
}

int main(int argc, char** argv) {
  start(argc, argv);
  use_primary_context();
  mma("m16n8k32.row.col.f32.e4m3.e4m3.f32", E4M3, F32, 4, 2, 4, 4);
  mma("m16n8k32.row.col.f32.e5m2.e5m2.f32", E5M2, F32, 4, 2, 4, 4);
  mma("m8n8k128.row.col.s32.b1.b1.s32.xor.popc", BITS, BITS, 1, 1, 2, 2);
  mma("m16n8k128.row.col.s32.b1.b1.s32.and.popc", BITS, BITS, 2, 1, 4, 4);
  mma("m16n8k32.row.col.s32.s4.u4.s32", BITS, BITS, 2, 1, 4, 4);
  for (S layouts : {"row.col", "col.row"}) {
    mma("m8n8k4." + layouts + ".f32.f16.f16.f32", F16, F32, 2, 2, 8, 8);
    mma("m8n8k4." + layouts + ".f16.f16.f16.f16", F16, F16, 2, 2, 4, 4);
    mma("m8n8k4." + layouts + ".f32.f16.f16.f16", F16, F16, 2, 2, 4, 8);
  }
  mma("m16n8k16.row.col.f32.f16.f16.f32", F16, F32, 2, 2, 4, 4, "2");
  mma("m16n8k32.row.col.f16.f16.f16.f16", F16, F16, 4, 4, 2, 2, "1");
  mma("m16n8k32.row.col.f32.bf16.bf16.f32", BF16, F32, 4, 4, 4, 4, "0");
  mma("m16n8k8.row.col.f32.tf32.tf32.f32", F32, F32, 2, 2, 4, 4, "3");
  mma("m16n8k16.row.col.f32.tf32.tf32.f32", F32, F32, 4, 4, 4, 4, "1");
  mma("m16n8k32.row.col.s32.s8.u8.s32", BITS, BITS, 2, 2, 4, 4, "1");
  mma("m16n8k64.row.col.s32.s8.s8.s32", BITS, BITS, 4, 4, 4, 4, "0");
  mma("m16n8k64.row.col.s32.u4.s4.s32", BITS, BITS, 2, 2, 4, 4, "0");
  mma("m16n8k128.row.col.s32.s4.s4.s32", BITS, BITS, 4, 4, 4, 4, "0");
  mma("m16n8k64.row.col.f32.e4m3.e4m3.f32", E4M3, F32, 4, 4, 4, 4, "0");
  for (S mode : {"rz", "rp"})
    test("mma.f64." + mode, BITS, BITS,
         ".reg .f64 A, B, C<2>; cvt.rn.f64.u32 A, a0; cvt.rn.f64.u32 B, b0; cvt.rn.f64.u32 C0, c0; neg.f64 C1, C0;"
         "mma.sync.aligned.m8n8k4.row.col." + mode + ".f64.f64.f64.f64 {C0, C1}, {A}, {B}, {C0, C1}; mov.b64 {d0, d1}, C0; mov.b64 {d2, d3}, C1;");
  const S read_tile = "bar.sync 0; ld.shared.v4.b32 {d0, d1, d2, d3}, [x];";
  for (S form : {"x4", "x4.trans"})
    test("stmatrix." + form, BITS, BITS,
         "xor.b32 y, t, 13; mad.lo.u32 y, y, 16, z; stmatrix.sync.aligned.m8n8." + form + ".shared.b16 [y], {b0, b1, b2, b3};" + read_tile);
  for (auto [shape, type] : {std::pair<S, S>{"m8n8k32", "s4"}, {"m8n8k128", "b1"}})
    test("wmma." + shape, BITS, BITS,
         "wmma.load.a.sync.aligned.row." + shape + ".shared." + type + " {a0}, [z]; wmma.load.b.sync.aligned.col." + shape + ".shared." + type +
             " {b0}, [z], 256; wmma.mma" + (type == "b1" ? ".and.popc" : "") + ".sync.aligned.row.col." + shape + ".s32." + type + "." + type +
             ".s32 {d0, d1}, {a0}, {b0}, {c0, c1};");
  // Programs rely on where a sum's elements are, although PTX does not say.
  for (S shape : {"m16n16k16", "m32n8k16", "m8n32k16"})
    test("wmma.layout." + shape, BITS, BITS, "wmma.load.c.sync.aligned.row." + shape + ".shared.f32 " + list("d", 8) + ", [z];");
}
