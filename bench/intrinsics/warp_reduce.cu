// Each group of 32 threads finds the sum and the maximum of a row of 128 values.
#define COLUMNS 128

#if defined(__HIP__)

template <int Control> FUNCTION float dpp(float x) {
    return __builtin_amdgcn_update_dpp(0.0f, x, Control, 15, 15, true);
}

// The value from the other 16 lanes of the group.
FUNCTION float other_row(float x) {
    int bits = __builtin_bit_cast(int, x);
#if defined(__GFX9__)
    bits = __builtin_amdgcn_ds_swizzle(bits, 0x401f);
#else
    bits = __builtin_amdgcn_permlanex16(bits, bits, 0x76543210, 0xfedcba98, false, false);
#endif
    return __builtin_bit_cast(float, bits);
}

template <class Combine> FUNCTION float across_warp(float x, Combine combine) {
    x = combine(x, dpp<0xb1>(x));  // quad_perm:[1,0,3,2]
    x = combine(x, dpp<0x4e>(x));  // quad_perm:[2,3,0,1]
    x = combine(x, dpp<0x141>(x)); // row_half_mirror
    x = combine(x, dpp<0x140>(x)); // row_mirror
    return combine(x, other_row(x));
}

#define fmaxf __builtin_fmaxf

#else

template <class Combine> FUNCTION float across_warp(float x, Combine combine) {
    for (int distance = 16; distance > 0; distance /= 2)
        x = combine(x, __shfl_xor_sync(~0u, x, distance));
    return x;
}

#endif

KERNEL(warp_reduce, GLOBAL float *sums, GLOBAL float *maxima, GLOBAL const float *values) {
    int row = GLOBAL_X / 32, lane = THREAD_X % 32;
    GLOBAL const float *mine = values + row * COLUMNS + lane;
    float sum = mine[0], most = sum;
    for (int column = 32; column < COLUMNS; column += 32) {
        sum += mine[column];
        most = fmaxf(most, mine[column]);
    }
    sum = across_warp(sum, [](float a, float b) { return a + b; });
    most = across_warp(most, [](float a, float b) { return fmaxf(a, b); });
    if (lane == 0) {
        sums[row] = sum;
        maxima[row] = most;
    }
}
