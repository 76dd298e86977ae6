// What the matrix benchmarks share: AMD's instructions for the HIP side, and PTX's for the CUDA side.

#if defined(__HIP__)

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using Half = _Float16;

// What a lane holds of a factor's line and of a result's column, and which rows the latter are.
#if defined(__GFX9__)
constexpr int LANES = 64, FACTORS = 4, SUMS = 4;
#define PRODUCT(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#define ROW(group, i) (4 * (group) + (i))
#elif defined(__GFX12__)
constexpr int LANES = 32, FACTORS = 8, SUMS = 8;
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define ROW(group, i) (8 * (group) + (i))
#else
constexpr int LANES = 32, FACTORS = 16, SUMS = 8;
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define ROW(group, i) (2 * (i) + (group))
#endif

using Line = Vector<Half, FACTORS>;
using Sums = Vector<float, SUMS>;
using Chunk = Vector<unsigned, 4>;
// Without it clang leaves registers for blocks of 1024 threads, and spills.
#define FOR_128_THREADS __attribute__((amdgpu_flat_work_group_size(128, 128)))

#else

#include <cuda_fp16.h>

using Half = half;
using Chunk = uint4;
#define FOR_128_THREADS

// Four matrices of 8 x 8. Each lane names a row.
template <bool TRANSPOSED = false> FUNCTION void load_matrices(unsigned (&to)[4], const half *row) {
    unsigned address = __cvta_generic_to_shared(row);
    if (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(address));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(address));
}

FUNCTION void multiply(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                 "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif

// The block's 128 threads copy rows of `WIDTH` halves to shared memory, whose rows have 8 more.
template <int ROWS, int WIDTH> FUNCTION void stage(Half *to, const Half *from, int stride) {
    constexpr int ACROSS = WIDTH / 8, DOWN = 128 / ACROSS;
    unsigned row = THREAD_X / ACROSS, column = THREAD_X % ACROSS * 8;
    Chunk chunks[ROWS / DOWN];
#pragma unroll
    for (int i = 0; i < ROWS / DOWN; i++)
        chunks[i] = *(const Chunk *)(from + (row + i * DOWN) * stride + column);
#pragma unroll
    for (int i = 0; i < ROWS / DOWN; i++)
        *(Chunk *)(to + (row + i * DOWN) * (WIDTH + 8) + column) = chunks[i];
}
