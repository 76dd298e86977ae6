// The round trip of overhead.cpp on an OpenCL runtime: an empty launch that is waited for.
//
//   c++ -O2 -Iharness overhead_opencl.cpp harness/opencl.cpp -lOpenCL -o overhead_opencl
//   echo '__kernel void empty() {}' > empty.cl && ./overhead_opencl empty.cl

#include "api.h"

#include <chrono>
#include <cstdio>

static double round_trip_us(int launches) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++) {
        api::launch("empty", {}, {}, {});
        api::finish();
    }
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / launches;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return std::fprintf(stderr, "usage: %s KERNEL.cl\n", argv[0]), 2;
    api::open();
    api::load(argv[1]);
    round_trip_us(200);
    std::printf("round_trip_us %.2f\n", round_trip_us(10'000));
}
