// Attention with an online softmax: no score leaves the work-group.
//
// A group takes GROUP_Y * ROWS queries of one head through the keys, a tile at a time. Heads of
// any size pass through local memory in chunks of 32 numbers. Work-item (x, y) has ROWS queries
// from y on, GROUP_Y apart. It scores them against every eighth key from x on, and sums four
// columns in each of CHUNKS chunks of the values. Wider values take several groups.

#define CHUNK 32
#define TILE 64
#define QUERIES (GROUP_Y * ROWS)
#define PITCH 9          // Of a row of a chunk, in float4s. Odd, so rows fall in different banks.
#define WEIGHT_PITCH 17  // Likewise, of a query's weights.
#define FOR(i, count) UNROLL for (int i = 0; i < (count); ++i)

// This work-item's share of a chunk of `rows` positions of a head, with zeros past the edges.
#define FETCH(to, rows, name, head, step, first, count, column, size)                        \
  FOR(i, rows / GROUP_Y) {                                                                   \
    const int position = first + y + i * GROUP_Y;                                            \
    const int row = head + min(position, count - 1) * step;                                  \
    float four[4];                                                                           \
    FOR(j, 4 / LANES) {                                                                      \
      const int at = column + 4 * x + j * LANES;                                             \
      LOAD_LANES(name##_ROWS, LANES, row * size + min(at, size - LANES), four + j * LANES);  \
      FOR(k, LANES) four[j * LANES + k] = position < count && at < size ? four[j * LANES + k] : 0; \
    }                                                                                        \
    to[i] = (float4)(four[0], four[1], four[2], four[3]);                                    \
  }
#define FETCH_VALUES(chunk) \
  FETCH(next_values, TILE, VALUE, key_head, KEY_STEP, tile, KEY_COUNT, first_column + (chunk)*CHUNK, WIDTH)

KERNEL {
  // The weights replace the queries and keys that they came from.
  __local float4 staged[(QUERIES + TILE) * PITCH], values[TILE * GROUP_X];
  __local float4 *const queries = staged, *const keys = staged + QUERIES * PITCH;
  __local float4* const weights = staged;
  __local float exchange[QUERIES][GROUP_X];

  const int x = get_local_id(0), y = get_local_id(1), group = get_group_id(0);
  const int block = DIV(group, SLICES), heads = DIV(block, BLOCKS);
  const int batch = DIV(heads, HEADS), head = MOD(heads, HEADS);
  const int first_query = MOD(block, BLOCKS) * QUERIES;
  const int first_column = MOD(group, SLICES) * CHUNKS * CHUNK;
  const int query_head = batch * HEADS * QUERY_COUNT + head * QUERY_HEAD_STEP;
  const int key_head = batch * HEADS * KEY_COUNT + head * KEY_HEAD_STEP;

  float largest[ROWS], sums[ROWS];
  float4 results[ROWS][CHUNKS];
  FOR(r, ROWS) {
    largest[r] = -INFINITY;
    sums[r] = 0.0f;
    FOR(c, CHUNKS) results[r][c] = 0.0f;
  }

  for (int tile = 0; tile < KEY_COUNT; tile += TILE) {
    float4 next_values[TILE / GROUP_Y];
    FETCH_VALUES(0)

    float scores[ROWS][8] = {{0.0f}};
    for (int column = 0; column < DEPTH; column += CHUNK) {
      float4 next_queries[ROWS], next_keys[TILE / GROUP_Y];
      FETCH(next_queries, QUERIES, QUERY, query_head, QUERY_STEP, first_query, QUERY_COUNT, column, DEPTH)
      FETCH(next_keys, TILE, KEY, key_head, KEY_STEP, tile, KEY_COUNT, column, DEPTH)
      barrier(CLK_LOCAL_MEM_FENCE);
      FOR(r, ROWS) queries[(y + r * GROUP_Y) * PITCH + x] = next_queries[r];
      FOR(i, TILE / GROUP_Y) keys[(y + i * GROUP_Y) * PITCH + x] = next_keys[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      _Pragma("unroll 2") for (int d = 0; d < CHUNK / 4; ++d) {
        FOR(j, 8) {
          const float4 k = keys[(x + 8 * j) * PITCH + d];
          FOR(r, ROWS) {
            const float4 q = queries[(y + r * GROUP_Y) * PITCH + d];
            scores[r][j] = MAD(q.w, k.w, MAD(q.z, k.z, MAD(q.y, k.y, MAD(q.x, k.x, scores[r][j]))));
          }
        }
      }
    }

    FOR(r, ROWS) {
      float top = largest[r];
      FOR(j, 8) {
        const int key = tile + x + 8 * j;
        float score = scores[r][j] * SCALE;
#ifdef BIAS
        const int query = min(first_query + y + r * GROUP_Y, QUERY_COUNT - 1);
        score += LOAD(BIAS, batch * BIAS_STEP0 + head * BIAS_STEP1 + query * BIAS_STEP2 +
                                min(key, KEY_COUNT - 1) * BIAS_STEP3);
#endif
        scores[r][j] = key < KEY_COUNT ? score : -INFINITY;
        top = fmax(top, scores[r][j]);
      }
      exchange[y + r * GROUP_Y][x] = top;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR(r, ROWS) {
      float top = -INFINITY;
      FOR(i, GROUP_X) top = fmax(top, exchange[y + r * GROUP_Y][i]);
      const float origin = top == -INFINITY ? 0.0f : top;  // A later key may yet be visible.
      const float shrink = exp(largest[r] - origin);
      largest[r] = top;
      sums[r] *= shrink;
      FOR(c, CHUNKS) results[r][c] *= shrink;
      FOR(h, 2) {
        const float* s = scores[r] + 4 * h;
        const float4 w = exp((float4)(s[0], s[1], s[2], s[3]) - origin);
        sums[r] += (w.x + w.y) + (w.z + w.w);
        weights[(y + r * GROUP_Y) * WEIGHT_PITCH + 8 * h + x] = w;
      }
    }

    FOR(c, CHUNKS) {
      if (c > 0) barrier(CLK_LOCAL_MEM_FENCE);
      // In the order of the weights: the four keys of one float4 lie together.
      FOR(i, TILE / GROUP_Y) {
        const int key = y + i * GROUP_Y;
        values[((key & 32) + key % 8 * 4 + key / 8 % 4) * GROUP_X + x] = next_values[i];
      }
      if (c + 1 < CHUNKS) FETCH_VALUES(c + 1)
      barrier(CLK_LOCAL_MEM_FENCE);
      _Pragma("unroll 4") for (int i = 0; i < TILE / 4; ++i) {
        __local const float4* v = values + 4 * i * GROUP_X + x;
        FOR(r, ROWS) {
          const float4 w = weights[(y + r * GROUP_Y) * WEIGHT_PITCH + i];
          results[r][c] = MAD(w.xxxx, v[0], results[r][c]);
          results[r][c] = MAD(w.yyyy, v[GROUP_X], results[r][c]);
          results[r][c] = MAD(w.zzzz, v[2 * GROUP_X], results[r][c]);
          results[r][c] = MAD(w.wwww, v[3 * GROUP_X], results[r][c]);
        }
      }
    }
  }

  FOR(r, ROWS) exchange[y + r * GROUP_Y][x] = sums[r];
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(r, ROWS) {
    const int query = first_query + y + r * GROUP_Y;
    float sum = 0.0f;
    FOR(i, GROUP_X) sum += exchange[y + r * GROUP_Y][i];
    const float factor = 1.0f / sum;
    FOR(c, CHUNKS) {
      const float4 result = ZERO_IF_NAN && !(sum > 0.0f) ? (float4)0.0f : results[r][c] * factor;
      const float four[4] = {result.x, result.y, result.z, result.w};
      FOR(j, 4 / LANES) {
        const int at = first_column + c * CHUNK + 4 * x + j * LANES;
        if (query < QUERY_COUNT && at < WIDTH) {
          FINISH(four + j * LANES, query_head + query * QUERY_STEP, at);
        }
      }
    }
  }
}
