// flags: -lcublasLt -include ../libraries/lt.h
// cuBLASLt's products in every type and order, and with every epilogue. The flags name the header, so that a change
// rebuilds it.

constexpr auto IN_F32 = CUBLAS_COMPUTE_32F;
constexpr Types HALF_SUMS{"f16 in f16", CUBLAS_COMPUTE_16F, F16, F16, F16};
constexpr Types HALF_WIDENED{"f16 to f32", IN_F32, F32, F16, F32}, BRAIN_WIDENED{"bf16 to f32", IN_F32, F32, BF16, F32};
constexpr Types BYTES_WIDENED{"i8 to f32", IN_F32, F32, I8, F32};
constexpr Types TF32{"tf32", CUBLAS_COMPUTE_32F_FAST_TF32, F32, F32, F32};
constexpr Types COMPLEX{"c32", IN_F32, C32, C32, C32}, COMPLEX_DOUBLE{"c64", CUBLAS_COMPUTE_64F, C64, C64, C64};
constexpr Types COMPLEX_BYTES{"c8 to c32", IN_F32, C32, C8, C32};
constexpr Types PLANAR_HALF{"planar c16", IN_F32, C32, C16, C16}, PLANAR_BRAIN{"planar cb16 to c32", IN_F32, C32, CB16, C32};

// What NVIDIA's library does for every type.
void common(const Product& base) {
  WITH(base, (void)0);
  WITH(base, p.place.pad = 4, p.place.shift = 4);
  WITH(base, p.beta = 0);
  WITH(base, p.beta = 0, p.in_place = true);
  WITH(base, p.beta = 0, p.without_c = true);
  WITH(base, p.alpha = 0);
  WITH(base, p.alpha = 3, p.beta = 2, p.in_place = true);
  WITH(base, p.n = 1);
  WITH(base, p.m = 1);
  WITH(base, p.m = 8, p.n = 4, p.k = 1000);
  WITH(base, p.m = 264, p.n = 136, p.k = 72);
  WITH(base, p.asks_heuristic = false, p.workspace_bytes = 0);
  WITH(base, p.captured = true);
  WITH(base, p.place.batch = 3);
  WITH(base, p.place.batch = 3, p.shares_a = true);
  WITH(base, p.order_a = p.order_b = p.order_c = p.order_d = ROW);
  WITH(base, p.order_c = p.order_d = ROW);
  WITH(base, p.mode = MODE(DEVICE), p.place.batch = 3);
  WITH(base, p.mode = MODE(DEVICE), p.beta = 0);
  if (!base.place.planar) WITH(base, p.place.batch = 3, p.place.pointers = true);
}

// With integer sums, it wants A transposed, B plain and multiples of 4.
void unconstrained(const Product& base) {
  WITH(base, p.op_a = T, p.op_b = T);
  WITH(base, p.op_a = N, p.op_b = T);
  WITH(base, p.order_a = ROW);
  WITH(base, p.m = 33, p.n = 7, p.k = 13);
  WITH(base, p.place.pad = 3, p.place.shift = 1);
  if (parts_of(base.types.input) == 1) WITH(base, p.k = 0);
  else if (base.types.input != CB16) WITH(base, p.op_a = p.op_b = H);
}

#define NAMED(name) std::pair{#name, EPILOGUE(name)}

void epilogues(Types types, bool varies) {
  for (auto [name, epilogue] :
       {NAMED(RELU), NAMED(RELU_AUX), NAMED(BIAS), NAMED(RELU_BIAS), NAMED(RELU_AUX_BIAS), NAMED(DRELU),
        NAMED(DRELU_BGRAD), NAMED(GELU), NAMED(GELU_AUX), NAMED(GELU_BIAS), NAMED(GELU_AUX_BIAS), NAMED(DGELU),
        NAMED(DGELU_BGRAD), NAMED(BGRADA), NAMED(BGRADB)}) {
    printf("%s:\n", name);
    Product base(types);
    base.epilogue = epilogue;
    if (epilogue == EPILOGUE(BGRADB)) base.op_b = T;
    WITH(base, p.place = {3, 1, 3});
    WITH(base, p.beta = 0);
    if (!varies) continue;
    WITH(base, p.m = 136, p.n = 72, p.k = 40, p.in_place = true);
    WITH(base, p.mode = MODE(DEVICE), p.captured = true);
    WITH(base, p.k = 0, p.asks_heuristic = false);
    WITH(base, p.n = 1);
    if (epilogue & EPILOGUE(BIAS)) WITH(base, p.place.batch = 2, p.shares_vectors = true, p.bias_type = types.output);
    if (epilogue == EPILOGUE(RELU) || epilogue == EPILOGUE(GELU)) WITH(base, p.order_c = p.order_d = ROW);
  }
}

// An H200 has vectors of factors only for these types, and in this mode.
void scale_vectors() {
  Product base(QUANTISED);
  base.mode = MODE(ALPHA_DEVICE_VECTOR_BETA_HOST);
  WITH(base, p.place.batch = 3);
  WITH(base, p.place.batch = 3, p.shares_vectors = true);
  WITH(base, p.beta = 0);
  WITH(base, p.order_c = p.order_d = ROW);
  WITH(base, p.epilogue = EPILOGUE(DRELU));
}

int main(int argc, char** argv) {
  start(argc, argv);
  CK(cublasLtCreate(&lt));
  for (Types types : {SINGLE, DOUBLE, HALF, BRAIN, BYTES, QUANTISED, HALF_SUMS, HALF_WIDENED, BRAIN_WIDENED,
                      BYTES_WIDENED, TF32, COMPLEX, COMPLEX_DOUBLE, COMPLEX_BYTES, PLANAR_HALF, PLANAR_BRAIN}) {
    Product base(types);
    if (types.input == C16 || types.input == CB16) base.place.planar = true, base.m = 40, base.n = 24, base.k = 16;
    common(base);
    if (types.compute != CUBLAS_COMPUTE_32I) unconstrained(base);
  }
  WITH(Product(SINGLE), p.repeats_c = true);
  WITH(Product(HALF), p.repeats_c = true, p.epilogue = EPILOGUE(GELU));
  for (Types types : {SINGLE, HALF}) WITH(Product(types), p.k = 1032, p.epilogue = EPILOGUE(RELU_BIAS));
  for (Types types : {SINGLE, HALF}) epilogues(types, true);
  for (Types types : {DOUBLE, BRAIN, HALF_WIDENED}) epilogues(types, false);
  scale_vectors();
  CK(cublasLtDestroy(lt));
}
