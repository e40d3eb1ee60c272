// A work-group turns one tile in local memory. Strides count the operand's elements, and steps the
// result's rows.
#define ADVANCE(n)                       \
  at += MOD(rest, SIZE##n) * STRIDE##n;  \
  base += MOD(rest, SIZE##n) * STEP##n;  \
  rest = DIV(rest, SIZE##n);
#define PASS (GROUP_X / TILE)

KERNEL {
  __local INPUT_T tile[TILE][TILE + 1];  // The odd width spreads a column over all banks.
  const int x = get_local_id(0) % TILE, y = get_local_id(0) / TILE;
  int rest = get_group_id(0), at = 0, base = 0;
  const int column = MOD(rest, COLUMN_TILES) * TILE;
  rest = DIV(rest, COLUMN_TILES);
  const int row = MOD(rest, ROW_TILES) * TILE;
  rest = DIV(rest, ROW_TILES);
  EACH_OTHER(ADVANCE)

  UNROLL for (int first = 0; first < TILE; first += PASS) {
    const int i = first + y;
    if (i < TILE && column + i < COLUMNS && row + x < ROWS) {
      tile[i][x] = LOAD(INPUT, at + (column + i) * COLUMN_STRIDE + row + x);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = y; i < TILE && row + i < ROWS && column + x < COLUMNS; i += PASS) {
    const INPUT_T values[1] = {tile[x][i]};
    FINISH(values, base + (row + i) * ROW_STEP, column + x);
  }
}
