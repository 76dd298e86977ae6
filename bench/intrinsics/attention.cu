// softmax(Q * K^T) * V in one pass over the keys, for heads of 64 and with powers of 2. A block takes 64
// queries and 64 keys at a time. The scores never leave registers.

#include "matrix_units.h"

constexpr int PITCH = 64 + 8;
constexpr float SCALE = 0.125f;

#if defined(__HIP__)

#if defined(__GFX11__)
// Given all 256 registers, clang starts so many loads early that it spills.
#undef FOR_128_THREADS
#define FOR_128_THREADS
#endif

// The products are transposed, so that a lane holds scores of one query.
FUNCTION float of_other_half(float x) {
#if defined(__GFX9__)
    return __builtin_bit_cast(float, __builtin_amdgcn_ds_swizzle(__builtin_bit_cast(int, x), 0x401f));
#else
    int bits = __builtin_bit_cast(int, x);
    return __builtin_bit_cast(float, __builtin_amdgcn_permlanex16(bits, bits, 0x76543210, 0xfedcba98, 0, 1));
#endif
}

template <class Combine> FUNCTION float over_groups(float x, Combine combine) {
    x = combine(x, of_other_half(x));
    if (LANES == 64)
        x = combine(x, __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute((THREAD_X ^ 32) * 4,
                                                                             __builtin_bit_cast(int, x))));
    return x;
}

// On RDNA3 a factor has the even keys and then the odd ones, which come from the other half.
FUNCTION Line as_factor(Sums scores, unsigned group) {
    auto own = __builtin_convertvector(scores, Vector<Half, SUMS>);
#if defined(__GFX11__)
    auto words = __builtin_bit_cast(Vector<float, 4>, own);
    Vector<float, 8> all;
    for (int i = 0; i < 4; i++) {
        float other = of_other_half(words[i]);
        all[i] = group ? other : words[i], all[i + 4] = group ? words[i] : other;
    }
    return __builtin_bit_cast(Line, all);
#else
    return own;
#endif
}

KERNEL(attention, float *out, const Half *q, const Half *k, const Half *v, int length) FOR_128_THREADS {
    SHARED __attribute__((aligned(16))) Half keys[64 * PITCH], values[64 * PITCH];
    constexpr int TILES = LANES / 32;
    unsigned line = THREAD_X % 16, group = THREAD_X % LANES / 16, skip = group * FACTORS % 16;
    unsigned head = BLOCK_Y * length * 64, first = THREAD_X / LANES * TILES * 16;
    stage<64, 64>(keys, q + head + BLOCK_X * 64 * 64, 64);
    __syncthreads();
    Line queries[TILES][4];
    Sums sums[TILES][4] = {};
    float top[TILES], total[TILES] = {};
    for (int t = 0; t < TILES; t++) {
        top[t] = -1e30f;
        for (int d = 0; d < 4; d++)
            queries[t][d] = *(const Line *)(keys + (first + 16 * t + line) * PITCH + 16 * d + skip);
    }
    for (int start = 0; start < length; start += 64) {
        __syncthreads();
        stage<64, 64>(keys, k + head + start * 64, 64);
        stage<64, 64>(values, v + head + start * 64, 64);
        __syncthreads();
        Line weights[TILES][4];
#pragma unroll
        for (int t = 0; t < TILES; t++) {
            Sums scores[4] = {};
#pragma unroll
            for (int d = 0; d < 4; d++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    scores[j] = PRODUCT(*(const Line *)(keys + (16 * j + line) * PITCH + 16 * d + skip),
                                        queries[t][d], scores[j]);
            float most = top[t];
#pragma unroll
            for (int i = 0; i < 4 * SUMS; i++)
                most = __builtin_fmaxf(most, scores[i / SUMS][i % SUMS]);
            most = over_groups(most, [](float x, float y) { return __builtin_fmaxf(x, y); });
            float fade = __builtin_amdgcn_exp2f((top[t] - most) * SCALE);
            top[t] = most, total[t] *= fade;
#pragma unroll
            for (int j = 0; j < 4; j++) {
                for (int i = 0; i < SUMS; i++)
                    total[t] += scores[j][i] = __builtin_amdgcn_exp2f(fmaf(scores[j][i], SCALE, -most * SCALE));
                weights[t][j] = as_factor(scores[j], group), sums[t][j] *= fade;
            }
        }
#pragma unroll
        for (int j = 0; j < 4; j++)
#pragma unroll
            for (int d = 0; d < 4; d++) {
                Line column;
                for (int i = 0; i < FACTORS; i++)
                    column[i] = values[(16 * j + ROW(FACTORS == 16 ? i / 8 : group, i % SUMS)) * PITCH + 16 * d + line];
                for (int t = 0; t < TILES; t++)
                    sums[t][d] = PRODUCT(column, weights[t][j], sums[t][d]);
            }
    }
    for (int t = 0; t < TILES; t++) {
        float share = 1 / over_groups(total[t], [](float x, float y) { return x + y; });
        float *row = out + head + (BLOCK_X * 64 + first + 16 * t + line) * 64;
#pragma unroll
        for (int i = 0; i < 4 * SUMS; i++)
            row[i / SUMS * 16 + ROW(group, i % SUMS)] = sums[t][i / SUMS][i % SUMS] * share;
    }
}

#else

FUNCTION float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

FUNCTION unsigned pair(float low, float high) {
    half2 both = __floats2half2_rn(low, high);
    return *(unsigned *)&both;
}

KERNEL(attention, float *out, const Half *q, const Half *k, const Half *v, int length) {
    SHARED __attribute__((aligned(16))) Half keys[64 * PITCH], values[64 * PITCH];
    unsigned lane = THREAD_X % 32, own = lane % 16 * PITCH + lane / 16 * 8;
    unsigned head = BLOCK_Y * length * 64, first = THREAD_X / 32 * 16;
    stage<64, 64>(keys, q + head + BLOCK_X * 64 * 64, 64);
    __syncthreads();
    unsigned queries[4][4], loaded[4];
    float sums[8][4] = {}, top[2] = {-1e30f, -1e30f}, total[2] = {};
#pragma unroll
    for (int d = 0; d < 4; d++)
        load_matrices(queries[d], keys + first * PITCH + 16 * d + own);
    for (int start = 0; start < length; start += 64) {
        __syncthreads();
        stage<64, 64>(keys, k + head + start * 64, 64);
        stage<64, 64>(values, v + head + start * 64, 64);
        __syncthreads();
        float scores[8][4] = {};
#pragma unroll
        for (int d = 0; d < 4; d++)
#pragma unroll
            for (int j = 0; j < 4; j++) {
                load_matrices(loaded, keys + 16 * j * PITCH + 16 * d + own);
                multiply(scores[2 * j], queries[d], loaded[0], loaded[2]);
                multiply(scores[2 * j + 1], queries[d], loaded[1], loaded[3]);
            }
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float most = top[row];
#pragma unroll
            for (int i = 0; i < 16; i++)
                most = fmaxf(most, scores[i / 2][2 * row + i % 2]);
            for (int step = 1; step < 4; step *= 2)
                most = fmaxf(most, __shfl_xor_sync(~0u, most, step));
            float fade = power_of_two((top[row] - most) * SCALE);
            top[row] = most, total[row] *= fade;
#pragma unroll
            for (int i = 0; i < 16; i++) {
                float &score = scores[i / 2][2 * row + i % 2];
                total[row] += score = power_of_two(fmaf(score, SCALE, -most * SCALE));
                sums[i / 2][2 * row + i % 2] *= fade;
            }
        }
#pragma unroll
        for (int j = 0; j < 4; j++) {
            unsigned weights[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                weights[i] = pair(scores[2 * j + i / 2][i % 2 * 2], scores[2 * j + i / 2][i % 2 * 2 + 1]);
#pragma unroll
            for (int d = 0; d < 4; d++) {
                load_matrices<true>(loaded, values + 16 * j * PITCH + 16 * d + own);
                multiply(sums[2 * d], weights, loaded[0], loaded[1]);
                multiply(sums[2 * d + 1], weights, loaded[2], loaded[3]);
            }
        }
    }
#pragma unroll
    for (int row = 0; row < 2; row++) {
        for (int step = 1; step < 4; step *= 2)
            total[row] += __shfl_xor_sync(~0u, total[row], step);
        float share = 1 / total[row];
        float *to = out + head + (BLOCK_X * 64 + first + 8 * row + lane / 4) * 64 + lane % 4 * 2;
#pragma unroll
        for (int d = 0; d < 8; d++)
            *(float2 *)(to + 8 * d) = make_float2(sums[d][2 * row] * share, sums[d][2 * row + 1] * share);
    }
}

#endif
