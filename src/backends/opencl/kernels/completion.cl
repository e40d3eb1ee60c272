// Takes LANES neighbouring sums of a product to the result's `row` and `column`. If the depth is in
// several parts, they only go to memory, for parts.cl to add.

INLINE void complete(PARAMETERS, const SUM* sums, int part, int row, int column) {
#ifdef PARTIAL
  const int index = part * RESULT_ELEMENTS + row * RESULT_COLUMNS + column;
  UNROLL for (int k = 0; k < LANES; k += PARTIAL_LANES) {
    STORE_LANES(PARTIAL, PARTIAL_LANES, index + k, sums + k);
  }
#else
#ifdef BIAS
  BIAS_T bias[LANES];
  UNROLL for (int k = 0; k < LANES; k += BIAS_LANES) {
    LOAD_LANES(BIAS, BIAS_LANES, column + k, bias + k);
  }
#else
  const SUM bias[LANES] = {0};
#endif
  VALUE values[LANES];
#ifdef SCALES
  float scales[LANES];
  UNROLL for (int k = 0; k < LANES; k += SCALES_LANES) {
    LOAD_LANES(SCALES, SCALES_LANES, column + k, scales + k);
  }
  UNROLL for (int k = 0; k < LANES; ++k) {
    values[k] = LIMIT(convert_float_rte(TOTAL(sums[k], bias[k])) * scales[k]);
  }
#else
  UNROLL for (int k = 0; k < LANES; ++k) values[k] = LIMIT(TOTAL(sums[k], bias[k]));
#endif
  FINISH(values, row, column);
#endif
}
