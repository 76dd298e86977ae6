#include "bench.h"

void benchmark(Bench &bench) {
    const int n = bench.size(600, 37);
    auto random = bench.floats(2 * n * n, -1, 1);
    std::vector<double> a(random.begin(), random.begin() + n * n),
        b(random.begin() + n * n, random.end());
    auto device_c = bench.output<double>(n * n), device_a = bench.input(a),
         device_b = bench.input(b);
    bench.measure([&] {
        bench.launch("matmul", {blocks_for(n, 16), blocks_for(n, 16)}, {16, 16}, device_c, device_a,
                     device_b, n);
    });
    auto element = [&](size_t i) {
        double sum = 0;
        for (int k = 0; k < n; k++)
            sum += a[i / n * n + k] * b[k * n + i % n];
        return sum;
    };
    bench.check(device_c, element, 1e-12, 31);
}
