#include "bench.h"

void benchmark(Bench &bench) {
    const int rows = bench.size(8000, 5), columns = bench.size(1000, 200);
    auto in = bench.floats(rows * columns, -6, 6);
    auto device_out = bench.output<float>(in.size()), device_in = bench.input(in);
    bench.measure([&] { bench.launch("softmax", {rows}, {128}, device_out, device_in, columns); });
    std::vector<double> sums(rows);
    for (size_t i = 0; i < in.size(); i++)
        sums[i / columns] += std::exp(in[i]);
    bench.check(device_out, [&](size_t i) { return std::exp(in[i]) / sums[i / columns]; }, 1e-7, 7);
}
