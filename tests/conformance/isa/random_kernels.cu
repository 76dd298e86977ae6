// flags: -lcuda
// A quick slice of the random kernels.

#include "random_kernel.h"

int main(int argc, char** argv) {
  start(argc, argv);
  run_random_kernels(0, 40);
}
