#include "halves.h"

void benchmark(Bench &bench) {
    const int length = bench.size(2048, 512), heads = bench.size(32, 3), count = heads * length * 64;
    auto q = halves(bench, count), k = halves(bench, count), v = halves(bench, count);
    auto device_out = bench.output<float>(count);
    auto device_q = bench.input(q), device_k = bench.input(k), device_v = bench.input(v);
    bench.measure([&] {
        bench.launch("attention", {length / 64, heads}, {128}, device_out, device_q, device_k, device_v, length);
    });
    size_t known = SIZE_MAX;
    std::vector<double> weights(length);
    auto element = [&](size_t i) {
        size_t query = i / 64, head = query / length * length * 64;
        for (int key = 0; key < length && query != known; key++) {
            double score = 0;
            for (int d = 0; d < 64; d++)
                score += value(q[query * 64 + d]) * value(k[head + key * 64 + d]);
            weights[key] = std::exp2(score / 8);
        }
        known = query;
        double sum = 0, total = 0;
        for (int key = 0; key < length; key++)
            sum += weights[key] * value(v[head + key * 64 + i % 64]), total += weights[key];
        return sum / total;
    };
    bench.check(device_out, element, 2e-4, 9973);
}
