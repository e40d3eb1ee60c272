// Finds each line's best element, and then the first or last position that holds it.
KERNEL {
  FIND_LINES(long);
  FOLD(INPUT_T, best, COMBINE, IDENTITY, x);
  // Positions count downwards if the last of ties wins. NaN is best wherever there is one.
  FOLD(int, found, min, INT_MAX,
       x == best[w] || x != x ? DIRECTION * (ALONG ? at + k : at) : INT_MAX);
  if (spare || sharer != 0) return;
  EACH_LINE(w) found[w] *= DIRECTION;
  FINISH_LINE(found);
}
