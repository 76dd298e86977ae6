#include "bench.h"

#include <algorithm>

void benchmark(Bench &bench) {
    const int n = bench.size(400, 23);
    std::vector<int> distances(n * n);
    for (int &distance : distances)
        distance = 1 + bench.random() % 10'000;
    auto device_distances = bench.state(distances);
    bench.measure([&] {
        for (int via = 0; via < n; via++)
            bench.launch("paths", {blocks_for(n * n, 256)}, {256}, device_distances, via, n);
    });
    for (int via = 0; via < n; via++)
        for (int from = 0; from < n; from++)
            for (int to = 0; to < n; to++) {
                int detour = distances[from * n + via] + distances[via * n + to];
                distances[from * n + to] = std::min(distances[from * n + to], detour);
            }
    bench.check(device_distances, [&](size_t i) { return distances[i]; });
}
