// Any window over three axes. GROUP_Y work-items share the taps of one pixel of LANES channels.
// Along an axis, at most SPAN taps fall inside the input, and the walk starts at the first of them.

#define START(A, output)                                                                  \
  const int origin_##A = (output) * STRIDE_##A - BEFORE_##A;                              \
  const int first_##A = DIV(max(-origin_##A, 0) + DILATION_##A - 1, DILATION_##A)

#define LOCATE(A, index)                                                  \
  const int tap_##A = first_##A + (index);                                \
  const int from_##A = origin_##A + min(tap_##A, SIZE_##A) * DILATION_##A; \
  inside &= (tap_##A < SIZE_##A) & (from_##A < INPUT_##A)

KERNEL {
  // Work-items past the end repeat the last one, since all must reach the barriers.
  const int item = min((int)get_global_id(0), ITEMS - 1), share = get_local_id(1);
  const int place = DIV(item, GROUPS), channel = MOD(item, GROUPS) * LANES;
  const int image = DIV(place, OUTPUT_PIXELS), pixel = MOD(place, OUTPUT_PIXELS);
  const int row = DIV(pixel, OUTPUT_X);
  START(Z, DIV(row, OUTPUT_Y));
  START(Y, MOD(row, OUTPUT_Y));
  START(X, MOD(pixel, OUTPUT_X));

  PREPARE(channel);
  SUM sums[LANES];
  EACH_LANE sums[k] = share == 0 ? starts[k] : NEUTRAL;
  for (int first = share; first < SPAN; first += BATCH * GROUP_Y) {
    UNROLL for (int i = 0; i < BATCH; ++i) {
      const int index = first + i * GROUP_Y, line = DIV(index, SPAN_X);
      int inside = index < SPAN;
      LOCATE(Z, DIV(line, SPAN_Y));
      LOCATE(Y, MOD(line, SPAN_Y));
      LOCATE(X, MOD(index, SPAN_X));
      const uint from = (((uint)image * INPUT_Z + from_Z) * INPUT_Y + from_Y) * INPUT_X + from_X;
      const uint tap = ((uint)tap_Z * SIZE_Y + tap_Y) * SIZE_X + tap_X;
      SUM terms[LANES];
      LOAD_TERMS((inside ? from : 0) * CHANNELS + SOURCE_CHANNEL(channel), inside, terms);
      DECLARE_WEIGHTS(weights, inside ? tap : 0, channel);
      EACH_LANE sums[k] = FOLD(sums[k], terms[k], weights[k]);
    }
  }

#if GROUP_Y > 1
  // Each round leaves an eighth of the shares.
  __local SUM partial[LANES][GROUP_Y][GROUP_X];
  const int slot = get_local_id(0);
  UNROLL for (int count = GROUP_Y; count > 1; count = (count + 7) / 8) {
    const int left = (count + 7) / 8;
    if (share >= left && share < count) EACH_LANE partial[k][share][slot] = sums[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (share < left) {
      UNROLL for (int other = left; other < count; other += left) {
        EACH_LANE sums[k] = COMBINE(sums[k], partial[k][share + other][slot]);
      }
    }
  }
#endif
  if (share == 0 && get_global_id(0) < ITEMS) FINISH_PIXEL(sums, image, pixel, channel);
}
