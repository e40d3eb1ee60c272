// NaN is above every number.
#define IS_ABOVE(a, b) (a > b || (a != a && b == b))
#define BEATS(a, b) (LARGEST ? IS_ABOVE(a, b) : IS_ABOVE(b, a))

// Each work-item counts the elements that come before its own, and gives up at COUNT. It looks
// outwards, so in any order of the data few go far: a line costs LENGTH * COUNT * log(LENGTH).
KERNEL {
  const int item = get_global_id(0);
  if (item >= ITEMS) return;
  const int row = DIV(item, INNER), position = MOD(row, LENGTH);
  const INPUT_T own = LOAD(INPUT, item);
  int rank = 0;
  for (int d = 1; rank < COUNT && (d <= position || position + d < LENGTH); ++d) {
    if (d <= position) {
      const INPUT_T earlier = LOAD(INPUT, item - d * INNER);
      rank += !BEATS(own, earlier);
    }
    if (position + d < LENGTH) {
      const INPUT_T later = LOAD(INPUT, item + d * INNER);
      rank += BEATS(later, own);
    }
  }
  if (rank >= COUNT) return;
  const int to = (DIV(row, LENGTH) * COUNT + rank) * INNER + MOD(item, INNER);
  BEST[to] = INPUT[item];
  POSITIONS[to] = position;
}
