// flags: -lcuda
// Values that meet after branches, and small arrays indexed at run time, which compilers like to
// keep in registers.

#include "ptx_cases.h"

using S = std::string;
using std::to_string;

static void words(const S& name, const S& code) { text_case(name, Kind::i32, Kind::i32, Kind::i32, Kind::i32, code); }

// One arm of a jump table gives a value that costs no instruction; the others keep theirs.
static void free_value(int arms, int giver) {
  S code = ".reg .b64 e; mul.wide.u32 e, a, b; mov.b32 d, c; mov.b32 y, 0; again: mad.lo.u64 e, e, e, 77; st.volatile.u64 [at], e;"
           "add.u32 x, t, y; rem.u32 x, x, " + to_string(arms) + "; all: .branchtargets arm0";
  for (int i = 1; i < arms; i++) code += ", arm" + to_string(i);
  code += "; brx.idx x, all;";
  for (int i = 0; i < arms; i++)
    code += "arm" + to_string(i) + ": st.volatile.u16 [at+" + to_string(8 + i * 2) + "], 1;" + (i == giver ? "cvt.u32.u64 d, e;" : "") +
            (i % 3 == 1 ? "membar.cta;" : "") + "bra end;";
  words("free_value." + to_string(arms) + "." + to_string(giver), code + "end: add.u32 y, y, 1; mov.u32 z, %nctaid.y; setp.lt.u32 p, y, z; @p bra again;");
}

static void small_array(int bytes, const S& written, const S& read) {
  auto address = [=](const S& index, const S& type) {
    return "rem.u32 x, " + index + ", " + to_string(bytes) + "; and.b32 x, x, -" + to_string(std::stoi(type) / 8) + "; add.u32 x, x, z;";
  };
  words("array." + to_string(bytes) + "." + written + "." + read,
        ".local .align 8 .b8 array[" + to_string(bytes) + "]; .reg .b64 e; mul.wide.u32 e, a, c; mov.u32 z, array; mov.u32 y, z; add.u32 w, z, " +
            to_string(bytes) + "; fill: st.local.b64 [y], e; mad.lo.u64 e, e, 5, 1; add.u32 y, y, 8; setp.ne.u32 p, y, w; @p bra fill;" +
            address("a", written) + "st.local.b" + written + " [x], e;" + address("b", read) + "ld.local.s" + read + " e, [x]; mov.b64 {x, y}, e; xor.b32 d, x, y;");
}

int main(int argc, char** argv) {
  start(argc, argv);
  use_primary_context();
  for (int arms : {3, 4})
    for (int giver = 0; giver < arms; giver++) free_value(arms, giver);
  small_array(16, "8", "32");
  small_array(24, "16", "8");
  small_array(56, "32", "64");
  small_array(128, "64", "32");
  small_array(264, "32", "32");
}
