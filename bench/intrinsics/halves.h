// Inputs of f16 for the matrix benchmarks.
#pragma once

#include "bench.h"

// From 0.5 to 1 in magnitude.
inline std::vector<uint16_t> halves(Bench &bench, size_t count) {
    std::vector<uint16_t> bits(count);
    for (uint16_t &half : bits)
        half = 0x3800 | (bench.random() & 0x83ff);
    return bits;
}

inline double value(uint16_t half) { return (half & 0x8000 ? -1 : 1) * (1024 + (half & 0x3ff)) / 2048.0; }

// Times and checks C = A * B, with A by rows and B by columns. A block computes a tile of C.
inline void product(Bench &bench, const char *kernel, int n, int rows, int columns, int threads) {
    auto a = halves(bench, n * n), b = halves(bench, n * n);
    auto device_c = bench.output<float>(n * n);
    auto device_a = bench.input(a), device_b = bench.input(b);
    bench.measure(
        [&] { bench.launch(kernel, {n / columns, n / rows}, {threads}, device_c, device_a, device_b, n); });
    auto element = [&](size_t i) {
        double sum = 0;
        for (int k = 0; k < n; k++)
            sum += value(a[i / n * n + k]) * value(b[i % n * n + k]);
        return sum;
    };
    bench.check(device_c, element, 1e-3, 997);
}
