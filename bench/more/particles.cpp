#include "bench.h"

void benchmark(Bench &bench) {
    const int n = bench.size(500'003, 515), steps = bench.size(20, 2);
    const float step = 0.125f;
    auto p = bench.floats(4 * n, 0, 1), v = bench.floats(4 * n, -1, 1);
    auto device_p = bench.state(p), device_v = bench.state(v);
    bench.measure([&] {
        for (int i = 0; i < steps; i++)
            bench.launch("particles", {blocks_for(n, 256)}, {256}, device_p, device_v, step, n);
    });
    for (int i = 0; i < 4 * n; i++)
        for (int turn = 0; turn < steps && i % 4 < 3; turn++) {
            p[i] = std::fma(v[i], step, p[i]);
            if (i % 4 == 2 && p[i] < 0)
                p[i] = -p[i], v[i] = -v[i];
        }
    bench.check(device_p, [&](size_t i) { return p[i]; });
    bench.check(device_v, [&](size_t i) { return v[i]; });
}
