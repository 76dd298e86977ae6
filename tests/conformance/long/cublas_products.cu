// flags: -lcublas -include ../libraries/blas.h -include ../libraries/products.h
// Every shape of product in every type and transposition. The flags name the headers, so that a change rebuilds it.

int main(int argc, char** argv) {
  start(argc, argv);
  products(SHAPES, [](int, int, int) { return true; });
}
