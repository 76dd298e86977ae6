#include "bench.h"

void benchmark(Bench &bench) {
    const int n = bench.size(600'003, 515), clusters = bench.size(64, 5), dimensions = 8;
    std::vector<int> points(n * dimensions), nearest(n);
    for (int &coordinate : points)
        coordinate = bench.random() % 1000;
    std::vector<int> centres(points.begin(), points.begin() + clusters * dimensions);
    std::vector<uint32_t> zeros(clusters), sizes(clusters);
    auto device_nearest = bench.output<int>(n), device_points = bench.input(points),
         device_centres = bench.input(centres);
    auto device_sizes = bench.state(zeros);
    bench.measure([&] {
        bench.launch("kmeans", {blocks_for(n, 256)}, {256}, device_nearest, device_sizes,
                     device_points, device_centres, clusters, n);
    });
    for (int i = 0; i < n; i++) {
        for (int cluster = 0, shortest = INT32_MAX; cluster < clusters; cluster++) {
            int distance = 0;
            for (int d = 0; d < dimensions; d++) {
                int step = points[i * dimensions + d] - centres[cluster * dimensions + d];
                distance += step * step;
            }
            if (distance < shortest)
                shortest = distance, nearest[i] = cluster;
        }
        sizes[nearest[i]]++;
    }
    bench.check(device_nearest, [&](size_t i) { return nearest[i]; });
    bench.check(device_sizes, [&](size_t i) { return sizes[i]; });
}
