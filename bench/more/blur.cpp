#include "bench.h"

#include <algorithm>

void benchmark(Bench &bench) {
    const int width = bench.size(1900, 70), height = bench.size(1100, 30), radius = 3, side = 7;
    auto in = bench.floats(width * height, 0, 1), weights = bench.floats(side * side, 0, 0.04f);
    auto device_out = bench.output<float>(in.size());
    auto device_in = bench.input(in), device_weights = bench.input(weights);
    bench.measure([&] {
        bench.launch("blur", {blocks_for(width, 16), blocks_for(height, 16)}, {16, 16}, device_out,
                     device_in, device_weights, radius, width, height);
    });
    auto pixel = [&](int i) {
        double sum = 0;
        for (int tap = 0; tap < side * side; tap++) {
            int x = std::clamp(i % width + tap % side - radius, 0, width - 1);
            int y = std::clamp(i / width + tap / side - radius, 0, height - 1);
            sum += weights[tap] * in[y * width + x];
        }
        return sum;
    };
    bench.check(device_out, pixel, 1e-5, 17);
}
