// Element-wise operators and strided copies: a tail with nothing before it. The elements that are
// left after the last whole set of lanes have a work-item each.
KERNEL {
  const int item = get_global_id(0);
  if (item < WHOLE) {
    FINISH(nothing, 0, item * LANES);
  } else if (item < ITEMS) {
    FINISH_ONE(nothing, 0, WHOLE * LANES + (item - WHOLE));
  }
}
