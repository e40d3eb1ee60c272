// Softmax in three walks, of which the later two find the line in the cache.
KERNEL {
#ifdef TERMS
  // The formula of ops/quantized.h.
  FIND_LINES(ulong);
  FOLD(int, largest, max, INT_MIN, x);
  FOLD(ulong, sums, PLUS, 0, LOAD(TERMS, largest[w] - x));
  if (spare) return;
  float factors[WIDTH];
  EACH_LINE(w) factors[w] = convert_float_rte((1UL << 62) / sums[w]) * UNIT;
#define RESULT QUANTIZE(OUTPUT, convert_float(LOAD(TERMS, largest[w] - x)) * factors[w])
#else
  // Subtracting before scaling keeps large logits exact, so beta comes as its SIGN and MAGNITUDE.
#define EXPONENT ((SIGN * x - largest[w]) * MAGNITUDE)
  FIND_LINES(float);
  FOLD(float, largest, fmax, -INFINITY, SIGN * x);
  FOLD(float, sums, PLUS, 0.0f, exp(EXPONENT));
  EACH_LINE(w) sums[w] = LOGARITHM ? log(sums[w]) : 1.0f / sums[w];
#define RESULT (LOGARITHM ? EXPONENT - sums[w] : exp(EXPONENT) * sums[w])
#endif
  EACH_LOAD({
    INPUT_T results[LANES];
    EACH_LANE(results[k] = RESULT);
    FINISH_ELEMENTS(results);
  })
}
