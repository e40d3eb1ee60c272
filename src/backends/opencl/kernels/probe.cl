// Tries the features that are on against plain code, on one warp. WORDS has 12 random ones a lane.

#define A_TILES 1
#define B_TILES 1

bool converts_halves(uint word) {
  const ushort bits = word & 0xFBFF;  // Finite.
  const float x = vload_half(0, (const half*)&bits), between = x * 1.0007f;
  ushort rounded;
  vstore_half_rte(between, 0, (half*)&rounded);
  return from_f16(bits) == x && to_f16(between) == rounded;
}

int total(int4 products) { return products.x + products.y + products.z + products.w; }

bool multiplies_bytes(uint a, uint b, int sum) {
  const int4 ua = convert_int4(as_uchar4(a)), sa = convert_int4(as_char4(a));
  const int4 ub = convert_int4(as_uchar4(b)), sb = convert_int4(as_char4(b));
  return dot_uu(a, b, sum) == sum + total(ua * ub) && dot_us(a, b, sum) == sum + total(ua * sb) &&
         dot_su(a, b, sum) == sum + total(sa * ub) && dot_ss(a, b, sum) == sum + total(sa * sb);
}

KERNEL {
  const int lane = get_local_id(0);
  __global const uint4* words = (__global const uint4*)WORDS;
  const uint4 own = words[lane];
  bool is_right = converts_halves(own.x) && multiplies_bytes(own.y, own.z, as_int(own.w) >> 4);

#if HAS_MMA_F16 || HAS_MMA_INT8
  // Halves from 1/2 to 1 of either sign, with so few digits that every sum is exact.
  const uint kept = HAS_MMA_F16 ? 0x83C083C0 : ~0u, set = HAS_MMA_F16 ? 0x38003800 : 0;
  const uint4 a[2] = {own & kept | set, words[32 + lane] & kept | set};
  const uint4 b[1] = {words[64 + lane] & kept | set};
  MODEL_SETUP;
  MmaSum sums[1][1][4] = {lane, 1, 2, 3}, expected[1][1][4] = {lane, 1, 2, 3};
  MULTIPLY(sums, a, b);
  MODEL_MULTIPLY(expected, a, b);
  for (int i = 0; i < 4; ++i) is_right &= sums[0][0][i] == expected[0][0][i];
#endif

  VERDICTS[lane] = is_right ? PASSED : 0;
}
