// NVIDIA's tensor cores, or without PTX a slow model of them for tests.
//
// A warp is 32 neighbouring work-items, its lanes, and a word holds two halves or four bytes. The
// instruction adds A * B' to 16 by 8 sums, where A has 16 rows of eight words and B has 8. Lane
// 4g + t holds
//   of A:     [g][t], [g + 8][t], [g][t + 4], [g + 8][t + 4]
//   of B:     [g][t], [g][t + 4]
//   of sums:  [g][2t], [g][2t + 1], [g + 8][2t], [g + 8][2t + 1]
// MULTIPLY(sums, a, b) does so twice for each sums[j][i], with a[2i] and the low half of b[j], then
// a[2i + 1] and the high half. These are uint4s, i is below A_TILES and j below B_TILES.
//
// MMA_SIGNS(f) is f(s, u) if A has signed bytes and B unsigned ones, and so on; without it they
// have halves. The kernel begins with MMA_SETUP, and its whole work-group reaches each MULTIPLY.

#ifdef MMA_SIGNS
typedef uint MmaSum;
#define MMA_BYTE_TYPES(a, b) "m16n8k32.row.col.s32." #a "8." #b "8.s32"
#define MMA_TYPES MMA_SIGNS(MMA_BYTE_TYPES)
#define MMA_SUM "+r"
#define word_product MMA_SIGNS(DOT)
#else
typedef float MmaSum;
#define MMA_TYPES "m16n8k16.row.col.f32.f16.f16.f32"
#define MMA_SUM "+f"
float word_product(uint a, uint b, float sum) {
  return sum + from_f16(a) * from_f16(b) + from_f16(a >> 16) * from_f16(b >> 16);
}
#endif

// MULTIPLY in plain code, through local memory. probe.cl holds the hardware to it.
#define MODEL_SETUP __local uint model_words[4 * (2 * A_TILES + B_TILES) * GROUP_X]
#define MODEL_MULTIPLY(sums, a, b) \
  model_multiply(&sums[0][0][0], a, A_TILES, b, B_TILES, model_words)

void model_multiply(MmaSum* sums, const uint4* a, int a_tiles, const uint4* b, int b_tiles,
                    __local uint* words) {
  const int item = get_local_id(0), warp = item / 32 * 32, g = item % 32 / 4, t = item % 4;
  const int each = 4 * (2 * a_tiles + b_tiles);
  _Pragma("nounroll") for (int i = 0; i < each / 4; ++i) {
    vstore4(i < 2 * a_tiles ? a[i] : b[i - 2 * a_tiles], i, words + item * each);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  _Pragma("nounroll") for (int term = 0; term < b_tiles * a_tiles * 4 * 16; ++term) {
    const int k = term % 8, h = term / 8 % 2, sum = term / 16;
    const int i = sum / 4 % a_tiles, j = sum / 4 / a_tiles;
    const int a_lane = 4 * g + k % 4, a_word = 4 * (2 * i + h) + k / 4 * 2 + sum / 2 % 2;
    const int b_lane = 4 * (2 * t + sum % 2) + k % 4, b_word = 8 * a_tiles + 4 * j + 2 * h + k / 4;
    sums[sum] = word_product(words[(warp + a_lane) * each + a_word],
                             words[(warp + b_lane) * each + b_word], sums[sum]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

#if HAS_PTX

#define MMA_SETUP
#define MMA(sums, a, b)                                                                         \
  asm volatile("mma.sync.aligned." MMA_TYPES                                                    \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"               \
               : MMA_SUM((sums)[0]), MMA_SUM((sums)[1]), MMA_SUM((sums)[2]), MMA_SUM((sums)[3]) \
               : "r"((a).x), "r"((a).y), "r"((a).z), "r"((a).w), "r"((b).x), "r"((b).y))
#define MULTIPLY(sums, a, b)                                          \
  UNROLL for (int i = 0; i < 2 * A_TILES; ++i) {                      \
    UNROLL for (int j = 0; j < B_TILES; ++j) {                        \
      const uint2 words = i % 2 == 0 ? (b)[j].lo : (b)[j].hi;         \
      MMA(sums[j][i / 2], (a)[i], words);                             \
    }                                                                 \
  }

#else

#undef UNROLL  // The model is slow enough to compile without it.
#define UNROLL _Pragma("nounroll")
#define MMA_SETUP MODEL_SETUP
#define MULTIPLY MODEL_MULTIPLY

#endif
