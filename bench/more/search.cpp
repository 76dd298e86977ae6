#include "bench.h"

#include <algorithm>

void benchmark(Bench &bench) {
    const int size = bench.size(300'001, 301), n = bench.size(1'500'003, 515);
    auto sorted = bench.words(size), keys = bench.words(n);
    std::sort(sorted.begin(), sorted.end());
    auto device_places = bench.output<int>(n);
    auto device_sorted = bench.input(sorted), device_keys = bench.input(keys);
    bench.measure([&] {
        bench.launch("search", {blocks_for(n, 256)}, {256}, device_places, device_sorted,
                     device_keys, size, n);
    });
    auto place = [&](size_t i) {
        return std::lower_bound(sorted.begin(), sorted.end(), keys[i]) - sorted.begin();
    };
    bench.check(device_places, place, 0, 7);
}
