// Attention with an online softmax: no score leaves the work-group.
//
// A group takes QUERIES queries of one head through the keys, a TILE at a time. Heads of any size
// pass through local memory a CHUNK at a time. Work-item (x, y) has ROWS queries from y on, DOWN
// apart. It scores them against every eighth key from x on, and sums four columns in each of CHUNKS
// chunks of the values. Wider values take several groups.

#define ACROSS 8
#define DOWN (GROUP_X / ACROSS)
#define CHUNK (4 * ACROSS)
#define TILE (8 * ACROSS)
#define QUERIES (DOWN * ROWS)
#define PITCH (CHUNK / 4 + 1)  // In float4s. Odd, so that neighbouring rows fall in other banks.
#define WEIGHT_PITCH (TILE / 4 + 1)
#define FOR(i, count) UNROLL for (int i = 0; i < (count); ++i)

// NVIDIA's quick exponential is good to a few parts in 2^22 for the weights that matter. Its
// compiler is also quick enough to unroll the inner loops.
#if HAS_PTX
#define EXP native_exp
#define INNER_LOOP UNROLL
#else
#define EXP exp
#define INNER_LOOP _Pragma("unroll 1")
#endif

// Four numbers of the head's row at `position`, from `column` on, with zeros past the edges.
// Nothing branches, so many loads can be in flight.
#define FETCH(to, name, kind, position, column, size)                                 \
  do {                                                                                \
    const int row = kind##_HEAD + min(position, kind##_COUNT - 1) * kind##_STEP;      \
    float four[4];                                                                    \
    FOR(j, 4 / LANES) {                                                               \
      const int at = column + j * LANES;                                              \
      float* lanes = four + j * LANES;                                                \
      LOAD_LANES(name##_ROWS, LANES, row * size + min(at, size - LANES), lanes);      \
      FOR(k, LANES) lanes[k] = position < kind##_COUNT && at < size ? lanes[k] : 0;   \
    }                                                                                 \
    to = (float4)(four[0], four[1], four[2], four[3]);                                \
  } while (0)
#define QUERY_HEAD (batch * HEADS * QUERY_COUNT + head * QUERY_HEAD_STEP)
#define KEY_HEAD (batch * HEADS * KEY_COUNT + head * KEY_HEAD_STEP)

KERNEL {
  // The weights replace the queries and keys that they came from.
  __local float4 staged[(QUERIES + TILE) * PITCH];
  __local float4 *const queries = staged, *const keys = staged + QUERIES * PITCH;
  __local float4* const weights = staged;
  __local float4 values[TILE][CHUNKS][ACROSS];
  __local float exchange[QUERIES][ACROSS];

  // Neighbouring work-items read one key, so that local memory can serve both at once.
  const int item = get_local_id(0), x = item / 2 % ACROSS, y = item / (2 * ACROSS) * 2 + item % 2;
  const int block = get_group_id(0), heads = DIV(block, BLOCKS);
  const int batch = DIV(heads, HEADS), head = MOD(heads, HEADS);
  const int first_query = MOD(block, BLOCKS) * QUERIES + y;
  const int first_column = get_group_id(1) * CHUNKS * CHUNK + 4 * x;

  float largest[ROWS], sums[ROWS];
  float4 results[ROWS][CHUNKS];
  FOR(r, ROWS) {
    largest[r] = -INFINITY;
    sums[r] = 0.0f;
    FOR(c, CHUNKS) results[r][c] = 0.0f;
  }

  for (int tile = 0; tile < KEY_COUNT; tile += TILE) {
    float4 next_values[TILE / DOWN][CHUNKS];
    FOR(i, TILE / DOWN) FOR(c, CHUNKS) {
      FETCH(next_values[i][c], VALUE, KEY, tile + y + i * DOWN, first_column + c * CHUNK, WIDTH);
    }

    float scores[ROWS][8] = {{0.0f}};
    for (int chunk = 0; chunk < DEPTH; chunk += CHUNK) {
      const int column = chunk + 4 * x;
      float4 next_queries[ROWS], next_keys[TILE / DOWN];
      FOR(r, ROWS) FETCH(next_queries[r], QUERY, QUERY, first_query + r * DOWN, column, DEPTH);
      FOR(i, TILE / DOWN) FETCH(next_keys[i], KEY, KEY, tile + y + i * DOWN, column, DEPTH);
      barrier(CLK_LOCAL_MEM_FENCE);
      FOR(r, ROWS) queries[(y + r * DOWN) * PITCH + x] = next_queries[r];
      FOR(i, TILE / DOWN) keys[(y + i * DOWN) * PITCH + x] = next_keys[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      INNER_LOOP for (int d = 0; d < CHUNK / 4; ++d) {
        FOR(j, 8) FOR(r, ROWS) {
          const float4 q = queries[(y + r * DOWN) * PITCH + d];
          const float4 k = keys[(x + j * ACROSS) * PITCH + d];
          scores[r][j] = MAD(q.w, k.w, MAD(q.z, k.z, MAD(q.y, k.y, MAD(q.x, k.x, scores[r][j]))));
        }
      }
    }

    FOR(r, ROWS) {
      float top = largest[r];
      FOR(j, 8) {
        const int key = tile + x + j * ACROSS;
        float score = scores[r][j] * SCALE;
#ifdef BIAS
        const float bias = LOAD(BIAS, batch * BIAS_STEP0 + head * BIAS_STEP1 +
                                          min(first_query + r * DOWN, QUERY_COUNT - 1) * BIAS_STEP2 +
                                          min(key, KEY_COUNT - 1) * BIAS_STEP3);
        score = BIAS_HIDES && bias != 0.0f ? bias : score + bias;
#endif
        scores[r][j] = key < KEY_COUNT ? score : -INFINITY;
        top = fmax(top, scores[r][j]);
      }
      exchange[y + r * DOWN][x] = top;
    }
    FOR(i, TILE / DOWN) FOR(c, CHUNKS) values[y + i * DOWN][c][x] = next_values[i][c];
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR(r, ROWS) {
      float top = -INFINITY;
      FOR(i, ACROSS) top = fmax(top, exchange[y + r * DOWN][i]);
      const float origin = top == -INFINITY ? 0.0f : top;  // A later key may yet be visible.
      const float shrink = EXP(largest[r] - origin);
      largest[r] = top;
      sums[r] *= shrink;
      FOR(c, CHUNKS) results[r][c] *= shrink;
      FOR(h, 2) {
        const float* s = scores[r] + 4 * h;
        const float4 w = EXP((float4)(s[0], s[1], s[2], s[3]) - origin);
        sums[r] += (w.x + w.y) + (w.z + w.w);
        weights[(y + r * DOWN) * WEIGHT_PITCH + h * ACROSS + x] = w;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    INNER_LOOP for (int i = 0; i < TILE / 4; ++i) {
      const int key = i / ACROSS * 4 * ACROSS + i % ACROSS;  // The first of four, ACROSS apart.
      FOR(c, CHUNKS) FOR(r, ROWS) {
        const float4 w = weights[(y + r * DOWN) * WEIGHT_PITCH + i];
        results[r][c] = MAD(w.xxxx, values[key][c][x], results[r][c]);
        results[r][c] = MAD(w.yyyy, values[key + ACROSS][c][x], results[r][c]);
        results[r][c] = MAD(w.zzzz, values[key + 2 * ACROSS][c][x], results[r][c]);
        results[r][c] = MAD(w.wwww, values[key + 3 * ACROSS][c][x], results[r][c]);
      }
    }
  }

  FOR(r, ROWS) exchange[y + r * DOWN][x] = sums[r];
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(r, ROWS) {
    const int query = first_query + r * DOWN;
    float sum = 0.0f;
    FOR(i, ACROSS) sum += exchange[y + r * DOWN][i];
    const float factor = 1.0f / sum;
    FOR(c, CHUNKS) {
      const float4 result = ZERO_IF_NAN && !(sum > 0.0f) ? (float4)0.0f : results[r][c] * factor;
      const float four[4] = {result.x, result.y, result.z, result.w};
      FOR(j, 4 / LANES) {
        const int at = first_column + c * CHUNK + j * LANES;
        if (query < QUERY_COUNT && at < WIDTH) {
          FINISH(four + j * LANES, QUERY_HEAD + query * QUERY_STEP, at);
        }
      }
    }
  }
}
