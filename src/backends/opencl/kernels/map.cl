// Element-wise operators and strided copies: a tail with nothing before it.
KERNEL {
  const int item = get_global_id(0);
  if (item < ITEMS) FINISH(nothing, 0, item * LANES);
}
