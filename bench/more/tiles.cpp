#include "bench.h"

void benchmark(Bench &bench) {
    const int n = bench.size(832, 64);
    auto a = bench.floats(n * n, -1, 1), b = bench.floats(n * n, -1, 1);
    auto device_a = bench.input(a), device_b = bench.input(b);
    auto device_c = bench.output<float>(a.size());
    bench.measure([&] {
        bench.launch("tiles", {n / 64, n / 64}, {16, 16}, device_c, device_a, device_b, n);
    });
    auto row_times_column = [&](size_t i) {
        double sum = 0;
        for (size_t from_a = i / n * n, from_b = i % n; from_b < b.size(); from_b += n)
            sum += a[from_a++] * b[from_b];
        return sum;
    };
    bench.check(device_c, row_times_column, 1e-4, 31);
}
