// Small windows over two axes. A work-item makes TILE_Y by TILE_X pixels of LANES channels. They
// lie a dilation apart, so that they share taps: each next one's window is STEP taps further on.

#define ROWS ((TILE_Y - 1) * STEP_Y + SIZE_Y)
#define COLUMNS ((TILE_X - 1) * STEP_X + SIZE_X)
#define FIRST_OUTPUT(tile, A) (tile + DIV(tile, DILATION_##A) * DILATION_##A * (TILE_##A - 1))

KERNEL {
  const int item = get_global_id(0), tile = DIV(item, GROUPS), band = DIV(tile, TILES_X);
  const int image = DIV(band, TILES_Y), channel = MOD(item, GROUPS) * LANES;
  if (image >= IMAGES) return;
  const int tile_y = MOD(band, TILES_Y), tile_x = MOD(tile, TILES_X);
  const int y = FIRST_OUTPUT(tile_y, Y), x = FIRST_OUTPUT(tile_x, X);

  PREPARE(channel);
  SUM sums[TILE_Y][TILE_X][LANES];
  UNROLL for (int i = 0; i < TILE_Y; ++i) {
    UNROLL for (int j = 0; j < TILE_X; ++j) EACH_LANE sums[i][j][k] = starts[k];
  }

#if UNROLLS_ROWS
  UNROLL
#endif
  for (int r = 0; r < ROWS; ++r) {
    const uint from_y = y * STRIDE_Y - BEFORE_Y + r * DILATION_Y;
    const int row = (image * INPUT_Y + (from_y < INPUT_Y ? from_y : 0)) * INPUT_X * CHANNELS;
    SUM terms[COLUMNS][LANES];
    UNROLL for (int c = 0; c < COLUMNS; ++c) {
      const uint from_x = x * STRIDE_X - BEFORE_X + c * DILATION_X;
      const int column = (from_x < INPUT_X ? from_x : 0) * CHANNELS + SOURCE_CHANNEL(channel);
      LOAD_TERMS(row + column, (from_y < INPUT_Y) & (from_x < INPUT_X), terms[c]);
    }
    UNROLL for (int i = 0; i < TILE_Y; ++i) {
      const int tap_y = r - i * STEP_Y;
      if (tap_y < 0 || tap_y >= SIZE_Y) continue;
      UNROLL for (int tap_x = 0; tap_x < SIZE_X; ++tap_x) {
        DECLARE_WEIGHTS(weights, tap_y * SIZE_X + tap_x, channel);
        UNROLL for (int j = 0; j < TILE_X; ++j) {
          EACH_LANE sums[i][j][k] = FOLD(sums[i][j][k], terms[j * STEP_X + tap_x][k], weights[k]);
        }
      }
    }
  }

  UNROLL for (int i = 0; i < TILE_Y; ++i) {
    UNROLL for (int j = 0; j < TILE_X; ++j) {
      const int to_y = y + i * DILATION_Y, to_x = x + j * DILATION_X;
      if (to_y < OUTPUT_Y && to_x < OUTPUT_X) {
        FINISH_PIXEL(sums[i][j], image, to_y * OUTPUT_X + to_x, channel);
      }
    }
  }
}
