// The operands of gemm.cl, four words at a time. A word is one number less its zero point, or with
// QUADS four bytes as they are stored. Depths here count words.

typedef VECTOR(SUM, 4) Piece;

// Unrolled loops keep arrays in registers, but take a CPU's driver up to a minute to compile.
#define ROLLED _Pragma("nounroll")
#define EACH(i, count) LOOPS for (int i = 0; i < (count); ++i)

#define WORD_DEPTH (QUADS ? 4 : 1)

#if QUADS
#define MULTIPLY_ADD(a, b, sums)                                                            \
  (Piece)(DOT(SIGN, s)(a, (b).x, (sums).x), DOT(SIGN, s)(a, (b).y, (sums).y),               \
          DOT(SIGN, s)(a, (b).z, (sums).z), DOT(SIGN, s)(a, (b).w, (sums).w))
#elif INTEGERS
#define MULTIPLY_ADD(a, b, sums) ((a) * (b) + (sums))
#else
#define MULTIPLY_ADD(a, b, sums) MAD((Piece)(a), b, sums)
#endif

// Four steps of a row's depth, from `k` on. Those past the end are 0.
INLINE Piece load_input(PARAMETERS, Matrix matrix, Place row, int k) {
#if QUADS
  union {
    Piece all;
    VECTOR(UNIT, INPUT_UNITS) at[16 / INPUT_LANES];
  } piece;
#else
  LANES_OF(SUM, 4) piece;
#endif
  EACH(i, 4 * WORD_DEPTH / INPUT_LANES) {
    const int first = k * WORD_DEPTH + i * INPUT_LANES;
    const Place depth = locate_depth(ARGUMENTS, first);
    // A phase may lack a tap. Its weight of 0 would turn an infinite input into NaN.
    const bool has_weight = TRANSPOSED ? weight_depth(ARGUMENTS, matrix, first) >= 0 : first < DEPTH;
    const bool is_wanted = has_weight & is_inside(ARGUMENTS, row, depth);
    const uint index = row.offset + depth.offset;
#if QUADS
    piece.at[i] = (UNIT)(first < DEPTH ? (INPUT_ZERO & 255) * 0x01010101u : 0);
    if (is_wanted) piece.at[i] = *(__global const VECTOR(UNIT, INPUT_UNITS)*)(INPUT + index);
#else
    INPUT_T values[INPUT_LANES];
    UNROLL for (int j = 0; j < INPUT_LANES; ++j) values[j] = INPUT_ZERO;
    if (is_wanted) LOAD_LANES(INPUT, INPUT_LANES, index, values);
    UNROLL for (int j = 0; j < INPUT_LANES; ++j) {
      piece.at[i * INPUT_LANES + j] = (SUM)values[j] - (SUM)INPUT_ZERO;
    }
#endif
  }
  return piece.all;
}

// Pieces past the last column repeat the last piece.
INLINE int piece_within(PARAMETERS, int column) { return min(column, (COLUMNS - 1) & -4); }

// Four numbers of a table that has one for each column of the result, and three to spare.
#define COLUMN_PIECE(name, matrix, first) \
  JOIN(convert_, VECTOR(SUM, 4))(vload4(0, name + (matrix).column + piece_within(ARGUMENTS, first)))

// Four columns at one step of depth. Steps past the end are 0.
INLINE Piece load_weights(PARAMETERS, Matrix matrix, int k, int column) {
  const int depth = weight_depth(ARGUMENTS, matrix, k * WORD_DEPTH);
  if (depth < 0) return 0;
  const int first = matrix.weight_set * SET_PITCH + (uint)depth / WORD_DEPTH * DEPTH_PITCH;
  column = piece_within(ARGUMENTS, column);
  WEIGHTS_T values[4];
#if WEIGHT_LANES == 4
  LOAD_LANES(WEIGHTS, 4, first + column, values);
#else
  UNROLL for (int j = 0; j < 4; ++j) {
    values[j] = LOAD(WEIGHTS, first + min(column + j, COLUMNS - 1) * COLUMN_PITCH);
  }
#endif
  const Piece piece = (Piece)((SUM)values[0], (SUM)values[1], (SUM)values[2], (SUM)values[3]);
#if defined(WEIGHT_ZEROS) && !QUADS
  return piece - COLUMN_PIECE(WEIGHT_ZEROS, matrix, column);
#else
  return piece;
#endif
}
