// A work-group computes one tile of a product, over one part of its depth. tiling.h has the names.
// A work-item's rows are DOWN apart, and its pieces of columns ACROSS apart, so that neighbours
// read and write neighbouring memory.

#define ITEMS (ACROSS * DOWN * SLICES)
#define TILE_ROWS (DOWN * EACH_ROWS)
#define TILE_PIECES (ACROSS * EACH_PIECES)
#define STEP_PIECES (SLICES * PASSES)
#define STEP (STEP_PIECES * 4)
#define UP(a, b) (((a) + (b) - 1) / (b))

// The zero points of bytes' weights are taken out at the end, times the sum of the row's inputs.
#if QUADS && defined(WEIGHT_ZEROS)
#define SUMS_ROWS 1
#else
#define SUMS_ROWS 0
#endif

typedef struct {
  Piece at[EACH_ROWS][EACH_PIECES];
  int of_row[EACH_ROWS];
} Sums;

typedef struct {
  Piece input[EACH_ROWS], weights[4][EACH_PIECES];
} Pass;

INLINE void accumulate(Sums* sums, const Pass* pass) {
#define ACCUMULATE(k, word)                                                                    \
  EACH(i, EACH_ROWS) EACH(j, EACH_PIECES) {                                                    \
    sums->at[i][j] = MULTIPLY_ADD(pass->input[i].word, pass->weights[k][j], sums->at[i][j]);   \
  }
  ACCUMULATE(0, x) ACCUMULATE(1, y) ACCUMULATE(2, z) ACCUMULATE(3, w)
#if SUMS_ROWS
  EACH(i, EACH_ROWS) {
    const LANES_OF(SUM, 4) words = {pass->input[i]};
    EACH(k, 4) sums->of_row[i] = DOT(SIGN, s)(words.at[k], 0x01010101u, sums->of_row[i]);
  }
#endif
}

// What lies past the product's edges is a copy of its last row or piece, and is stored as that.
// With no branch between the pieces, the loads of all their tails are in flight together.
INLINE void complete_piece(PARAMETERS, Matrix matrix, Piece piece, int part, int row, int column) {
  row = result_row(ARGUMENTS, matrix, min(row, ROWS - 1));
  column = piece_within(ARGUMENTS, column);
  if (TRANSPOSED && row < 0) return;
  ROLLED for (int first = 0; first < 4; first += LANES) {
    if (first > 0 && column + first >= COLUMNS) return;
    const SUM sums[4] = {piece.x, piece.y, piece.z, piece.w};
    complete(ARGUMENTS, sums, part, row, matrix.column + column + first);
    piece = LANES == 1 ? piece.yzwx : piece.zwxy;
  }
}

// A staged step is its rows of input, each with a spare piece against bank conflicts, and then its
// weights. The work-items take turns at the pieces of each.
#define STAGE_PITCH (STEP_PIECES + 1)
#define STAGED_INPUT(row, piece) stage[(row) * STAGE_PITCH + (piece)]
#define STAGED_WEIGHTS(k, piece) stage[TILE_ROWS * STAGE_PITCH + (k) * TILE_PIECES + (piece)]
#define STAGE_SIZE (TILE_ROWS * STAGE_PITCH + STEP * TILE_PIECES)
#define INPUT_TURNS UP(TILE_ROWS * STEP_PIECES, ITEMS)
#define WEIGHT_TURNS UP(STEP * TILE_PIECES, ITEMS)
#define INPUT_ROW(turn) (item / STEP_PIECES + (turn) * (ITEMS / STEP_PIECES))
#define WEIGHT_ROW(turn) (item / TILE_PIECES + (turn) * (ITEMS / TILE_PIECES))
#define HAS_INPUT(turn) \
  (((turn) + 1) * ITEMS <= TILE_ROWS * STEP_PIECES || INPUT_ROW(turn) < TILE_ROWS)
#define HAS_WEIGHTS(turn) (((turn) + 1) * ITEMS <= STEP * TILE_PIECES || WEIGHT_ROW(turn) < STEP)

#define FETCH(k)                                                                              \
  EACH(turn, INPUT_TURNS) if (HAS_INPUT(turn)) {                                              \
    next_input[turn] = load_input(ARGUMENTS, matrix, rows[turn],                              \
                                  (k) + item % STEP_PIECES * 4);                              \
  }                                                                                           \
  EACH(turn, WEIGHT_TURNS) if (HAS_WEIGHTS(turn)) {                                           \
    next_weights[turn] = load_weights(ARGUMENTS, matrix, (k) + WEIGHT_ROW(turn),              \
                                      first_column + item % TILE_PIECES * 4);                 \
  }

KERNEL {
#if LOCAL_PIECES
  __local Piece shared[LOCAL_PIECES];
#endif
  const uint item = get_local_id(0);
  // Four neighbours make a square. NVIDIA reads local memory twice as fast for pairs that agree.
#define PAIR (DOWN > 1 ? 2 : 1)
  const int across = item / PAIR % ACROSS;
  const int down = item / (PAIR * ACROSS) % (DOWN / PAIR) * PAIR + item % PAIR;
  const int slice = SLICES == 1 ? 0 : item / (ACROSS * DOWN);
  int rest = get_group_id(0), first_column, first_row, part;
  TAKE(rest, COLUMN_TILES, first_column), first_column *= TILE_PIECES * 4;
  TAKE(rest, ROW_TILES, first_row), first_row *= TILE_ROWS;
  TAKE(rest, PARTS, part);
  const Matrix matrix = locate_matrix(ARGUMENTS, rest);
  const int begin = part * PART_WORDS, end = min(begin + PART_WORDS, UP(DEPTH, WORD_DEPTH));
#define OWN_COLUMN(j) (first_column + (across + (j) * ACROSS) * 4)

  Sums sums;
  EACH(j, EACH_PIECES) {
    Piece initial = 0;
#ifdef OFFSETS
    if (part == 0 && slice == 0) initial = COLUMN_PIECE(OFFSETS, matrix, OWN_COLUMN(j));
#endif
    EACH(i, EACH_ROWS) sums.at[i][j] = initial, sums.of_row[i] = 0;
  }

#if STAGES
  // The next step is on its way to registers while this one is multiplied. Its loads precede the
  // barrier so that no compiler moves them after the products.
  Place rows[INPUT_TURNS];
  EACH(turn, INPUT_TURNS) rows[turn] = locate_row(ARGUMENTS, matrix, first_row + INPUT_ROW(turn));
  Piece next_input[INPUT_TURNS], next_weights[WEIGHT_TURNS];
  FETCH(begin)
  int current = 0;
  for (int k = begin; k < end; k += STEP) {
    __local Piece* stage = shared + current;
    EACH(turn, INPUT_TURNS) if (HAS_INPUT(turn)) {
      STAGED_INPUT(INPUT_ROW(turn), item % STEP_PIECES) = next_input[turn];
    }
    EACH(turn, WEIGHT_TURNS) if (HAS_WEIGHTS(turn)) {
      STAGED_WEIGHTS(WEIGHT_ROW(turn), item % TILE_PIECES) = next_weights[turn];
    }
    if (k + STEP < end) {
      FETCH(k + STEP)
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(p, PASSES) {
      const int piece = p * SLICES + slice;
      Pass pass;
      EACH(i, EACH_ROWS) pass.input[i] = STAGED_INPUT(down + i * DOWN, piece);
      EACH(w, 4) EACH(j, EACH_PIECES) {
        pass.weights[w][j] = STAGED_WEIGHTS(piece * 4 + w, across + j * ACROSS);
      }
      accumulate(&sums, &pass);
    }
    if (STAGES == 1) barrier(CLK_LOCAL_MEM_FENCE);
    if (STAGES == 2) current = STAGE_SIZE - current;
  }
  if (STAGES == 2 && SLICES > 1) barrier(CLK_LOCAL_MEM_FENCE);
#else
  Place rows[EACH_ROWS];
  EACH(i, EACH_ROWS) rows[i] = locate_row(ARGUMENTS, matrix, first_row + down + i * DOWN);
  // Each turn ends with the loads of the next, or a compiler would move them apart to their uses.
  Pass passes[PASSES] = {0};
  for (int k = begin;; k += STEP) {
    if (k > begin) EACH(p, PASSES) accumulate(&sums, &passes[p]);
    if (k >= end) break;
    EACH(p, PASSES) {
      const int first = k + (p * SLICES + slice) * 4;
      EACH(i, EACH_ROWS) passes[p].input[i] = load_input(ARGUMENTS, matrix, rows[i], first);
      EACH(w, 4) EACH(j, EACH_PIECES) {
        passes[p].weights[w][j] = load_weights(ARGUMENTS, matrix, first + w, OWN_COLUMN(j));
      }
    }
  }
#endif

#if SUMS_ROWS
  EACH(j, EACH_PIECES) {
    const Piece zeros = COLUMN_PIECE(WEIGHT_ZEROS, matrix, OWN_COLUMN(j));
    EACH(i, EACH_ROWS) sums.at[i][j] -= zeros * (SUM)sums.of_row[i];
  }
#endif

#if SLICES == 1
  EACH(i, EACH_ROWS) EACH(j, EACH_PIECES) {
    complete_piece(ARGUMENTS, matrix, sums.at[i][j], part, first_row + down + i * DOWN,
                   OWN_COLUMN(j));
  }
#else
  // The slices' tiles are added in local memory. If a tile has fewer pieces than there are
  // work-items, they first fold it to FOLDED slices.
#define TILE (TILE_ROWS * TILE_PIECES)
  EACH(i, EACH_ROWS) EACH(j, EACH_PIECES) {
    shared[slice * TILE + (down + i * DOWN) * TILE_PIECES + across + j * ACROSS] = sums.at[i][j];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#if FOLDED < SLICES
  if (item < FOLDED * TILE) {
    Piece piece = shared[item];
    EACH(s, SLICES / FOLDED - 1) piece += shared[item + (s + 1) * FOLDED * TILE];
    shared[item] = piece;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  EACH(turn, UP(TILE, ITEMS)) {
    const uint index = item + turn * ITEMS;
    if ((turn + 1) * ITEMS > TILE && index >= TILE) break;
    Piece piece = shared[index];
    EACH(s, FOLDED - 1) piece += shared[index + (s + 1) * TILE];
    complete_piece(ARGUMENTS, matrix, piece, part, first_row + index / TILE_PIECES,
                   first_column + index % TILE_PIECES * 4);
  }
#endif
}
