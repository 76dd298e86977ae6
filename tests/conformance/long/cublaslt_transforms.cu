// flags: -lcublasLt -include ../libraries/lt.h
// cublasLtMatrixTransform between types and orders. The flags name the header, so that a change rebuilds it.

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasLtCreate(&lt));
  Transform base;
  WITH(base, (void)0);
  WITH(base, p.op_a = T, p.op_b = H, p.m = 130, p.n = 67);
  WITH(base, p.op_b = T, p.order_a = ROW);
  WITH(base, p.order_c = ROW, p.place = {3, 1, 3});
  WITH(base, p.alpha = 0);
  WITH(base, p.beta = 0);
  WITH(base, p.alpha = 0, p.without_a = true);
  WITH(base, p.alpha = p.beta = 0, p.without_a = p.without_b = true);
  WITH(base, p.on_device = true);
  WITH(base, p.on_device = true, p.beta = 0, p.without_b = true);
  WITH(base, p.in_place = true);
  WITH(base, p.m = 0);

  base.alpha = 2.5;
  WITH(base, p.all(F16), p.scale = F16);
  WITH(base, p.all(F16), p.scale = F16, p.on_device = true);
  WITH(base, p.all(BF16), p.scale = BF16);
  WITH(base, p.all(F16));
  WITH(base, p.all(BF16));
  WITH(base, p.all(F16), p.type_c = F32);
  WITH(base, p.all(BF16), p.type_c = F32);
  WITH(base, p.type_c = F16);
  WITH(base, p.type_c = BF16);
  WITH(base, p.all(F64), p.scale = F64);
  WITH(base, p.all(I8));
  WITH(base, p.all(I32));
  WITH(base, p.all(I8), p.alpha = 40);
  WITH(base, p.all(I8), p.scale = I32, p.alpha = 40);
  WITH(base, p.all(I32), p.scale = I32, p.alpha = 40);
  WITH(base, p.all(C32), p.scale = C32, p.op_a = H, p.alpha = {1, 2});
  WITH(base, p.all(C64), p.scale = C64, p.op_b = H, p.beta = {1, 2});

  base.all(I8), base.alpha = 1, base.beta = 0, base.without_b = true;
  for (auto order : {COL32, TURING, AMPERE}) {
    printf("order %d:\n", order);
    WITH(base, p.order_c = order);
    WITH(base, p.order_c = order, p.order_a = ROW, p.place.batch = 2);
    WITH(base, p.order_c = order, p.order_a = ROW, p.op_a = T, p.m = p.n = 64);
  }
  WITH(base, p.order_a = COL32, p.order_c = ROW);
  WITH(base, p.order_a = COL32, p.all(I32), p.scale = I32);
  CK(cublasLtDestroy(lt));
}
