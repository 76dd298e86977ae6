#include "bench.h"

void benchmark(Bench &bench) {
    const int n = bench.size(24'000'003, 2051);
    std::vector<unsigned char> rgb(3 * n);
    for (unsigned char &byte : rgb)
        byte = bench.random();
    auto device_out = bench.output<unsigned char>(n), device_rgb = bench.input(rgb);
    bench.measure(
        [&] { bench.launch("grey", {blocks_for(n, 256)}, {256}, device_out, device_rgb, n); });
    bench.check(device_out, [&](size_t i) {
        return (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
    });
}
