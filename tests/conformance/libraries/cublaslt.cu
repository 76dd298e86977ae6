// flags: -lcublasLt
// cuBLASLt's products and transforms, with each kind of epilogue. long/cublaslt_products has all combinations.

#include "lt.h"

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasLtCreate(&lt));
  Product single, half(HALF), bytes(BYTES), quantised(QUANTISED);
  single.place = half.place = {3, 1, 2};
  WITH(single, p.beta = 0);
  WITH(single, p.mode = MODE(DEVICE), p.beta = 0, p.in_place = true);
  WITH(single, p.place.pointers = true, p.asks_heuristic = false);
  WITH(single, p.epilogue = EPILOGUE(RELU_AUX_BIAS));
  WITH(single, p.epilogue = EPILOGUE(DRELU_BGRAD), p.beta = 0, p.without_c = true);
  WITH(single, p.epilogue = EPILOGUE(BGRADA), p.captured = true, p.workspace_bytes = 0);
  WITH(half, p.epilogue = EPILOGUE(GELU_AUX_BIAS), p.op_a = T, p.captured = true);
  WITH(half, p.epilogue = EPILOGUE(DGELU), p.op_b = T);
  WITH(bytes, p.beta = 0);
  WITH(quantised, p.mode = MODE(ALPHA_DEVICE_VECTOR_BETA_HOST), p.epilogue = EPILOGUE(RELU_BIAS), p.place.batch = 2);

  Transform transform;
  WITH(transform, p.op_a = T, p.order_b = ROW, p.place = {3, 1, 2});
  WITH(transform, p.on_device = true, p.beta = 0, p.captured = true);
  WITH(transform, p.all(I8), p.order_a = ROW, p.order_c = TURING, p.alpha = 40.5, p.beta = 0, p.without_b = true);
  CK(cublasLtDestroy(lt));
}
