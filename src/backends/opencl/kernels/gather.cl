// Each row of the result is the block that one index names.
KERNEL {
  const int item = get_global_id(0), row = DIV(item, GROUPS), column = MOD(item, GROUPS) * LANES;
  if (row >= ROWS) return;
  const int outer = DIV(row, COUNT);
  const int position = POSITION(DIV(outer, PER_BATCH) * COUNT + MOD(row, COUNT), LENGTH);
  if (position < 0) return;
  INPUT_T values[LANES];
  LOAD_LANES(INPUT, LANES, (outer * LENGTH + position) * GROUPS * LANES + column, values);
  FINISH(values, row, column);
}
