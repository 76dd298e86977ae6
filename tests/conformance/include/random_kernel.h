// Writes random kernels from a seed: arithmetic, divergent branches and loops, local and shared
// memory, barriers and warp operations. Each has one right answer, whatever the order of threads.

#pragma once

#include "ptx_cases.h"

class RandomKernel {
 public:
  static constexpr u32 WORDS = 8;  // Of each thread's input and output.

  explicit RandomKernel(u64 seed) : rng{seed * 0x9e3779b1 + 7}, threads(32 * (1 + rng.below(4))) {}

  // Prints a hash of the kernel's results.
  void run(const std::string& name) {
    const std::string ptx = write();
    auto data = generate<u32>(2 * threads * WORDS, [&] { return integer_input(32, rng.below(4) ? -1 : (int)rng.below(32), rng); });
    if (verbose(name)) puts(ptx.c_str());
    CK(run_text(ptx, data, 2, threads));
    show(name, data);
  }

 private:
  Rng rng;
  u32 threads, labels = 0;
  std::string text;

  template <size_t N>
  const char* pick(const char* const (&choices)[N]) {
    return choices[rng.below(N)];
  }

  // Fills in each `$` and its letter: a register of that kind, a number, or a modifier.
  void emit(const std::string& pattern) {
    for (size_t i = 0; i < pattern.size(); i++) {
      const char kind = pattern[i] == '$' ? pattern[++i] : 0;
      if (kind == 'r') text += "r" + std::to_string(rng.below(WORDS));
      else if (kind == 'l' || kind == 'f' || kind == 'd' || kind == 'p') text += kind + std::to_string(rng.below(2));
      else if (kind == 'n') text += std::to_string(rng.below(40));
      // NVIDIA's assembler misfolds a constant field that leaves the word.
      else if (kind == 'h') text += std::to_string(1 + rng.below(16));
      else if (kind == 'i') text += std::to_string(integer_input(32, rng.below(32), rng));
      else if (kind == 's') text += pick({"u", "s"});
      else if (kind == 'm') text += pick({"rn", "rn", "rn", "rz", "rm", "rp"});
      else if (kind == 'c') text += pick({"eq", "ne", "lt", "le", "gt", "ge"});
      else text += pattern[i];
    }
    text += "\n";
  }

  void arithmetic() {
    if (rng.below(6) == 0) return emit(pick({"@$p add.u32 $r, $r, $r;", "@!$p xor.b32 $r, $r, $i;", "@$p mov.b64 $l, {$r, $r};"}));
    emit(pick({"add.u32 $r, $r, $r;", "sub.u32 $r, $r, $i;", "mad.lo.u32 $r, $r, $r, $r;", "mul.hi.$s32 $r, $r, $r;",
               "or.b32 x, $r, 1; and.b32 x, x, 0x7fffffff; div.$s32 $r, $r, x;", "rem.$s32 $r, $r, 37;", "min.$s32 $r, $r, $r;",
               "shl.b32 $r, $r, $n;", "and.b32 x, $r, 63; shr.$s32 $r, $r, x;", "shf.l.wrap.b32 $r, $r, $r, $r;",
               "lop3.b32 $r, $r, $r, $r, 0x6a;", "prmt.b32 $r, $r, $r, $r;", "bfe.$s32 $r, $r, $h, $h;", "bfi.b32 $r, $r, $r, $h, $h;",
               "popc.b64 x, $l; add.u32 $r, $r, x;", "brev.b32 $r, $r;", "dp4a.$s32.$s32 $r, $r, $r, $r;",
               "add.cc.u32 $r, $r, $r; addc.u32 $r, $r, $r;", "mad.wide.$s32 $l, $r, $r, $l;", "mul.lo.u64 $l, $l, $l;",
               "shr.$s64 $l, $l, $n;", "mov.b64 {x, y}, $l; xor.b32 $r, x, y;", "cvt.s32.s8 x, $r; add.u32 $r, $r, x;",
               "setp.$c.$s32 $p, $r, $r;", "setp.$c.f32 $p, $f, $f;", "selp.b32 $r, $r, $r, $p;", "cvt.$m.f32.$s32 $f, $r;",
               "add.$m.f32 $f, $f, $f;", "fma.$m.f32 $f, $f, 0f3A000001, $f;", "div.rn.f32 $f, $f, $f;", "max.f32 $f, $f, $f;",
               "sub.rn.ftz.f32 $f, $f, $f;", "cvt.$mi.$s32.f32 x, $f; add.u32 $r, $r, x;", "cvt.rn.f64.s64 $d, $l;",
               "mul.$m.f64 $d, $d, 0.37;", "cvt.$m.f32.f64 $f, $d;", "cvt.f64.f32 $d, $f;",
               "and.b32 x, $r, 12; add.u32 x, x, own; st.local.u32 [x], $r;", "and.b32 x, $r, 14; add.u32 x, x, own; ld.local.s16 $r, [x];"}));
  }

  void warp(const std::string& mask) {
    const bool whole = mask == "-1";
    if (whole && rng.below(2))
      return emit(pick({"shfl.sync.bfly.b32 $r, $r, $n, 31, -1;", "shfl.sync.down.b32 $r|$p, $r, $n, 31, -1;", "shfl.sync.up.b32 $r, $r, 3, 0x1000, -1;",
                        "shfl.sync.idx.b32 $r, $r, $r, 31, -1;", "shfl.sync.idx.b32 $r, $r, $n, 0x181f, -1;"}));
    if (rng.below(5) == 0) return emit("bfind.u32 x, " + mask + "; shfl.sync.idx.b32 $r, $r, x, 31, " + mask + ";");
    emit(pick({"vote.sync.ballot.b32 $r, $p, ", "vote.sync.any.pred $p, $p, ", "redux.sync.add.u32 $r, $r, ", "redux.sync.max.s32 $r, $r, ",
               "and.b32 x, $r, 3; match.any.sync.b32 $r, x, "}) + mask + ";");
  }

  void exchange() {
    const std::string other = "rem.u32 x, $r, " + std::to_string(threads) + "; mad.lo.u32 x, x, 4, cells0;";
    emit("mad.lo.u32 y, t, 4, cells0; st.shared.u32 [y], $r; bar.sync 0;" + other);
    emit(pick({"ld.shared.u32 $r, [x]; bar.sync 0;", "red.shared.add.u32 [x], $r; bar.sync 0; ld.shared.u32 $r, [y];",
               "cvt.u64.u32 generic, x; cvta.shared.u64 generic, generic; ld.u32 $r, [generic]; bar.red.popc.u32 $r, 0, $p;"}));
  }

  // `mask` names the lanes that are here; "-1" means the whole block.
  void statements(u32 count, u32 depth, const std::string& mask) {
    while (count--) {
      const u32 kind = rng.below(depth < 3 ? 16 : 12);
      if (kind < 10) arithmetic();
      else if (kind == 10 || (kind == 11 && mask != "-1")) warp(mask);
      else if (kind == 11) exchange();
      else nested(kind - 12, depth, mask);
    }
  }

  void nested(u32 kind, u32 depth, const std::string& mask) {
    const std::string n = std::to_string(depth), first = "first" + std::to_string(labels), end = "end" + std::to_string(labels++);
    const std::string inner = "m" + n, counter = "n" + n, keep = "vote.sync.ballot.b32 " + inner + ", p, ";
    auto body = [&](const std::string& lanes) { statements(1 + rng.below(4), depth + 1, lanes); };
    if (kind < 2) {
      emit("setp.$c.$s32 p, $r, $r;" + keep + mask + "; @!p bra " + first + ";");
      body(inner);
      emit("bra " + end + ";" + first + ": xor.b32 " + inner + ", " + inner + ", " + mask + ";");
      if (kind) body(inner);
    } else if (kind == 2) {
      emit("and.b32 " + counter + ", $r, 3; mov.b32 " + inner + ", " + mask + ";" + first + ": sub.s32 " + counter + ", " + counter +
           ", 1; setp.ge.s32 p, " + counter + ", 0;" + keep + inner + "; @!p bra " + end + ";");
      body(inner);
      emit("bra " + first + ";");
    } else {
      emit("mov.u32 " + counter + ", %ctaid.x;" + first + ":");
      body(mask);
      emit("add.u32 " + counter + ", " + counter + ", 1; setp.lt.u32 p, " + counter + ", 3; @p bra " + first + ";");
    }
    emit(end + ":");
  }

  std::string write() {
    emit(".reg .b32 r<8>, m<3>, n<3>, own, cells0; .reg .b64 l<2>, generic; .reg .f32 f<2>; .reg .f64 d<2>; .reg .pred p<2>;"
         ".local .align 16 .b8 frame[16]; .shared .align 4 .b8 cells[512]; mov.u32 own, frame; mov.u32 cells0, cells;"
         "ld.v4.u32 {r0, r1, r2, r3}, [at]; ld.v4.u32 {r4, r5, r6, r7}, [at+16]; st.local.v4.u32 [own], {r7, r5, r3, r1};"
         "mov.b64 l0, {r0, r1}; mov.b64 l1, {r2, r3}; cvt.rn.f32.s32 f0, r4; cvt.rn.f32.u32 f1, r5; cvt.rn.f64.s32 d0, r6;"
         "cvt.rn.f64.u32 d1, r7; setp.lt.s32 p0, r0, 0; setp.lt.u32 p1, r1, r2;");
    statements(8 + rng.below(12), 0, "-1");
    emit("testp.number.f32 p, f0; selp.b32 x, f0, 0, p; xor.b32 r0, r0, x; cvt.rn.f32.f64 f1, d0; testp.number.f32 p, f1;"
         "selp.b32 x, f1, 0, p; xor.b32 r1, r1, x; mov.b64 {x, y}, l0; xor.b32 r2, r2, x; xor.b32 r3, r3, y; @p0 not.b32 r4, r4;"
         "st.v4.u32 [at], {r0, r1, r2, r3}; st.v4.u32 [at+16], {r4, r5, r6, r7};");
    return kernel_text("", 4 * WORDS, text);
  }
};

// Runs the seeds from `first` up to `end`, or those that SEEDS=FIRST-END names.
inline void run_random_kernels(u32 first, u32 end) {
  if (const char* seeds = getenv("SEEDS")) CK(sscanf(seeds, "%u-%u", &first, &end) != 2);
  use_primary_context();
  for (u32 seed = first; seed < end; seed++) RandomKernel(seed).run("seed." + std::to_string(seed));
}
