#include "halves.h"

void benchmark(Bench &bench) { product(bench, "tiled_hgemm", bench.size(4096, 512), 128, 64, 128); }
