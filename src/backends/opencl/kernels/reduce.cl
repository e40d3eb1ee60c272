// One pass of a reduction. All but the last leave the TOTALS of each part, for the next to read.

#define WRAPPING_PLUS(a, b) as_long(as_ulong(a) + as_ulong(b))
#define WRAPPING_TIMES(a, b) as_long(as_ulong(a) * as_ulong(b))

KERNEL {
  FIND_LINES(TOTAL);
  FOLD(TOTAL, totals, COMBINE, IDENTITY, TERM(x));
  if (spare || sharer != 0) return;
#ifdef TOTALS
  EACH_LINE(w) STORE(TOTALS, bundle * WIDTH + w, totals[w]);
#else
  RESULT_T results[WIDTH];
  EACH_LINE(w) results[w] = RESULT(totals[w]);
  FINISH_LINE(results);
#endif
}
