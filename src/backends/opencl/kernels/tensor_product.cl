// A product on tensor cores. The weights are A of mma.cl, and the input's rows are B.
//
// A step is 64 bytes of depth, and a fragment 16 bytes for each lane of a warp. Terms may be added
// in any order, so lane 4g + t simply takes quarter t of row g's step, and the weights are packed
// to match. They are also ordered so that a lane's columns are neighbours.
//
// A warp has ROW_TILES of 8 rows and COLUMN_TILES of 16 columns, one of BLOCKS, and DEPTH_WARPS
// take turns at the steps. Fragments go straight to registers, AHEAD of their use. Warps share them
// through the cache, which on an H100 is quicker than asynchronous copies to local memory.

#define WARPS (ROW_WARPS * DEPTH_WARPS)
#define QUARTER (16 / (int)sizeof(INPUT_STORED))
#define PIECE ((int)(sizeof(PIECE_TYPE) / sizeof(INPUT_STORED)))
#define WEIGHT_FRAGMENTS (2 * COLUMN_TILES)
#define LANE_COLUMNS (2 * COLUMN_TILES)
#define LANE_ROWS (2 * ROW_TILES)

// Weights with zero points need the sum of each row, which one more tile, of ones, gives.
#ifdef WEIGHT_ZEROS
#define A_TILES (COLUMN_TILES + 1)
#else
#define A_TILES COLUMN_TILES
#endif
#define B_TILES ROW_TILES
#define ONES ((uint4)0x01010101)

// What a window finds outside the input. Past the depth there are zeros.
#ifdef OFFSETS
#define PADDING ((INPUT_ZERO & 255) * 0x01010101u)
#else
#define PADDING 0u
#endif

// A quarter of each row from `k` on, in pieces that lie together.
INLINE void gather(PARAMETERS, const Place* rows, int k, uint4* to) {
  union {
    uint4 all;
    PIECE_TYPE at[QUARTER / PIECE];
  } quarters[ROW_TILES];
  UNROLL for (int i = 0; i < QUARTER / PIECE; ++i, k += PIECE) {
    const Place depth = locate_depth(ARGUMENTS, k);
    UNROLL for (int r = 0; r < ROW_TILES; ++r) {
      const bool is_there = (k < DEPTH) & is_inside(ARGUMENTS, rows[r], depth);
      __global const INPUT_STORED* from = INPUT + (rows[r].offset + depth.offset);
      quarters[r].at[i] = is_there ? *(__global const PIECE_TYPE*)from
                                   : (PIECE_TYPE)(k < DEPTH ? PADDING : 0u);
    }
  }
  UNROLL for (int r = 0; r < ROW_TILES; ++r) to[r] = quarters[r].all;
}

INLINE void load_step(PARAMETERS, const Place* rows, __global const uint4* packed, int step,
                      int lane, uint4* weights, uint4* inputs) {
  __global const uint4* from = packed + step * WEIGHT_FRAGMENTS * 32;
  UNROLL for (int i = 0; i < 2 * A_TILES; ++i) {
    weights[i] = i >= WEIGHT_FRAGMENTS ? ONES : step < STEPS ? from[i * 32] : (uint4)0;
  }
  gather(ARGUMENTS, rows, (step * 4 + lane % 4) * QUARTER, inputs);
}

// Rows past the end are copies of the last, and are stored over it: with no branch between one row
// and the next, the loads of all their tails can be in flight together.
INLINE void complete_row(PARAMETERS, Matrix matrix, const SUM* sums, int row, int column) {
  row = result_row(ARGUMENTS, matrix, min(row, ROWS - 1));
  UNROLL for (int k = 0; k < LANE_COLUMNS; k += LANES) {
    if (k == 0 || column + k < COLUMNS) {
      complete(ARGUMENTS, sums + k, 0, row, matrix.column + column + k);
    }
  }
}

KERNEL {
  MMA_SETUP;
  const uint item = get_local_id(0), warp = item / 32;
  const int lane = item % 32, depth_warp = warp % DEPTH_WARPS, row_warp = warp / DEPTH_WARPS;
  int group = get_group_id(0), block, row_group;
  TAKE(group, BLOCKS, block);
  TAKE(group, ROW_GROUPS, row_group);
  const Matrix matrix = locate_matrix(ARGUMENTS, group);
  const int first_row = (row_group * ROW_WARPS + row_warp) * ROW_TILES * 8;
  const int column = (block * 8 + lane / 4) * LANE_COLUMNS;
  __global const uint4* packed = (__global const uint4*)WEIGHTS + lane;
  packed += (matrix.weight_set * BLOCKS + block) * STEPS * WEIGHT_FRAGMENTS * 32;

  Place rows[ROW_TILES];
  UNROLL for (int r = 0; r < ROW_TILES; ++r) {
    rows[r] = locate_row(ARGUMENTS, matrix, first_row + r * 8 + lane / 4);
  }

  SUM sums[ROW_TILES][A_TILES][4] = {0};

  // A lane's sum for its row i and its column k, and where that row is.
#define OWN_SUM(i, k) sums[(i) / 2][(k) / 2][(k) % 2 * 2 + (i) % 2]
#define OWN_ROW(i) (first_row + (i) / 2 * 8 + lane % 4 * 2 + (i) % 2)
#define OWN_CHANNEL(k) (matrix.column + min(column + (k), COLUMNS - 1))

#ifdef OFFSETS
  UNROLL for (int k = 0; k < LANE_COLUMNS; ++k) {
    const SUM offset = depth_warp == 0 ? OFFSETS[OWN_CHANNEL(k)] : 0;
    UNROLL for (int i = 0; i < LANE_ROWS; ++i) OWN_SUM(i, k) = offset;
  }
#endif

  // The compiler delays each load until it is needed, unless that is in the loop's next pass. It
  // would rotate the loop to make it so, if it saw that the two conditions are the same.
  uint4 weights[AHEAD][2 * A_TILES], inputs[AHEAD][ROW_TILES];
  int first = 0;
#define LOAD_TURN(turn)                                                              \
  load_step(ARGUMENTS, rows, packed, first + (turn) * DEPTH_WARPS + depth_warp, lane, \
            weights[turn], inputs[turn])
  UNROLL for (int turn = 0; turn < AHEAD; ++turn) LOAD_TURN(turn);
  do {
    first += AHEAD * DEPTH_WARPS;
    UNROLL for (int turn = 0; turn < AHEAD; ++turn) {
      MULTIPLY(sums, weights[turn], inputs[turn]);
      if (first * 4 * QUARTER < DEPTH) LOAD_TURN(turn);
    }
  } while (first < STEPS);

#ifdef WEIGHT_ZEROS
  UNROLL for (int k = 0; k < LANE_COLUMNS; ++k) {
    const SUM zero = WEIGHT_ZEROS[OWN_CHANNEL(k)];
    UNROLL for (int i = 0; i < LANE_ROWS; ++i) OWN_SUM(i, k) -= zero * OWN_SUM(i, LANE_COLUMNS);
  }
#endif

  SUM totals[LANE_COLUMNS];
#if DEPTH_WARPS == 1
  if (column >= COLUMNS) return;
  UNROLL for (int i = 0; i < LANE_ROWS; ++i) {
    UNROLL for (int k = 0; k < LANE_COLUMNS; ++k) totals[k] = OWN_SUM(i, k);
    complete_row(ARGUMENTS, matrix, totals, OWN_ROW(i), column);
  }
#else
  // The warps that shared the depth now share the rows, and add their parts in a fixed order.
  __local SUM parts[WARPS][LANE_ROWS][LANE_COLUMNS][32];
  UNROLL for (int i = 0; i < LANE_ROWS; ++i) {
    UNROLL for (int k = 0; k < LANE_COLUMNS; ++k) parts[warp][i][k][lane] = OWN_SUM(i, k);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (column >= COLUMNS) return;
  UNROLL for (int first = 0; first < LANE_ROWS; first += DEPTH_WARPS) {
    const int i = first + depth_warp;
    if (LANE_ROWS % DEPTH_WARPS != 0 && i >= LANE_ROWS) return;
    UNROLL for (int k = 0; k < LANE_COLUMNS; ++k) {
      totals[k] = 0;
      UNROLL for (int w = 0; w < DEPTH_WARPS; ++w) {
        totals[k] += parts[warp - depth_warp + w][i][k][lane];
      }
    }
    complete_row(ARGUMENTS, matrix, totals, OWN_ROW(i), column);
  }
#endif
}
