// flags: -lcufft -include ../libraries/fft.h
// cuFFT's transforms over many lengths, types and layouts. The flags name the header, so that a change rebuilds it.

Domain any_domain() { return Domain(rng.below(3)); }

void check(Case c) {
  c.is_inverse = c.domain == C2C && rng.below(2);
  c.check();
}

// Padded, strided, or with the batch innermost.
Layout any_layout(const Case& c, int side) {
  Layout l{c.n};
  l.embed.back() = c.last_count(side);
  long long count = 1;
  for (long long& size : l.embed) count *= size += rng.below(3);
  bool is_interleaved = rng.below(3) == 0;
  l.stride = is_interleaved ? c.batch : 1 + rng.below(2) * rng.below(3);
  l.distance = is_interleaved ? 1 : count * l.stride + rng.below(4);
  return l;
}

int main(int argc, char** argv) {
  start(argc, argv);
  for (long long n : {1, 2, 3, 4, 7, 16, 17, 30, 31, 37, 74, 100, 127, 243, 400, 625, 1000, 1009, 1331, 2048, 4096,
                      4099, 8192, 10000, 16384, 20011, 40022, 59049, 65536, 100003, 1 << 20})
    for (Domain domain : {C2C, R2C, C2R})
      check({rng.below(3) ? F32 : F64, domain, {n}, n > 50000 ? 1 : 1 + rng.below(4), bool(rng.below(2))});
  for (Sizes n : std::vector<Sizes>{{64, 64}, {1, 9}, {9, 1}, {37, 50}, {4096, 6}, {2053, 5}, {3, 10000}, {20, 24, 28},
                                    {5, 1, 6}, {2, 3, 1}, {41, 4, 43}, {32, 32, 32}})
    for (Domain domain : {C2C, R2C, C2R})
      check({rng.below(3) ? F32 : F64, domain, n, 1 + rng.below(2), bool(rng.below(2))});
  for (Precision precision : {F16, BF16})
    for (Sizes n : std::vector<Sizes>{{2}, {64}, {1024}, {8192}, {16, 32}, {4, 8, 16}})
      check({precision, n[0] > 1024 ? C2C : any_domain(), n, 2, bool(rng.below(2))});
  for (int i = 0; i < 40; i++) {
    Case c{rng.below(3) ? F32 : F64, any_domain(), Sizes(1 + rng.below(3)), 1 + rng.below(5)};
    for (long long& size : c.n) size = 2 + rng.below(c.n.size() == 1 ? 300 : 20);
    for (int side : {0, 1}) c.layouts[side] = any_layout(c, side);
    if (c.domain == C2C && rng.below(2)) c.is_in_place = true, c.layouts[1] = c.layouts[0];
    check(c);
  }
}
