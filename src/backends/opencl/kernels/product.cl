// Finds the operands of a product. product.h says what its matrices, rows, columns and depth are.
// There are MATRICES of ROWS by COLUMNS, and a sum has DEPTH terms. Windows have AXES: 0, 2 or 3.

typedef struct {
  int input, weight_set;  // The first element of its input, and which weights it takes.
  int row, column;        // Its corner in the result.
  int3 phase, first_tap, origin;
} Matrix;

// The start of a row's window, or a step of depth from there. Offsets may wrap in the padding.
typedef struct {
  uint offset;
  int3 at;
} Place;

#if AXES == 3
#define EACH_AXIS(name, absent) (int3)(name##_X, name##_Y, name##_Z)
#else
#define EACH_AXIS(name, absent) (int3)(name##_X, name##_Y, absent)
#endif

// Takes the coordinates in a box of the divisors name_X... out of `n`, and leaves the quotient.
#define TAKE(n, name, to) (to = MOD(n, name), n = DIV(n, name))
#if AXES == 3
#define TAKE_AXES(n, name, to) \
  (TAKE(n, name##_X, to.x), TAKE(n, name##_Y, to.y), TAKE(n, name##_Z, to.z))
#else
#define TAKE_AXES(n, name, to) (TAKE(n, name##_X, to.x), TAKE(n, name##_Y, to.y), to.z = 0)
#endif

INLINE uint flatten(int outer, int3 at, int3 size) {
  return (((uint)outer * size.z + at.z) * size.y + at.y) * size.x + at.x;
}

INLINE bool is_within(int3 at, int3 size) {
  return ((uint)at.x < size.x) & ((uint)at.y < size.y) & ((uint)at.z < size.z);
}

INLINE Matrix locate_matrix(PARAMETERS, int index) {
  Matrix matrix = {0, 0, 0, 0, (int3)(0), (int3)(0), (int3)(0)};
#if AXES
  matrix.origin = -EACH_AXIS(BEFORE, 0);
#endif
#ifdef MATRIX_TABLE
  __global const int4* entry = (__global const int4*)MATRIX_TABLE + index * (TRANSPOSED ? 4 : 1);
  matrix.input = entry->x, matrix.weight_set = entry->y;
  matrix.row = entry->z, matrix.column = entry->w;
#if TRANSPOSED
  matrix.phase = entry[1].xyz, matrix.first_tap = entry[2].xyz, matrix.origin = entry[3].xyz;
#endif
#endif
  return matrix;
}

// Rows past the end repeat the last one.
INLINE Place locate_row(PARAMETERS, Matrix matrix, int row) {
  Place place = {min(row, ROWS - 1), (int3)(0)};
#if AXES
  int image = place.offset;
  TAKE_AXES(image, PIXELS, place.at);
  place.at = place.at * EACH_AXIS(STRIDE, 1) + matrix.origin;
  place.offset = flatten(image, place.at, EACH_AXIS(INPUT_SIZE, 1));
#endif
  place.offset = place.offset * INPUT_PITCH + matrix.input;
  return place;
}

INLINE Place locate_depth(PARAMETERS, int k) {
  Place place = {k, (int3)(0)};
#if AXES
  TAKE(k, CHANNELS, place.offset);
  TAKE_AXES(k, TAPS, place.at);
  place.at *= EACH_AXIS(DILATION, 1);
  place.offset += flatten(0, place.at, EACH_AXIS(INPUT_SIZE, 1)) * INPUT_PITCH;
#endif
  return place;
}

// Whether INPUT[row.offset + depth.offset] is wanted, and not padding. The caller checks DEPTH.
INLINE bool is_inside(PARAMETERS, Place row, Place depth) {
#if AXES
  return is_within(row.at + depth.at, EACH_AXIS(INPUT_SIZE, 1));
#else
  return true;
#endif
}

// Where step `k` is in the depth of the weights, or -1 if it has none.
INLINE int weight_depth(PARAMETERS, Matrix matrix, int k) {
  if (k >= DEPTH) return -1;
#if TRANSPOSED
  int channel;
  int3 tap;
  TAKE(k, CHANNELS, channel);
  TAKE_AXES(k, TAPS, tap);
  tap = matrix.first_tap + tap * EACH_AXIS(TAP_STEP, 1);
  const int3 window = EACH_AXIS(WINDOW, 1);
  return is_within(tap, window) ? flatten(0, tap, window) * CHANNELS + channel : -1;
#else
  return k;
#endif
}

// The row of the result, or -1 if it has none.
INLINE int result_row(PARAMETERS, Matrix matrix, int row) {
  if (row >= ROWS) return -1;
#if TRANSPOSED
  int3 at;
  TAKE_AXES(row, PIXELS, at);
  at = at * EACH_AXIS(PHASES, 1) + matrix.phase;
  const int3 size = EACH_AXIS(RESULT_SIZE, 1);
  return is_within(at, size) ? flatten(row, at, size) : -1;
#else
  return matrix.row + row;
#endif
}
