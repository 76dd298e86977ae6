#include "bench.h"

void benchmark(Bench &bench) {
    const int n = bench.size(16'000'003, 4099), blocks = bench.size(240, 3);
    auto a = bench.floats(n, 0, 1), b = bench.floats(n, 0, 1);
    auto device_sums = bench.output<float>(blocks), device_a = bench.input(a),
         device_b = bench.input(b);
    bench.measure(
        [&] { bench.launch("dot_product", {blocks}, {256}, device_sums, device_a, device_b, n); });
    std::vector<double> sums(blocks);
    for (int i = 0; i < n; i++)
        sums[i / 256 % blocks] += a[i] * b[i];
    bench.check(device_sums, [&](size_t block) { return sums[block]; }, 1e-4);
}
