// wmma kernels that treat all elements of a fragment alike (`blind_*`), and kernels that depend on
// NVIDIA's layout (`aware_*`). All values are small integers, so results are exact. Prints a line for each.
#include <cuda_bf16.h>
#include <mma.h>

#include <cstdio>
#include <type_traits>

using namespace nvcuda::wmma;
constexpr int WARPS = 4, SIZE = 16 * WARPS, COUNT = SIZE * SIZE;

template <class Layout> __host__ __device__ int at(int row, int column) {
    return std::is_same_v<Layout, row_major> ? row * SIZE + column : column * SIZE + row;
}

// Warp w computes the tile on the diagonal: D = finish(A * B + C).
template <class In, class Sum, class LayoutA, class LayoutB, class LayoutD, class Finish>
__device__ void diagonal(const void *a, const void *b, void *d, Finish finish) {
    int corner = threadIdx.x / 32 * 16;
    auto order = std::is_same_v<LayoutD, row_major> ? mem_row_major : mem_col_major;
    fragment<matrix_a, 16, 16, 16, In, LayoutA> rows;
    fragment<matrix_b, 16, 16, 16, In, LayoutB> columns;
    fragment<accumulator, 16, 16, 16, Sum> sums;
    Sum *tile = (Sum *)d + at<LayoutD>(corner, corner);
    load_matrix_sync(sums, tile, SIZE, order);
#pragma unroll 1
    for (int k = 0; k < SIZE; k += 16) {
        load_matrix_sync(rows, (const In *)a + at<LayoutA>(corner, k), SIZE);
        load_matrix_sync(columns, (const In *)b + at<LayoutB>(k, corner), SIZE);
        mma_sync(sums, rows, columns, sums);
    }
    finish(sums.x);
    store_matrix_sync(tile, sums, SIZE, order);
}

template <class In, class Sum, class LayoutA, class LayoutB, class LayoutD, class Kernel, class Factor>
void check(const char *name, Kernel kernel, Factor factor) {
    In *a, *b;
    Sum *d;
    cudaMallocManaged(&a, COUNT * sizeof *a);
    cudaMallocManaged(&b, COUNT * sizeof *b);
    cudaMallocManaged(&d, COUNT * sizeof *d);
    unsigned state = 1;
    auto next = [&] { return int((state = state * 1664525 + 1013904223) >> 24) % 7 - 3; };
    for (int i = 0; i < COUNT; i++)
        a[i] = In(float(next())), b[i] = In(float(next())), d[i] = Sum(float(i % 11));
    kernel<<<1, 32 * WARPS>>>(a, b, d, 3);
    bool right = cudaDeviceSynchronize() == cudaSuccess;
    for (int row = 0; row < SIZE; row++)
        for (int column = row / 16 * 16; column < row / 16 * 16 + 16; column++) {
            float sum = at<LayoutD>(row, column) % 11;
            for (int k = 0; k < SIZE; k++)
                sum += float(a[at<LayoutA>(row, k)]) * float(b[at<LayoutB>(k, column)]);
            // On NVIDIA's GPUs this element is x[index] in this lane.
            int lane = row % 8 * 4 + column % 8 / 2, index = column % 2 + row % 16 / 8 * 2 + column % 16 / 8 * 4;
            right &= float(d[at<LayoutD>(row, column)]) == sum * factor(lane, index);
        }
    std::printf("%s %s\n", name, right ? "right" : "wrong");
}

using R = row_major;
using C = col_major;

// Each element is multiplied by `factor`, in which `lane`, `index` and `three` are known.
#define CASES(X)                                                                                   \
    X(blind_f16, half, float, R, C, R, three)                                                      \
    X(blind_f16_strided, half, float, C, R, C, three)                                              \
    X(blind_f16_sums, half, half, R, R, R, 1)                                                      \
    X(blind_bf16, __nv_bfloat16, float, R, R, C, three)                                            \
    X(blind_s8, signed char, int, R, R, R, three)                                                  \
    X(aware_of_lane, half, float, R, C, R, lane)                                                   \
    X(aware_of_index, half, float, R, C, R, index == 2 ? three : 1)                                \
    X(aware_of_both, signed char, int, R, C, R, lane + three * index)

#define KERNEL(name, In, Sum, A, B, D, factor)                                                     \
    extern "C" __global__ void name(const void *a, const void *b, void *d, int three) {            \
        diagonal<In, Sum, A, B, D>(a, b, d, [&](Sum *x) {                                          \
            [[maybe_unused]] int lane = threadIdx.x % 32;                                          \
            for (int index = 0; index < 8; index++)                                                \
                x[index] = x[index] * Sum(factor);                                                 \
        });                                                                                        \
    }
CASES(KERNEL)

extern "C" __global__ void aware_by_branch(const void *a, const void *b, void *d, int three) {
    diagonal<half, float, R, C, R>(a, b, d, [&](float *x) {
#pragma unroll 1
        for (int turn = 0; turn < threadIdx.x % 32 % three; turn++)
            for (int index = 0; index < 8; index++)
                x[index] *= 2;
    });
}

int main() {
    constexpr int three = 3;
#define CHECK(name, In, Sum, A, B, D, factor)                                                      \
    check<In, Sum, A, B, D>(#name, name, [](int lane, int index) { return factor; });
    CASES(CHECK)
    CHECK(aware_by_branch, half, float, R, C, R, 1 << lane % three)
}
