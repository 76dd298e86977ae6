// Arithmetic that is compiled both for the GPU and for the host. The host's results are the reference.
#pragma once

#ifdef __HIP__
#define BOTH __attribute__((device)) inline
#else
#define BOTH inline
#endif

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using i8 = signed char;
using half = _Float16;
template <class T> using Pair = T __attribute__((ext_vector_type(2)));

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define EACH(name, ...) __builtin_elementwise_##name(__VA_ARGS__)

// Each operation gets operands of its own, so that the compiler fuses what it can.
#define CASE(...)                                                                                  \
    visit(#__VA_ARGS__, [](T a, T b, T c) __attribute__((always_inline)) { return __VA_ARGS__; })

template <class T, class Visit> BOTH void lanewise_integers(Visit visit) {
    CASE(T(a + b)), CASE(T(a - b)), CASE(T(a * b)), CASE(T(a * b + c)), CASE(T(a + b + c));
    CASE(T(a & b)), CASE(T(a | ~b)), CASE(T(~(a ^ b))), CASE(T(a ^ b ^ c)), CASE(T(a & b | c));
    CASE(T(a & b | ~a & c)), CASE(T((a ^ b) + c)), CASE(T(a & ~b)), CASE(T(~(a | b)));
    CASE(MIN(a, b)), CASE(MAX(a, b)), CASE(MIN(MIN(a, b), c)), CASE(MAX(MAX(a, b), c));
    CASE(MAX(MIN(a, b), c)), CASE(MIN(MAX(a, b), c)), CASE(MAX(MIN(a, b), MIN(MAX(a, b), c)));
    CASE(EACH(add_sat, a, b)), CASE(EACH(sub_sat, a, b)), CASE(EACH(popcount, a));
    CASE(EACH(bitreverse, a)), CASE(T(a << (b & T(7)))), CASE(T(a >> (b & T(7))));
    CASE(T(a + T(17))), CASE(T(T(-3) - a)), CASE(T(a * T(100) + T(-90)));
}

template <class T, class Visit> BOTH void integers(Visit visit) {
    using U = __make_unsigned(T);
    using Wide = __int128;
    constexpr int BITS = 8 * sizeof(T), LAST = BITS - 1;
    lanewise_integers<T>(visit);
    CASE(T(a << (b & LAST))), CASE(T(a >> (b & LAST))), CASE(T((a << (b & LAST)) + c));
    CASE(T((a + b) << (c & LAST))), CASE(T(a << 3 | b)), CASE(T((a << 2) + b));
    CASE(T(U(a) << (c & LAST) | U(b) >> 1 >> (~c & LAST))), CASE(T(a >> 3 & 15));
    CASE(T(T(a << 2) >> 5)), CASE(T(a >> (b & LAST) & ((U(1) << (c & LAST)) - 1)));
    CASE(T(a | U(1) << (b & LAST))), CASE(T(a & ~(U(1) << (b & LAST))));
    CASE(T(b > 0 ? a / b : c)), CASE(T(b > 0 ? a % b : c)), CASE(T(a / 7)), CASE(T(a % 1000));
    CASE(T(Wide(a) * b >> BITS)), CASE(T((Wide(a) + b + c) >> BITS)), CASE(T((Wide(a) - b) >> BITS));
    CASE(__builtin_clzg(U(a), -1)), CASE(__builtin_ctzg(U(a), -1)), CASE(__builtin_bswap64(a));
    CASE(a < b ? a : c), CASE(a <= b ? c : b), CASE(a == b), CASE(a != b && b > c), CASE(a >= 1000);
    CASE(T(a + (b < c))), CASE(T(a - (b < c))), CASE(T(a < 0 ? -a : a)), CASE(T(a > b ? a - b : b - a));
    CASE(i8(a) * i8(b) + int(c)), CASE(u16(a) * u32(u16(b)) + u32(c)), CASE(short(a >> LAST / 2) + i8(b));
    CASE(long(int(a) << 8 >> 8) * (int(b) << 8 >> 8)), CASE(u64(u32(a)) * u32(b) + c);
    CASE(long(int(a)) * int(b) + c), CASE(u32(u8(a) | u8(b >> 4) << 8 | u32(c) & 0xffff0000));
    CASE(float(a)), CASE(double(a)), CASE(half(short(a))), CASE(float(u8(a >> LAST / 2 >> 1)));
    CASE(long(a) + 0x123456789), CASE(long(a) & 0xfffffff0), CASE(long(a) * -1000);
}

// Zero where a conversion would be undefined.
template <class To, class T> BOTH To bounded(T a, float low, float high) {
    return a > low && a < high ? To(a) : To(0);
}

template <class T, class Visit> BOTH void lanewise_reals(Visit visit) {
    CASE(a + b), CASE(a - b), CASE(a * b), CASE(a / b), CASE(-a * EACH(abs, b)), CASE(T(1) / a);
    CASE(EACH(fma, a, b, c)), CASE(EACH(fma, -a, b, -c)), CASE(EACH(fma, a, T(3.5), c));
    CASE(EACH(fma, a, b, T(100))), CASE(a * T(0.5)), CASE(T(-4) - a), CASE(EACH(sqrt, a));
    CASE(EACH(floor, a)), CASE(EACH(ceil, a)), CASE(EACH(trunc, a)), CASE(EACH(rint, a));
    CASE(EACH(round, a)), CASE(EACH(copysign, a, b)), CASE(EACH(minimum, a, b));
    CASE(EACH(maximum, EACH(maximum, a, b), c)), CASE(EACH(minimumnum, a, b) + T(0));
    CASE(EACH(maximumnum, EACH(minimumnum, a, b), c) + T(0));
    CASE(EACH(minimumnum, EACH(maximumnum, a * b, T(0)), T(1)) + T(0));
}

template <class T, class Visit> BOTH void reals(Visit visit) {
    lanewise_reals<T>(visit);
    CASE(a < b), CASE(a <= b), CASE(a == b), CASE(a != b), CASE(!(a > b)), CASE(!(a >= b) ? a : -c);
    CASE(__builtin_islessgreater(a, b)), CASE(__builtin_isunordered(a, b));
    CASE(__builtin_isfpclass(a, 0x155)), CASE(__builtin_isfpclass(a, 0x0cc)), CASE(__builtin_isfpclass(a, 0x232));
    CASE(half(float(a))), CASE(float(a)), CASE(double(a));
    CASE(bounded<int>(a, -2e9f, 2e9f)), CASE(bounded<u32>(a, -1, 4e9f)), CASE(bounded<short>(a, -3e4f, 3e4f));
    CASE(bounded<long>(a, -9e18f, 9e18f)), CASE(bounded<u64>(a, -1, 1e19f));
    CASE(__builtin_fmaf(float(a), float(b), float(c)));
    CASE(__builtin_ldexp(double(a), bounded<int>(b, -3e3f, 3e3f)));
    CASE(__builtin_ldexpf(float(a), bounded<int>(b, -3e3f, 3e3f)));
    CASE(({ int e; __builtin_frexp(double(a), &e); })), CASE(({ int e; __builtin_frexpf(float(a), &e); }));
}

template <class T, class Visit> BOTH void integer_pairs(Visit visit) {
    lanewise_integers<T>(visit);
    CASE(T(a.yx + b.xx)), CASE(T(a.yy * b.yx - c)), CASE(T{a.y, b.x}), CASE(T{a.x, b.y});
}

template <class T, class Visit> BOTH void real_pairs(Visit visit) {
    lanewise_reals<T>(visit);
    CASE(a.yx + b.xx), CASE(EACH(fma, a.yy, -b.yx, c)), CASE(T{a.y, b.x}), CASE(T{-a.x, a.y} * b);
}

// Name, operand type and its operations.
#define SUITES(X)                                                                                  \
    X(i8, i8, integers) X(u8, u8, integers) X(i16, short, integers) X(u16, u16, integers)          \
    X(i32, int, integers) X(u32, u32, integers) X(i64, long, integers) X(u64, u64, integers)       \
    X(f16, half, reals) X(f32, float, reals) X(f64, double, reals)                                 \
    X(i16x2, Pair<short>, integer_pairs) X(u16x2, Pair<u16>, integer_pairs)                        \
    X(f16x2, Pair<half>, real_pairs) X(f32x2, Pair<float>, real_pairs)

constexpr int SAMPLES = 256;

// Operands and results each take 8 bytes.
template <class T> BOTH T operand(const u64 *slot) { return *(const T *)slot; }
