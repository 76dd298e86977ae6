// flags: -lcublas
// A quick choice of products, which has each type, shape and transposition. long/cublas_products has them all.

#include "products.h"

int main(int argc, char** argv) {
  start(argc, argv);
  products(SHAPES, [](int type, int shape, int variant) {
    return (type == 0 || (shape + 2 * type) % 5 == 0) && variant == (type + shape) % 4;
  });
}
