// One pass. A signal holds RADIX * REST transforms of length DONE, with the sequences varying
// fastest, and each work-item makes one number of the REST transforms that are RADIX times as long.
KERNEL {
  const int item = get_global_id(0);
  if (item >= ITEMS) return;
  const int place = MOD(item, LENGTH), frequency = DIV(place, REST), sequence = MOD(place, REST);
  int at = item - place + MOD(frequency, DONE) * RADIX * REST + sequence;
  float2 sum = 0;
  for (int j = 0, root = 0; j < RADIX; ++j, at += REST) {
    const float2 x = (float2)(LOAD(INPUT, 2 * at), LOAD(INPUT, 2 * at + 1));
    sum += x * ROOTS[2 * root] + (float2)(-x.y, x.x) * ROOTS[2 * root + 1];
    root += frequency * REST;
    if (root >= LENGTH) root -= LENGTH;
  }
  STORE(OUTPUT, 2 * item, sum.x / DIVISOR);
  STORE(OUTPUT, 2 * item + 1, sum.y / DIVISOR);
}
