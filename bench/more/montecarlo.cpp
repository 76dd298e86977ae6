#include "bench.h"

void benchmark(Bench &bench) {
    const int blocks = bench.size(400, 2), samples = bench.size(1001, 13);
    auto device_hits = bench.output<int>(blocks * 128);
    bench.measure([&] { bench.launch("montecarlo", {blocks}, {128}, device_hits, samples); });
    auto hits = [&](uint64_t state) {
        int inside = 0;
        for (int sample = 0; sample < samples; sample++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            float x = state >> 52, y = state >> 40 & 4095;
            inside += std::fma(x, x, y * y) < 16777216.0f;
        }
        return inside;
    };
    bench.check(device_hits, hits, 0, 11);
}
