// Each work-item finds the source of its elements, axis by axis.

// Which of `size` elements fills `position`, a place outside them.
int source_of(int position, int size, int is_edge, int wraps, int repeats_edge) {
  if (is_edge || size == 1) return clamp(position, 0, size - 1);
  const int period = wraps ? size : 2 * (size - 1 + repeats_edge);
  const int phase = position % period + (position % period < 0 ? period : 0);
  return phase < size ? phase : period - repeats_edge - phase;
}

#if IS_CONSTANT
#define OUTSIDE(size) (is_filled = true, 0)
#else
#define OUTSIDE(size) source_of(position, size, IS_EDGE, WRAPS, REPEATS_EDGE)
#endif

#define STEP(n)                                                             \
  position = MOD(rest, PADDED##n) - BEFORE##n;                              \
  at += stride * ((uint)position < SIZE##n ? position : OUTSIDE(SIZE##n)); \
  rest = DIV(rest, PADDED##n);                                              \
  stride *= SIZE##n;

KERNEL {
  const int item = get_global_id(0);
  if (item >= ITEMS) return;
  int rest = item * LANES, at = 0, stride = 1, position;
  bool is_filled = false;
  EACH_AXIS(STEP)
  INPUT_T values[LANES];
#if IS_CONSTANT
  UNROLL for (int k = 0; k < LANES; ++k) values[k] = LOAD(FILL, 0);
#endif
  if (!is_filled) LOAD_LANES(INPUT, LANES, at, values);
  FINISH(values, 0, item * LANES);
}
