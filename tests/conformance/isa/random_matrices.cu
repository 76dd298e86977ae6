// flags: -lcuda
// Random kernels of matrix products. Their factors come from `ldmatrix`, plain loads, arithmetic and other
// products, and their sums go through loops, branches, shuffles and code that looks at single elements. All
// values are small integers, so every order of summing gives the same. SEEDS=FIRST-END picks other kernels.

#include <functional>

#include "driver.h"

using std::string;
using std::to_string;
using Registers = std::vector<string>;

// Shared memory has a region of each type, and then a word for each thread.
constexpr u32 REGION = 4096, TILES = 4, OUT_WORDS = 4 * TILES + 8, MOST_THREADS = 128;

struct Kind {
  const char* shape;
  const char* types;
  u32 region, in_a, in_b;
};

const Kind F16 = {"m16n8k16", "f32.f16.f16.f32", 0, 4, 2};
const Kind KINDS[] = {
    F16, F16, F16,
    {"m16n8k8", "f32.f16.f16.f32", 0, 2, 1},
    {"m16n8k16", "f16.f16.f16.f16", 0, 4, 2},
    {"m16n8k16", "f32.bf16.bf16.f32", 1, 4, 2},
    {"m16n8k32", "s32.s8.s8.s32", 2, 4, 2},
    {"m16n8k16", "s32.u8.s8.s32", 2, 2, 1},
    {"m16n8k32", "satfinite.s32.s8.u8.s32", 2, 4, 2},
    {"m16n8k8", "f32.tf32.tf32.f32", 3, 4, 2},
};

struct Kernel {
  Rng rng;
  u32 width, height, names = 0;
  string text;

  explicit Kernel(u32 seed) : rng{seed} {
    const u32 shapes[][2] = {{64, 1}, {128, 1}, {32, 2}, {32, 4}, {16, 4}, {96, 1}};
    const u32* shape = shapes[rng.below(6)];
    width = shape[0], height = shape[1];
  }

  void emit(const string& line) { text += line + "\n"; }
  string number(u32 below, u32 step = 1) { return to_string(rng.below(below) * step); }
  string fresh() { return "v" + to_string(names++); }

  string op(const string& name, const string& operands) {
    string result = fresh();
    emit(name + " " + result + ", " + operands + ";");
    return result;
  }

  Registers fresh(u32 count) { return generate<string>(count, [&] { return fresh(); }); }

  static string list(const Registers& all) {
    string joined;
    for (const string& one : all) joined += (joined.empty() ? "{" : ", ") + one;
    return joined + "}";
  }

  static Registers tile(u32 index) {
    u32 next = 4 * index;
    return generate<string>(4, [&] { return "s" + to_string(next++); });
  }

  Registers each(const Registers& all, std::function<string(const string&)> make) {
    Registers made;
    for (const string& one : all) made.push_back(make(one));
    return made;
  }

  // The address of a row of 16 bytes, for each lane.
  string rows(u32 region) {
    string row = op("and.b32", "lane, 15"), side = op("shr.u32", "lane, 4"), offset;
    switch (rng.below(4)) {
      case 0: offset = op("mad.lo.u32", row + ", 5, " + side); break;
      case 1: offset = op("mad.lo.u32", row + ", 8, " + op("xor.b32", op("add.u32", side + ", " + number(4, 2)) + ", " + op("and.b32", "lane, 7"))); break;
      case 2: offset = op("mad.lo.u32", row + ", 8, " + op("xor.b32", op("add.u32", side + ", turn") + ", " + op("and.b32", "lane, 3"))); break;
      default: offset = op("and.b32", "noise, 127");
    }
    offset = op("add.u32", offset + ", " + (rng.below(2) ? "turn" : "warp"));
    return op("mad.lo.u32", offset + ", 16, base") + "+" + to_string(region * REGION + 16 * rng.below(64));
  }

  // Two elements of a tile, each reduced to 0 or 1, as a register of a factor.
  string packed(const Kind& kind, const string& low, const string& high) {
    auto small = [&](const string& x) { return op("cvt.rn.f32.s32", op("and.b32", op("cvt.rzi.s32.f32", x) + ", 1")); };
    if (kind.region == 2) return op("prmt.b32", op("cvt.rzi.s32.f32", low) + ", " + op("cvt.rzi.s32.f32", high) + ", 0x0440");
    if (kind.region == 3) return small(low);
    string first = small(low);
    return op(kind.region ? "cvt.rn.bf16x2.f32" : "cvt.rn.f16x2.f32", small(high) + ", " + first);
  }

  Registers factor(const Kind& kind, u32 count) {
    Registers all;
    u32 way = rng.below(9), first = rng.below(TILES);
    if (way < 5) {
      string address = rows(kind.region), transposed = way < 2 && kind.region < 3 ? ".trans" : "";
      all = fresh(count);
      emit("ldmatrix.sync.aligned.m8n8.x" + to_string(count) + transposed + ".shared.b16 " + list(all) + ", [" + address + "];");
    } else if (way == 5) {
      string word = op("mad.lo.u32", op("shr.u32", "lane, 2") + ", 20, " + op("and.b32", "lane, 3"));
      word = op("add.u32", word + ", " + op("shl.b32", rng.below(2) ? "turn, 2" : "warp, 3"));
      string space = rng.below(2) ? "shared" : "global", address = op("mad.lo.u32", word + ", 4, base");
      if (space == "global") emit("mad.wide.u32 wide, " + word + ", 4, in;"), address = "wide";
      for (u32 i = 0; i < count; i++)
        all.push_back(op("ld." + space + ".b32", "[" + address + "+" + to_string(kind.region * REGION + i % 2 * 640 + i / 2 * 16) + "]"));
    } else {
      for (u32 i = 0; i < count; i++) {
        Registers from = tile((first + i / 2) % TILES);
        all.push_back(packed(kind, from[i % 2 * 2], from[i % 2 * 2 + 1]));
      }
      if (way == 6 && kind.region < 3) all = each(all, [&](const string& x) { return op("movmatrix.sync.aligned.m8n8.trans.b16", x); });
      if (way == 7) {
        emit("st.shared.b32 [own], " + all[0] + ";");
        all[0] = all[1 % count] = op("ld.shared.b32", "[own]");
      }
    }
    return all;
  }

  void products() {
    const Kind& kind = KINDS[rng.below(std::size(KINDS))];
    bool is_half = kind.types[1] == '1', is_integer = kind.region == 2;
    string name = string("mma.sync.aligned.") + kind.shape + ".row.col." + kind.types + " ";
    u32 count = 1 + rng.below(TILES), first = rng.below(TILES), steps = 1 + rng.below(2);
    std::vector<Registers> sums, a;
    for (u32 i = 0; i < count; i++) {
      Registers own = tile((first + i) % TILES);
      if (is_integer) own = each(own, [&](const string& x) { return op("cvt.rzi.s32.f32", x); });
      if (is_half) own = {packed(kind, own[0], own[1]), packed(kind, own[2], own[3])};
      sums.push_back(own);
    }
    for (u32 step = 0; step < steps; step++) a.push_back(factor(kind, kind.in_a));
    bool by_steps = rng.below(2);
    for (u32 at = 0; at < count * steps; at++) {
      u32 i = by_steps ? at % count : at / steps, step = by_steps ? at / count : at % steps;
      Registers b = factor(kind, kind.in_b), d = fresh(sums[i].size());
      emit(name + list(d) + ", " + list(a[step]) + ", " + list(b) + ", " + list(sums[i]) + ";");
      sums[i] = d;
    }
    for (u32 i = 0; i < 4 * count; i++) {
      string to = tile((first + i / 4) % TILES)[i % 4], from = sums[i / 4][is_half ? i % 4 / 2 : i % 4];
      if (is_half) emit("mov.b32 {h0, h1}, " + from + "; cvt.f32.f16 " + to + ", h" + to_string(i % 2) + ";");
      else if (is_integer) emit("cvt.rn.f32.s32 " + to + ", " + op("and.b32", from + ", 4095") + ";");
      else emit("mov.b32 " + to + ", " + from + ";");
    }
  }

  void wmma() {
    const char* orders[] = {"row", "col"};
    string of_a = orders[rng.below(2)], of_b = orders[rng.below(2)], shape = ".m16n16k16";
    Registers a = fresh(8), b = fresh(8), sums = tile(rng.below(2) * 2), more = tile(rng.below(2) * 2 + 1);
    sums.insert(sums.end(), more.begin(), more.end());
    emit("mad.wide.u32 wide, warp, 64, in;");
    emit("wmma.load.a.sync.aligned." + of_a + shape + ".global.f16 " + list(a) + ", [wide], stride;");
    emit("wmma.load.b.sync.aligned." + of_b + shape + ".shared.f16 " + list(b) + ", [" + op("mad.lo.u32", "turn, 32, base") + "], 24;");
    emit("wmma.mma.sync.aligned." + of_a + "." + of_b + shape + ".f32.f32 " + list(sums) + ", " + list(a) + ", " + list(b) + ", " + list(sums) + ";");
  }

  void elementwise() {
    Registers own = tile(rng.below(TILES)), other = tile(rng.below(TILES));
    string name = rng.below(2) ? "sub.f32" : rng.below(2) ? "max.f32" : "min.f32";
    u32 way = rng.below(6), skipped = rng.below(12);
    if (way == 0) other.assign(4, op("cvt.rn.f32.u32", "turn"));
    if (way == 1) other.assign(4, op("cvt.rn.f32.u32", op("and.b32", string(rng.below(2) ? "noise" : "lane") + ", 31")));
    if (way == 2) std::swap(other[rng.below(4)], other[rng.below(4)]);
    for (u32 row = 0; row < 4 && (way == 3 || way == 4); row += 2) {
      string most = op("max.f32", other[row] + ", " + other[row + 1]);
      for (u32 step : {1, 2}) most = op("max.f32", most + ", " + op("shfl.sync.bfly.b32", most + ", " + to_string(way == 3 ? step : 5 * step) + ", 31, -1"));
      other[row] = other[row + 1] = most;
    }
    Registers results;
    for (u32 i = 0; i < 4; i++) results.push_back(op(name, own[i] + ", " + other[i]));
    for (u32 i = 0; i < 4; i++)
      if (i != skipped) emit("min.f32 " + own[i] + ", " + op("max.f32", results[i] + ", -999.0") + ", 999.0;");
  }

  void statements(u32 count, u32 depth, bool is_whole_warp) {
    while (count--) {
      u32 kind = rng.below(depth < 2 ? 12 : 8);
      string label = "L" + to_string(names++);
      if (!is_whole_warp) {
        Registers own = tile(rng.below(TILES));
        for (u32 i = kind % 2; i < 4; i++) emit("add.f32 " + own[i] + ", " + own[i] + ", 1.0;");
        emit("st.global.b32 [out+" + to_string(16 * TILES + 4 * rng.below(8)) + "], " + op("cvt.rzi.s32.f32", own[kind % 4]) + ";");
      } else if (kind < 4) {
        products();
      } else if (kind == 4) {
        wmma();
      } else if (kind < 8) {
        elementwise();
      } else if (kind < 10) {
        string counter = op("mov.u32", rng.below(3) ? "0" : op("and.b32", "warp, 1"));
        emit(label + ": mov.u32 turn, " + counter + ";");
        statements(1 + rng.below(3), depth + 1, true);
        emit("add.u32 " + counter + ", " + counter + ", 1; setp.lt.u32 p, " + counter + ", turns; @p bra " + label + ";");
      } else {
        const char* tested[] = {"turn", "warp", "lane", "noise"};
        u32 which = rng.below(4);
        emit("setp.eq.u32 p, " + op("and.b32", string(tested[which]) + ", 1") + ", 0; @p bra " + label + ";");
        statements(1 + rng.below(2), depth + 1, which < 2);
        emit(label + ":");
      }
    }
  }

  string write() {
    for (u32 i = 0; i < 4 * TILES; i++)
      emit("cvt.rn.f32.u32 s" + to_string(i) + ", " + (rng.below(3) ? "0" : op("bfe.u32", "noise, " + to_string(i) + ", 2")) + ";");
    emit("mov.u32 count, 0; AGAIN: mov.u32 turn, count;");
    products();
    statements(2 + rng.below(4), 0, true);
    emit("add.u32 count, count, 1; setp.lt.u32 p, count, turns; @p bra AGAIN;");
    statements(rng.below(3), 1, true);
    for (u32 i = 0; i < 4 * TILES; i++)
      emit("st.global.b32 [out+" + to_string(4 * i) + "], " + op("cvt.rzi.s32.f32", "s" + to_string(i)) + ";");
    return ".version 7.8\n.target sm_80\n.address_size 64\n"
           ".entry products(.param .u64 input, .param .u64 output, .param .u32 two) {\n"
           ".shared .align 128 .b8 memory[" + to_string(4 * REGION + 4 * MOST_THREADS) + "];\n"
           ".reg .b32 v<" + to_string(names) + ">, s<" + to_string(4 * TILES) + ">;\n"
           ".reg .b32 thread, lane, warp, noise, base, own, turn, turns, count, stride, x;\n"
           ".reg .b64 in, out, wide; .reg .b16 h<2>; .reg .pred p;\n"
           "ld.param.u64 in, [input]; ld.param.u64 out, [output]; ld.param.u32 turns, [two]; mul.lo.u32 stride, turns, 16;\n"
           "mov.u32 thread, %tid.x; mov.u32 x, %tid.y; mov.u32 own, %ntid.x; mad.lo.u32 thread, x, own, thread;\n"
           "and.b32 lane, thread, 31; shr.u32 warp, thread, 5; mov.u32 base, memory;\n"
           "mad.lo.u32 own, thread, 4, base; add.u32 own, own, " + to_string(4 * REGION) + ";\n"
           "mad.wide.u32 out, thread, " + to_string(4 * OUT_WORDS) + ", out;\n"
           "mad.wide.u32 wide, thread, 4, in; ld.global.u32 noise, [wide+" + to_string(2 * REGION) + "];\n"
           "shl.b32 count, thread, 2; FILL: mad.wide.u32 wide, count, 1, in; ld.global.u32 x, [wide];\n"
           "add.u32 turn, base, count; st.shared.u32 [turn], x; add.u32 count, count, " + to_string(4 * width * height) + ";\n"
           "setp.lt.u32 p, count, " + to_string(4 * REGION) + "; @p bra FILL; bar.sync 0;\n" + text + "ret;\n}\n";
  }
};

// -1, 0, 1 and 2 as f16, as bf16 and as f32, and any bytes.
std::vector<u32> inputs() {
  const u32 small[][4] = {{0xbc00, 0, 0x3c00, 0x4000}, {0xbf80, 0, 0x3f80, 0x4000}};
  Rng rng{1};
  u32 at = 0;
  return generate<u32>(REGION, [&] {
    u32 region = at++ * 4 / REGION, low = rng.below(4), high = rng.below(4);
    return region == 2 ? u32(rng.next()) : small[region > 0][high] << 16 | (region < 2 ? small[region][low] : 0);
  });
}

int main(int argc, char** argv) {
  start(argc, argv);
  u32 first = 0, end = 30, two = 2;
  if (const char* seeds = getenv("SEEDS")) CK(sscanf(seeds, "%u-%u", &first, &end) != 2);
  use_primary_context();
  Dev<u32> in(inputs());
  for (u32 seed = first; seed < end; seed++) {
    Kernel kernel(seed);
    string text = kernel.write(), name = "seed." + to_string(seed);
    if (verbose(name)) puts(text.c_str());
    Dev<u32> out(OUT_WORDS * kernel.width * kernel.height);
    CUmodule module;
    CUfunction function;
    void* params[] = {&in.p, &out.p, &two};
    CK(cuModuleLoadData(&module, text.c_str()));
    CK(cuModuleGetFunction(&function, module, "products"));
    CK(cuLaunchKernel(function, 1, 1, 1, kernel.width, kernel.height, 1, 0, nullptr, params, nullptr));
    show(name, out.get());
    CK(cuModuleUnload(module));
  }
}
