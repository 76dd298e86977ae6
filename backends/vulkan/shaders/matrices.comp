// Shows which lane holds which element of a cooperative matrix, and multiplies matrices that were filled
// one element at a time. `matrices.rs` reads the answers. FACTOR and SUM are the types.
#version 460
#pragma use_vulkan_memory_model
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_bfloat16 : enable

layout(local_size_x = 32) in;
layout(constant_id = 0) const uint M = 16;
layout(constant_id = 1) const uint N = 16;
layout(constant_id = 2) const uint K = 16;

// No side is longer, and no lane holds more elements.
const uint MOST = 32;

struct Fragment {
    uint count;
    uint rows[MOST], columns[MOST];
};

struct Answer {
    Fragment a, b, c;
    int products[MOST];
};

layout(buffer_reference, buffer_reference_align = 4) buffer Answers { Answer of[]; };
layout(push_constant) uniform Question { Answers answers; };

// Each element is its row's number, or if read by columns its column's.
shared FACTOR factors[MOST * MOST];
shared SUM sums[MOST * MOST];

#define LOCATE(matrix, Type, memory, fragment, value)                                           \
    coopMatLoad(matrix, memory, 0, MOST, gl_CooperativeMatrixLayoutRowMajor);                   \
    answers.of[lane].fragment.count = matrix.length();                                          \
    for (int i = 0; i < matrix.length() && i < MOST; i++)                                       \
        answers.of[lane].fragment.rows[i] = uint(float(matrix[i]));                             \
    coopMatLoad(matrix, memory, 0, MOST, gl_CooperativeMatrixLayoutColumnMajor);                \
    for (int i = 0; i < matrix.length() && i < MOST; i++) {                                     \
        uint row = answers.of[lane].fragment.rows[i], column = uint(float(matrix[i]));          \
        answers.of[lane].fragment.columns[i] = column;                                          \
        matrix[i] = Type(float(int(value) - 3));                                                \
    }

void main() {
    uint lane = gl_LocalInvocationIndex;
    for (uint row = 0; row < MOST; row++) {
        factors[row * MOST + lane] = FACTOR(float(row));
        sums[row * MOST + lane] = SUM(float(row));
    }
    barrier();
    coopmat<FACTOR, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a;
    coopmat<FACTOR, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b;
    coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> c;
    LOCATE(a, FACTOR, factors, a, (row * row + 3 * column) % 7)
    LOCATE(b, FACTOR, factors, b, (row * (column + 1) + column) % 11)
    LOCATE(c, SUM, sums, c, row + 2 * column)
    c = coopMatMulAdd(a, b, c);
    for (int i = 0; i < c.length() && i < MOST; i++)
        answers.of[lane].products[i] = int(float(c[i]));
}
