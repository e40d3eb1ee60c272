// Resamples two axes of [outer, Y, between, X, inner], X first, as the reference does. A table has
// TAPS pairs for each output: an index and the bits of a weight.

#define EACH_LANE UNROLL for (int k = 0; k < LANES; ++k)

KERNEL {
  const int item = get_global_id(0), place = DIV(item, GROUPS), inner = MOD(item, GROUPS) * LANES;
  if (place >= PLACES) return;
  const int line = DIV(place, OUTPUT_X), row = DIV(line, BETWEEN);
  __global const int2* taps_y = (__global const int2*)TABLE_Y + MOD(row, OUTPUT_Y) * TAPS_Y;
  __global const int2* taps_x = (__global const int2*)TABLE_X + MOD(place, OUTPUT_X) * TAPS_X;
  const int first =
      (DIV(row, OUTPUT_Y) * INPUT_Y * BETWEEN + MOD(line, BETWEEN)) * INPUT_X * INNER + inner;
#define LOAD_TAP(y, x, to) \
  LOAD_LANES(INPUT, LANES, first + (y.s0 * BETWEEN * INPUT_X + x.s0) * INNER, to)

  RESULT_T results[LANES];
#if BLENDS
  float sums[LANES];
  EACH_LANE sums[k] = -0.0f;  // Adding to it changes nothing, not even a zero's sign.
  UNROLL for (int i = 0; i < TAPS_Y; ++i) {
    float across[LANES], values[LANES];
    EACH_LANE across[k] = -0.0f;
    UNROLL_TAPS for (int j = 0; j < TAPS_X; ++j) {
      LOAD_TAP(taps_y[i], taps_x[j], values);
      EACH_LANE across[k] += values[k] * as_float(taps_x[j].s1);
    }
    EACH_LANE sums[k] += across[k] * as_float(taps_y[i].s1);
  }
  EACH_LANE results[k] = RESULT(sums[k]);
#else
  LOAD_TAP(taps_y[0], taps_x[0], results);
#endif

#ifdef PARTIAL
  STORE_LANES(PARTIAL, LANES, item * LANES, results);
#else
  FINISH(results, place, inner);
#endif
}
