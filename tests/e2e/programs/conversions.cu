// Each conversion of a chain rounds, and doubles round to integers as on the host.

#include <cuda_fp16.h>
#include <cmath>
#include <cstring>
#include "checks.h"

constexpr int COUNT = 128;

struct Case {
  long long integer;
  double real;
};

struct Results {
  double nearest, truncated, floor, ceiling, signed_once, unsigned_once, by_float;
  float signed_twice, unsigned_twice, half_twice, word_twice;
};

__global__ void convert(Results* out, const Case* in) {
  const auto [integer, real] = in[threadIdx.x];
  const double as_signed = __ll2double_rn(integer), as_unsigned = __ull2double_rn(integer);
  out[threadIdx.x] = {rint(real), trunc(real), floor(real), ceil(real), as_signed, as_unsigned, __ll2float_rn(integer),
                      __double2float_rn(as_signed), __double2float_rn(as_unsigned),
                      __half2float(__float2half_rn(__double2float_rn(real))), (float)(double)(int)integer};
}

int main() {
  Case* in;
  Results* out;
  OK(cudaMallocManaged(&in, COUNT * sizeof *in));
  OK(cudaMallocManaged(&out, COUNT * sizeof *out));
  // The last is just past a tie between halves, as each integer is just beside one between floats.
  const double reals[] = {0, 0.25, 0.5, 1.5, 2.5, 0.49999999999999994, 98953858139.29, 0x1p31 + 0.5,
                          0x1p51 + 0.5, 0x1p52 - 0.5, 0x1p52 + 1, 0x1p63, 1e300, INFINITY, 0x1p-1070, 0x1.0020000001p0};
  for (int i = 0; i < COUNT; i++) {
    const int top = 62 - i / 8, sign = i & 1 ? -1 : 1;
    in[i] = {sign * ((1ll << top) + ((i & 2 ? 3ll : 1ll) << (top - 24)) + (i & 4 ? 1 : -1)), sign * reals[i / 2 % 16]};
  }
  in[0].integer = 0;
  convert<<<1, COUNT>>>(out, in);
  OK(cudaDeviceSynchronize());
  auto same = [](double got, double wanted) { return !memcmp(&got, &wanted, sizeof got); };
  for (int i = 0; i < COUNT; i++) {
    const auto [integer, real] = in[i];
    const double as_signed = integer, as_unsigned = (unsigned long long)integer;
    const Results& got = out[i];
    EXPECT(same(got.signed_once, as_signed) && same(got.unsigned_once, as_unsigned));
    EXPECT(same(got.by_float, (float)integer) && same(got.word_twice, (float)(int)integer));
    EXPECT(same(got.half_twice, __half2float(__float2half_rn((float)real))));
    EXPECT(same(got.signed_twice, (float)as_signed) && same(got.unsigned_twice, (float)as_unsigned));
    EXPECT(same(got.nearest, rint(real)) && same(got.truncated, trunc(real)));
    EXPECT(same(got.floor, floor(real)) && same(got.ceiling, ceil(real)));
  }
}
