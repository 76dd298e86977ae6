// flags: -lcuda
// Five hundred random kernels. SEEDS=FIRST-END picks others, to compare two devices.

#include "random_kernel.h"

int main(int argc, char** argv) {
  start(argc, argv);
  run_random_kernels(40, 540);
}
