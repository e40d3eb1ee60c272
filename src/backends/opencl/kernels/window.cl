// What the two walks over a window share: how taps fold into LANES sums of the type SUM, and how
// those become results. The fold is one of CONVOLVES, AVERAGES and MAXIMIZES.

#define EACH_LANE UNROLL for (int k = 0; k < LANES; ++k)

#if INTEGERS && !MAXIMIZES
#define CENTRED(x) ((x) - INPUT_ZERO)
#else
#define CENTRED(x) (x)
#endif

// A tap on padding reads some other pixel and drops it. With no branch, all loads go out together.
#define LOAD_TERMS(index, inside, to)                                \
  do {                                                               \
    INPUT_T given_[LANES];                                           \
    LOAD_LANES(INPUT, LANES, index, given_);                         \
    EACH_LANE(to)[k] = (inside) ? (SUM)CENTRED(given_[k]) : NEUTRAL; \
  } while (0)

#if MAXIMIZES && INTEGERS
#define COMBINE(a, b) max(a, b)
#elif MAXIMIZES
#define COMBINE(a, b) (((a > b) | isnan(a)) ? a : b)
#else
#define COMBINE(a, b) (a + b)
#endif

#if CONVOLVES

#define SOURCE_CHANNEL(channel) DIV(channel, MULTIPLIER)

// LOAD_NAME(index, to) gives LANES elements of a tensor, if there is one.
#ifndef BIAS
#define LOAD_BIAS(index, to) EACH_LANE to[k] = 0
#endif
#ifndef ZEROS
#define LOAD_ZEROS(index, to) EACH_LANE to[k] = 0
#endif
#ifdef FACTORS
#define SCALED(sum, pixel) ((float)(sum) * factors[k])
#else
#define LOAD_FACTORS(index, to)
#define SCALED(sum, pixel) (sum)
#endif

#define PREPARE(channel)       \
  SUM starts[LANES];           \
  WEIGHTS_T zeros[LANES];      \
  float factors[LANES];        \
  LOAD_BIAS(channel, starts);  \
  LOAD_ZEROS(channel, zeros);  \
  LOAD_FACTORS(channel, factors)

#define DECLARE_WEIGHTS(name, tap, channel)                         \
  WEIGHTS_T name[LANES];                                            \
  LOAD_WEIGHTS((tap) * TAP_PITCH + (channel) * FILTER_PITCH, name); \
  EACH_LANE name[k] -= zeros[k]

#if INTEGERS
#define FOLD(sum, term, weight) (sum + term * weight)
#else
#define FOLD(sum, term, weight) MAD(term, weight, sum)
#endif

#else

#define SOURCE_CHANNEL(channel) (channel)
#define PREPARE(channel) \
  SUM starts[LANES];     \
  EACH_LANE starts[k] = NEUTRAL
#define DECLARE_WEIGHTS(name, tap, channel)
#define FOLD(sum, term, weight) COMBINE(sum, term)
#if AVERAGES
#define SCALED(sum, pixel) ((float)(sum) * FACTORS[pixel])
#else
#define SCALED(sum, pixel) (sum)
#endif

#endif

// `pixel` counts within its image.
#define FINISH_PIXEL(sums, image, pixel, channel)                  \
  do {                                                             \
    RESULT_T results[LANES];                                       \
    EACH_LANE results[k] = RESULT(SCALED((sums)[k], pixel));       \
    FINISH(results, (image) * OUTPUT_PIXELS + (pixel), channel);   \
  } while (0)
