// Walks the lines of INPUT, which is [outer, LENGTH, inner], and folds each into a total.
//
// A load takes LANES neighbours. They lie ALONG one line if inner is 1, and otherwise in a bundle
// of neighbouring lines. Each bundle is cut into PARTS, usually one, and SHARERS work-items of one
// group take the loads of a part in turn. The order of every sum depends on sizes alone.

#define SHARERS (1 << SHARER_BITS)
#define SLOT_BITS (31 - clz(GROUP_X) - SHARER_BITS)  // Of the bundles in a group.
#define EACH_LINE(w) UNROLL for (int w = 0; w < WIDTH; ++w)

#if ALONG
#define WIDTH 1     // The lines of a bundle.
#define STEP LANES  // The elements of one line in a load.
#define INNER 1
#define FIND_BUNDLE                                                                  \
  const int sharer = item & (SHARERS - 1), bundle = get_global_id(0) >> SHARER_BITS; \
  const int outer_part = bundle, inner = 0
#else
#define WIDTH LANES
#define STEP 1
#define INNER (COLUMNS * LANES)
#define FIND_BUNDLE                                                                \
  const int sharer = item >> SLOT_BITS;                                            \
  const int bundle = ((int)get_group_id(0) - sharer) * (1 << SLOT_BITS) + item;    \
  const int outer_part = DIV(bundle, COLUMNS), inner = MOD(bundle, COLUMNS) * LANES
#endif

#ifdef IN_PARTS
#define FIND_PART \
  const int outer = DIV(outer_part, PARTS), begin = MOD(outer_part, PARTS) * SPAN, span = SPAN
#else
#define FIND_PART const int outer = outer_part, begin = 0, span = LENGTH
#endif

// Begins a kernel. Spare work-items get an empty part, since they must reach every barrier.
#define FIND_LINES(widest_total)                  \
  __local widest_total exchange[WIDTH * GROUP_X]; \
  const int item = get_local_id(0);               \
  FIND_BUNDLE;                                    \
  FIND_PART;                                      \
  const bool spare = bundle >= BUNDLES;           \
  const int end = spare ? begin : min(begin + span, LENGTH)

// Runs `body` on each of this work-item's loads, as `values`, from position `at` on.
#define EACH_LOAD(body)                                                                   \
  for (int first = begin + sharer * STEP; first < end; first += BATCH * SHARERS * STEP) { \
    INPUT_T batch[BATCH][LANES];                                                          \
    UNROLL for (int i = 0; i < BATCH; ++i) {                                              \
      const int at = min(first + i * SHARERS * STEP, end - STEP);                         \
      LOAD_LANES(INPUT, LANES, (outer * LENGTH + at) * INNER + inner, batch[i]);          \
    }                                                                                     \
    UNROLL for (int i = 0; i < BATCH; ++i) {                                              \
      const int at = first + i * SHARERS * STEP;                                          \
      const INPUT_T* values = batch[i];                                                   \
      if (at < end) {                                                                     \
        body;                                                                             \
      }                                                                                   \
    }                                                                                     \
  }

// Within it, runs `body` on each lane `k`, whose element `x` is in the bundle's line `w`.
#define EACH_LANE(body)                    \
  UNROLL for (int k = 0; k < LANES; ++k) { \
    const int w = ALONG ? 0 : k;           \
    const INPUT_T x = values[k];           \
    body;                                  \
  }

// Folds the sharers' totals of each line, and gives them all the result.
#define SHARE(type, combine, totals)                                                    \
  do {                                                                                  \
    __local type* mine = (__local type*)exchange + item;                                \
    const int apart = ALONG ? 0 : SLOT_BITS;                                            \
    EACH_LINE(w) mine[w * GROUP_X] = totals[w];                                         \
    barrier(CLK_LOCAL_MEM_FENCE);                                                       \
    for (int left = SHARERS / 2; left > 0; left /= 2) {                                 \
      if (sharer < left) {                                                              \
        EACH_LINE(w) {                                                                  \
          const type theirs = mine[w * GROUP_X + (left << apart)];                      \
          mine[w * GROUP_X] = totals[w] = combine(totals[w], theirs);                   \
        }                                                                               \
      }                                                                                 \
      barrier(CLK_LOCAL_MEM_FENCE);                                                     \
    }                                                                                   \
    EACH_LINE(w) totals[w] = mine[w * GROUP_X - (sharer << apart)];                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                       \
  } while (0)

// Declares `totals`, which holds for each line the fold of `term`, an expression of the lane.
#define FOLD(type, totals, combine, identity, term) \
  type totals[WIDTH];                               \
  EACH_LINE(w) totals[w] = identity;                \
  EACH_LOAD(EACH_LANE({                             \
    const type next = term;                         \
    totals[w] = combine(totals[w], next);           \
  }))                                               \
  SHARE(type, combine, totals)

#define PLUS(a, b) (a + b)

// A result with an element for each line, or for each element.
#define FINISH_LINE(results) FINISH(results, outer, inner)
#define FINISH_ELEMENTS(results) \
  FINISH(results, ALONG ? outer : outer * LENGTH + at, ALONG ? at : inner)
