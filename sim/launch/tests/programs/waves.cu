// Kernels that check what the hardware does beyond arithmetic. Each thread that finds all in order
// adds 1 to `passed`; one that does not leaves its line in `failed`. `memory` starts as zeros.

#include "kernels.h"

struct Verdict {
    u32 passed, failed;
};

#define TEST(name)                                                                                 \
    FUNCTION void name##_body(u32 *memory, u32 t, u32 lane, u32 &failed);                          \
    KERNEL(name, Verdict *verdict, u32 *memory) {                                                  \
        u32 failed = 0;                                                                            \
        name##_body(memory, THREAD_X, THREAD_X % LANES, failed);                                   \
        failed ? verdict->failed = failed : atomicAdd(&verdict->passed, 1);                        \
    }                                                                                              \
    FUNCTION void name##_body(u32 *memory, u32 t, u32 lane, u32 &failed)
#define EXPECT(...) failed = (__VA_ARGS__) ? failed : __LINE__
#define NOINLINE __attribute__((device, noinline))
#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)

template <int Control, int Rows = 15, int Banks = 15, bool Zero = false> FUNCTION u32 dpp(u32 lane) {
    return __builtin_amdgcn_update_dpp(999u, lane, Control, Rows, Banks, Zero);
}

TEST(lanes) {
    u32 row = lane & ~15, column = lane & 15;
    EXPECT(__builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) == lane);
    EXPECT(__builtin_amdgcn_readlane(t, 5) == t - lane + 5);
    EXPECT(__builtin_amdgcn_ballot_w64(lane % 2) == 0xaaaaaaaaaaaaaaaa >> (64 - LANES));
    EXPECT(__builtin_amdgcn_ds_bpermute(4 * (lane + 7), lane) == (lane + 7) % LANES);
    EXPECT(__builtin_amdgcn_ds_permute(4 * (lane + 7), lane) == (lane - 7) % LANES);
    EXPECT(__builtin_amdgcn_ds_swizzle(lane, 0x141f) == (lane ^ 5));
    EXPECT(__builtin_amdgcn_ds_swizzle(lane, 0x801b) == (lane ^ 3));
    EXPECT(dpp<0x1b>(lane) == (lane ^ 3));
    EXPECT(dpp<0x102>(lane) == (column < 14 ? lane + 2 : 999));
    EXPECT(dpp<0x113, 15, 15, true>(lane) == (column >= 3 ? lane - 3 : 0));
    EXPECT(dpp<0x121>(lane) == (row | (column - 1) & 15));
    EXPECT(dpp<0x140, 1, 6>(lane) == (lane >= 4 && lane < 12 ? 15 - lane : 999));
#if defined(__GFX9__)
    EXPECT(dpp<0x138>(lane) == (lane ? lane - 1 : 999));
    EXPECT(dpp<0x142, 10>(lane) == (row & 16 ? row - 1 : 999));
    EXPECT(dpp<0x143, 12>(lane) == (lane >= 32 ? 31 : 999));
#else
    EXPECT(dpp<0x153>(lane) == (row | 3));
    EXPECT(dpp<0x165>(lane) == (lane ^ 5));
    EXPECT(__builtin_amdgcn_mov_dpp8(lane, 001234567) == (lane ^ 7));
    EXPECT(__builtin_amdgcn_permlanex16(0, lane, 0x89abcdef, 0x01234567, 0, 0) == (lane ^ 31));
#endif
    if (lane >= 3) {
        EXPECT(__builtin_amdgcn_readfirstlane(opaque(lane)) == 3);
        EXPECT(__builtin_amdgcn_ds_bpermute(opaque(4), lane) == 0);
    }
}

TEST(dot_products) {
    using Halves = _Float16 __attribute__((ext_vector_type(2)));
    EXPECT(__builtin_amdgcn_udot4(opaque(0xff020304), 0x02ff0101, t, false) == 1027 + t);
    EXPECT(__builtin_amdgcn_udot4(opaque(0xff), 0xff, ~t, true) == ~0u);
#if defined(__GFX9__)
    EXPECT(__builtin_amdgcn_sdot4(opaque(0xff020304), 0x02ff0101, t, false) == 3 + t);
#else
    EXPECT(__builtin_amdgcn_sudot4(true, opaque(0xff020304), false, 0x02ff0101, t, false) == 515 + t);
#endif
    Halves a = opaque(Halves{1.5, -2}), b = opaque(Halves{4, 0.25});
    EXPECT(__builtin_amdgcn_fdot2(a, b, t, false) == 5.5f + t);
    EXPECT(__builtin_amdgcn_fdot2(a.yx, -b, t, false) == 7.625f + t);
    EXPECT(__builtin_amdgcn_fdot2(a.yy, b.xx, t, false) == -16.0f + t);
    EXPECT(__builtin_amdgcn_perm(opaque(0x80112233), 0x44556677, 0x0b0c0400) == 0xff003377);
}

// The mode has two bits for f32 and then two for f64 and f16, first of rounding and then of subnormals.
template <class Operation> FUNCTION auto in_mode(u32 mode, Operation operation) {
    asm volatile("s_setreg_b32 hwreg(1, 0, 8), %0" ::"s"(mode));
    auto result = opaque(operation());
    asm volatile("s_setreg_imm32_b32 hwreg(1, 0, 8), 0xf0");
    return result;
}

TEST(modes) {
    constexpr u32 UP = 0xf5, DOWN = 0xfa, TO_ZERO = 0xff, FLUSH = 0;
    EXPECT(in_mode(UP, [] { return opaque(1.0f) + 1e-30f; }) == 0x1.000002p0f);
    EXPECT(in_mode(DOWN, [] { return opaque(-1.0) - 1e-300; }) == -0x1.0000000000001p0);
    EXPECT(in_mode(TO_ZERO, [] { return opaque(3e38f) * 10; }) == 0x1.fffffep127f);
    EXPECT(in_mode(UP, [] { return __builtin_fma(opaque(1e-300), 1e-300, 0); }) == 0x1p-1074);
    EXPECT(in_mode(DOWN, [] { return float(opaque(0x7fffffff)); }) == 0x1.fffffep30f);
    EXPECT(in_mode(UP, [] { return float(opaque(1.0000000001)); }) == 0x1.000002p0f);
    EXPECT(in_mode(TO_ZERO, [] { return float(_Float16(opaque(1e9f))); }) == 65504);
    EXPECT(in_mode(FLUSH, [] { return opaque(1e-40f) * 1e30f; }) == 0);
    EXPECT(in_mode(FLUSH, [] { return opaque(1e-30f) * 1e-10f; }) == 0);
    EXPECT(opaque(1e-30f) * 1e-10f > 0);
    EXPECT(__builtin_amdgcn_rcpf(opaque(1e-40f)) == __builtin_inff());
    EXPECT(__builtin_amdgcn_sinf(opaque(0.75f)) == -1 && __builtin_amdgcn_cosf(opaque(0.5f)) == -1);
}

NOINLINE u32 sum_of_frames(const u32 *outer, u32 depth) {
    u32 frame[4] = {depth, 1, 2, 3};
    return outer[depth % 4] + (depth ? sum_of_frames(frame, depth - 1) : 0);
}

NOINLINE u32 twice(u32 *place) { return *place *= 2; }
NOINLINE u32 thrice(u32 *place) { return *place *= 3; }

TEST(calls) {
    SHARED u32 shared[256];
    u32 own[4] = {t, t, t, t};
    // Each frame reads element `depth % 4` of its caller's, and element 0 holds the caller's depth.
    const u32 sums[] = {0, 1, 2, 4, 7, 12};
    EXPECT(sum_of_frames(own, t % 6) == t + sums[t % 6]);
    u32 *places[] = {own, shared + t, memory + GLOBAL_X};
    *places[t % 3] = t;
    EXPECT((t & 1 ? twice : thrice)(places[t % 3]) == t * (t & 1 ? 2 : 3));
}

TEST(indexed_registers) {
    u32 __attribute__((ext_vector_type(32))) many;
    for (int i = 0; i < 32; i++)
        many[i] = opaque(t * i);
    many[BLOCK_X % 32] = 7;
    EXPECT(many[t % 32] == (t % 32 == BLOCK_X % 32 ? 7 : t * (t % 32)));
}

template <class T> FUNCTION void exercise_atomics(T *p, u32 &failed) {
    constexpr int ORDER = __ATOMIC_RELAXED;
    *p = 5;
    EXPECT(__atomic_fetch_add(p, 3, ORDER) == 5 && __atomic_fetch_sub(p, 10, ORDER) == 8);
    EXPECT(__atomic_fetch_max(p, 1, ORDER) == T(-2) && __atomic_fetch_min(p, 0, ORDER) == (T(-2) > 1 ? T(-2) : 1));
    T expected = 0, desired = 12, old;
    EXPECT(__atomic_compare_exchange(p, &expected, &desired, false, ORDER, ORDER));
    EXPECT(!__atomic_compare_exchange(p, &expected, &expected, false, ORDER, ORDER) && expected == 12);
    if constexpr (T(0.5) == 0)
        EXPECT(__atomic_fetch_and(p, 6, ORDER) == 12 && __atomic_fetch_or(p, 1, ORDER) == 4 && __atomic_fetch_xor(p, 9, ORDER) == 5);
    __atomic_exchange(p, &desired, &old, ORDER);
    EXPECT(old == 12);
}

template <class... T> FUNCTION void exercise_types(void *place, u32 &failed) {
    (exercise_atomics((T *)place, failed), ...);
    u32 *counter = (u32 *)place;
    *counter = 2;
    EXPECT(__builtin_amdgcn_atomic_inc32(counter, 2, __ATOMIC_RELAXED, "") == 2);
    EXPECT(__builtin_amdgcn_atomic_dec32(counter, 9, __ATOMIC_RELAXED, "") == 0 && LOAD(counter) == 9);
}

TEST(atomics) {
    SHARED u64 shared[256];
    u64 *global = (u64 *)memory + GLOBAL_X;
    [[clang::always_inline]] exercise_types<int, u32, long, u64, float, double>(shared + t, failed);
    [[clang::always_inline]] exercise_types<int, u32, long, u64, float, double>(global, failed);
    exercise_types<int, u32, long, u64, float, double>(opaque(t & 1 ? shared + t : global), failed);
}

TEST(barrier_after_exit) {
    SHARED u32 shared[256];
    if (t >= 128)
        return;
    for (u32 round = 0; round < 3; round++) {
        shared[t] = t + round;
        __syncthreads();
        EXPECT(shared[127 - t] == 127 - t + round);
        __syncthreads();
    }
}

// Every block waits for one that starts later.
TEST(reverse_chain) {
    u32 blocks = GLOBAL_SIZE_X / 256;
    while (BLOCK_X + 1 < blocks && LOAD(memory + BLOCK_X + 1) == 0) {
    }
    STORE(memory + BLOCK_X, blocks - BLOCK_X);
    EXPECT(LOAD(memory + blocks - 1) == 1);
}

TEST(buffers) {
    using Four = u32 __attribute__((ext_vector_type(4)));
    // Each wave has a buffer of its own, which ends inside its last lane's four words.
    u32 *words = memory + 4 * __builtin_amdgcn_readfirstlane(GLOBAL_X), last = lane == LANES - 1;
    auto buffer = __builtin_amdgcn_make_buffer_rsrc(words, 0, 16 * LANES - 8, 0x31004000);
    __builtin_amdgcn_raw_buffer_store_b128(Four{t, 1, 2, 3}, buffer, 16 * lane, 0, 0);
    EXPECT(LOAD(words + 4 * lane) == t && LOAD(words + 4 * lane + 3) == (last ? 0 : 3));
    STORE(words + 4 * lane + 2, 7);
    Four read = __builtin_amdgcn_raw_buffer_load_b128(buffer, opaque(16 * lane), 0, 0);
    EXPECT(read.x == t && read.y == 1 && read.z == (last ? 0 : 7));
    EXPECT(__builtin_amdgcn_raw_buffer_load_b16(buffer, 16 * lane, 4, 0) == 1);
    EXPECT(__builtin_amdgcn_raw_buffer_load_b32(buffer, opaque(1u << 31), 0, 0) == 0);
}

TEST(lock_and_grid_barrier) {
    u32 *lock = memory, *count = memory + 1, waves = GLOBAL_SIZE_X / LANES;
    if (lane == 0) {
        while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE))
            __builtin_amdgcn_s_sleep(1);
        u32 seen = LOAD(count);
        __builtin_amdgcn_s_sleep(1);
        STORE(count, seen + 1);
        STORE(lock, 0);
    }
    u64 start = __builtin_readsteadycounter();
    while (LOAD(count) != waves && __builtin_readsteadycounter() - start < 2'000'000'000) {
    }
    EXPECT(LOAD(count) == waves);
}

// For the tests of the runtime.

KERNEL(relay, u32 *flags, int index) {
    while (LOAD(flags + index) == 0) {
    }
    STORE(flags + index + 1, 1);
}

KERNEL(trap) { __builtin_trap(); }

KERNEL(unknown, double *result) { *result = __builtin_amdgcn_qsad_pk_u16_u8(result[1], 1, 2); }
