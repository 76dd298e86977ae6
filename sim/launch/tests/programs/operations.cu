#include "operations.h"

// With one sample to a block, the operands are uniform, and the compiler uses the scalar unit.
template <class T> struct Evaluate {
    u64 *__restrict__ results;
    const u64 *__restrict__ operands;
    int &sample;

    template <class Operation> BOTH __attribute__((always_inline)) void operator()(const char *, Operation operation) const {
        const u64 *slots = operands + 3 * sample;
        auto result = operation(operand<T>(slots), operand<T>(slots + 1), operand<T>(slots + 2));
        *(decltype(result) *)(results + sample) = result;
        sample += SAMPLES;
    }
};

#define VARIANT(name, T, suite, index)                                                             \
    KERNEL(name, u64 *__restrict__ results, const u64 *__restrict__ operands) {                    \
        int sample = index;                                                                        \
        suite<T>(Evaluate<T>{results, operands, sample});                                          \
    }
#define KERNELS(name, T, suite)                                                                    \
    VARIANT(vector_##name, T, suite, GLOBAL_X) VARIANT(scalar_##name, T, suite, BLOCK_X)

SUITES(KERNELS)
