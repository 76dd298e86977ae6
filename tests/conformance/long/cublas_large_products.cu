// flags: -lcublas -include ../libraries/blas.h -include ../libraries/products.h
// Products that fill a large GPU, and so reach the largest tiles.

int main(int argc, char** argv) {
  start(argc, argv);
  const std::vector<Shape> shapes = {
      {"tiles", 2056, 2064, 136, 1, true},     {"odd tiles", 2051, 1541, 67, 1, false},
      {"few columns", 4104, 16, 1032, 1, true}, {"a column", 4099, 1, 1027, 1, false},
      {"long sums", 136, 128, 4104, 1, true},  {"small matrices", 3, 3, 3, 70001, false},
      {"a batch of tiles", 129, 131, 65, 40, false},
  };
  products(shapes, [](int type, int shape, int variant) { return variant == (type + shape) % 4 || (type < 2 && shape < 2); });
}
