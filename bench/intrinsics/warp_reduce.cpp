#include "bench.h"

#include <algorithm>
#include <numeric>

void benchmark(Bench &bench) {
    const int rows = bench.size(262'144, 64), columns = 128;
    auto values = bench.floats(size_t(rows) * columns, -1, 1);
    auto sums = bench.output<float>(rows), maxima = bench.output<float>(rows),
         device_values = bench.input(values);
    bench.measure(
        [&] { bench.launch("warp_reduce", {rows / 8}, {256}, sums, maxima, device_values); });
    auto row = [&](size_t index) { return values.data() + index * columns; };
    bench.check(sums, [&](size_t i) { return std::accumulate(row(i), row(i + 1), 0.0); }, 1e-5);
    bench.check(maxima, [&](size_t i) { return *std::max_element(row(i), row(i + 1)); });
}
