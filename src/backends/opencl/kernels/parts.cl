// Adds the sums of the parts of a product's depth, always in one order, and completes them.
KERNEL {
  const int item = get_global_id(0);
  if (item >= ITEMS) return;
  SUM sums[LANES] = {0};
  for (int first = 0; first < PARTS; first += TOGETHER) {
    SUM terms[TOGETHER][LANES];
    UNROLL for (int i = 0; i < TOGETHER; ++i) {
      LOAD_LANES(TERMS, LANES, (min(first + i, PARTS - 1) * ITEMS + item) * LANES, terms[i]);
    }
    UNROLL for (int i = 0; i < TOGETHER; ++i) {
      UNROLL for (int k = 0; k < LANES; ++k) sums[k] += first + i < PARTS ? terms[i][k] : 0;
    }
  }
  complete(ARGUMENTS, sums, 0, DIV(item, ROW_ITEMS), MOD(item, ROW_ITEMS) * LANES);
}
