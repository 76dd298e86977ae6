#include "bench.h"

#include <algorithm>

void benchmark(Bench &bench) {
    const int n = bench.size(500'003, 515), window = 15;
    auto in = bench.floats(n + window, -1, 1);
    auto device_out = bench.output<float>(n), device_in = bench.input(in);
    bench.measure(
        [&] { bench.launch("median", {blocks_for(n, 128)}, {128}, device_out, device_in, n); });
    auto middle = [&](size_t i) {
        std::vector<float> sorted(&in[i], &in[i] + window);
        std::sort(sorted.begin(), sorted.end());
        return sorted[window / 2];
    };
    bench.check(device_out, middle, 0, 7);
}
