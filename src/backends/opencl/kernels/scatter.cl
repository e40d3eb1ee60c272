// Updates apply in the order of their rows, whatever the order of work-items. TARGETS has the block
// that each row names, and SPANS the first and last row that name each block.
#define FIRST(block) SPANS[2 * (block)]
#define LAST(block) SPANS[2 * (block) + 1]

KERNEL {
  const int item = get_global_id(0);
  if (item >= ITEMS) return;
#if defined(CLEAR)
  FIRST(item) = INT_MAX;
  LAST(item) = -1;
#elif defined(LOCATE)
  int block = 0;
  for (int axis = 0; axis < DEPTH && block >= 0; ++axis) {
    const int size = SIZES[axis], position = POSITION(item * DEPTH + axis, size);
    block = position < 0 ? -1 : block * size + position;
  }
  TARGETS[item] = block;
  if (block < 0) return;
  atomic_min(&FIRST(block), item);
  atomic_max(&LAST(block), item);
#else
  const int block = DIV(item, GROUPS), column = MOD(item, GROUPS) * LANES, last = LAST(block);
  INPUT_T values[LANES];
  LOAD_LANES(INPUT, LANES, item * LANES, values);
#ifdef COMBINE
  for (int row = FIRST(block); row <= last; ++row) {
    if (TARGETS[row] != block) continue;
    INPUT_T updates[LANES];
    LOAD_LANES(UPDATES, LANES, row * GROUPS * LANES + column, updates);
    UNROLL for (int k = 0; k < LANES; ++k) values[k] = COMBINE(values[k], updates[k]);
  }
#else
  if (last >= 0) LOAD_LANES(UPDATES, LANES, last * GROUPS * LANES + column, values);
#endif
  FINISH(values, block, column);
#endif
}
