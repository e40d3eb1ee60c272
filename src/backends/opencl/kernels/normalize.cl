// Layer, RMS and instance normalisation. The variance is taken about the mean, so nothing cancels.
// Lines that are cut into parts take two launches: one leaves each part's MOMENTS, and the other
// merges the moments of the PARTS_MEASURED.

#define SQUARE(x) ((x) * (x))

// Runs the statement on the `count`, `mean` and `square` of each part that this work-item merges.
#define EACH_PART(statement)                                                            \
  for (int part = spare ? PARTS : sharer; part < PARTS; part += SHARERS) {              \
    const float count = min(SPAN, LENGTH - part * SPAN);                                \
    EACH_LINE(w) {                                                                      \
      const int index = 2 * ((outer * PARTS + part) * INNER + inner + w);               \
      const float mean = LOAD(PARTS_MEASURED, index);                                   \
      const float square = LOAD(PARTS_MEASURED, index + 1);                             \
      statement;                                                                        \
    }                                                                                   \
  }

KERNEL {
  FIND_LINES(float);
#ifdef PARTS_MEASURED
  float means[WIDTH] = {0.0f}, squares[WIDTH] = {0.0f};
  EACH_PART(means[w] += mean * count)
  SHARE(float, PLUS, means);
  EACH_LINE(w) means[w] /= LENGTH;
  EACH_PART(squares[w] += square + count * SQUARE(mean - means[w]))
  SHARE(float, PLUS, squares);
#else
#if CENTRED
  FOLD(float, means, PLUS, 0.0f, x);
  EACH_LINE(w) means[w] /= end - begin;
#else
  const float means[WIDTH] = {0.0f};
#endif
  FOLD(float, squares, PLUS, 0.0f, SQUARE(x - means[w]));
#endif

#ifdef MOMENTS
  if (spare || sharer != 0) return;
  EACH_LINE(w) {
    STORE(MOMENTS, 2 * (bundle * WIDTH + w), means[w]);
    STORE(MOMENTS, 2 * (bundle * WIDTH + w) + 1, squares[w]);
  }
#else
  float factors[WIDTH];
  EACH_LINE(w) factors[w] = rsqrt(squares[w] / LENGTH + EPSILON);
#ifdef SCALE
#define LOAD_SCALES LOAD_LANES(SCALE, LANES, ALONG ? at : inner, scales)
#else
#define LOAD_SCALES EACH_LANE(scales[k] = 1.0f)
#endif
#ifdef SHIFT
#define LOAD_SHIFTS LOAD_LANES(SHIFT, LANES, ALONG ? at : inner, shifts)
#else
#define LOAD_SHIFTS EACH_LANE(shifts[k] = 0.0f)
#endif
  EACH_LOAD({
    float scales[LANES];
    float shifts[LANES];
    float results[LANES];
    LOAD_SCALES;
    LOAD_SHIFTS;
    EACH_LANE(results[k] = MAD((x - means[w]) * factors[w], scales[k], shifts[k]));
    FINISH_ELEMENTS(results);
  })
#endif
}
