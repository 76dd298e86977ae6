#include "bench.h"

void benchmark(Bench &bench) {
    const int rows = bench.size(12'001, 131), columns = bench.size(2000, 37);
    auto matrix = bench.floats(rows * columns, -1, 1), x = bench.floats(columns, -1, 1);
    auto device_y = bench.output<float>(rows), device_matrix = bench.input(matrix),
         device_x = bench.input(x);
    bench.measure([&] {
        bench.launch("gemv", {blocks_for(rows, 128)}, {128}, device_y, device_matrix, device_x,
                     rows, columns);
    });
    auto product = [&](size_t row) {
        double sum = 0;
        for (int k = 0; k < columns; k++)
            sum += matrix[row * columns + k] * x[k];
        return sum;
    };
    bench.check(device_y, product, 1e-3);
}
