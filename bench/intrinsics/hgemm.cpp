#include "halves.h"

void benchmark(Bench &bench) { product(bench, "hgemm", bench.size(2048, 128), 32, 32, 64); }
