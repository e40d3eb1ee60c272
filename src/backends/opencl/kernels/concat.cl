// Copies neighbouring parts. Work-items choose a pointer, so that all run the same load.
#define FROM_STORED PART0_STORED
#define FROM_CODING PART0_CODING
#define TRY(n) \
  if (column >= START##n) FROM = PART##n, at = row * WIDTH##n + (column - START##n);

KERNEL {
  const int item = get_global_id(0), row = DIV(item, GROUPS);
  if (row >= ROWS) return;
  const int column = START0 + MOD(item, GROUPS) * LANES;
  __global const FROM_STORED* FROM = PART0;
  int at = 0;
  EACH_PART(TRY)
  PART0_T values[LANES];
  LOAD_LANES(FROM, LANES, at, values);
  FINISH(values, row, column);
}
