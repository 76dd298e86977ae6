#include "bench.h"

#include <algorithm>

void benchmark(Bench &bench) {
    const int blocks = bench.size(4000, 3);
    auto keys = bench.words(blocks * 256);
    auto device_keys = bench.state(keys);
    bench.measure([&] { bench.launch("bitonic", {blocks}, {256}, device_keys); });
    for (auto start = keys.begin(); start != keys.end(); start += 256)
        std::sort(start, start + 256);
    bench.check(device_keys, [&](size_t i) { return keys[i]; });
}
