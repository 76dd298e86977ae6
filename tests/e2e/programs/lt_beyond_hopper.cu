// What cuBLASLt documents for the GPU that we report, but an H200 refuses, so that the kit can't record it: products of
// bytes in tiles, and vectors of factors. Each is compared with the host's product.

#include "../../conformance/libraries/lt.h"

int main() {
  CK(cublasLtCreate(&lt));
  for (Types types : {BYTES, QUANTISED}) {
    Product tiled(types);
    tiled.op_a = N, tiled.op_b = T, tiled.m = 37, tiled.n = 45;
    tiled.order_a = tiled.order_c = tiled.order_d = COL32;
    WITH(tiled, p.order_b = TURING, p.place.batch = 2);
    WITH(tiled, p.order_b = AMPERE, p.beta = 0, p.captured = true, p.workspace_bytes = 0);
    if (types.output == I8) WITH(tiled, p.order_b = AMPERE, p.mode = MODE(ALPHA_DEVICE_VECTOR_BETA_ZERO));
  }
  WITH(Product(SINGLE), p.mode = MODE(DEVICE_VECTOR), p.place.batch = 2);
  CK(cublasLtDestroy(lt));
}
