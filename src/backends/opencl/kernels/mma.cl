// NVIDIA's tensor cores and asynchronous copies, or without PTX a slow model of them for tests.
//
// A warp is 32 neighbouring work-items, its lanes, and a word holds two halves or four bytes.
// MMA(sums, a, b) adds A * B' to a tile of 16 by 8 sums, where A has 16 rows of eight words and B
// has 8. Lane 4g + t holds
//   a, a uint4:  A[g][t], A[g + 8][t], A[g][t + 4], A[g + 8][t + 4]
//   b, a uint2:  B[g][t], B[g][t + 4]
//   sums[4]:     [g][2t], [g][2t + 1], [g + 8][2t], [g + 8][2t + 1]
// MMA_SIGNS(f) is f(s, u) if A has signed bytes and B unsigned ones, and so on; without it they
// have halves. The kernel begins with MMA_SETUP, and its whole work-group reaches each MMA.

#ifdef MMA_SIGNS
typedef int MmaSum;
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

// What MMA does, given the `a` and `b` of each lane. probe.cl holds the hardware to it.
void model_mma(MmaSum* sums, __local const uint* a, __local const uint* b, int lane) {
  for (int i = 0; i < 4; ++i) {
    for (int word = 0; word < 8; ++word) {
      const int a_lane = lane / 4 * 4 + word % 4, b_lane = (lane % 4 * 2 + i % 2) * 4 + word % 4;
      sums[i] = word_product(a[4 * a_lane + word / 4 * 2 + i / 2], b[2 * b_lane + word / 4], sums[i]);
    }
  }
}

// COPY(to, from, is_there) starts to copy a __global uint4 to a __local one, or to write zeros.
// COMMIT_COPIES() ends a batch, and AWAIT_COPIES(n) waits until all but the last n have arrived.
#if HAS_PTX

#define MMA_SETUP
#define MMA_UNROLL UNROLL
#define MMA(sums, a, b)                                                                         \
  asm volatile("mma.sync.aligned." MMA_TYPES                                                    \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"               \
               : MMA_SUM((sums)[0]), MMA_SUM((sums)[1]), MMA_SUM((sums)[2]), MMA_SUM((sums)[3]) \
               : "r"((a).x), "r"((a).y), "r"((a).z), "r"((a).w), "r"((b).x), "r"((b).y))

// As a number, a __local pointer is already the offset that the instruction takes.
#define COPY(to, from, is_there)                                                             \
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"((uint)(size_t)(to)),    \
               "l"((ulong)(from)), "r"((is_there) ? 16 : 0)                                  \
               : "memory")
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" : : : "memory")
#define AWAIT_COPIES(n) asm volatile("cp.async.wait_group %0;" : : "n"(n) : "memory")

#else

#define MMA_SETUP __local uint mma_a[4 * GROUP_X], mma_b[2 * GROUP_X]
#define MMA_UNROLL _Pragma("nounroll")  // Each MMA has barriers, which are slow to compile.
#define MMA(sums, a, b)                                                         \
  do {                                                                          \
    const int item_ = get_local_id(0), first_ = item_ / 32 * 32;                \
    vstore4(a, item_, mma_a);                                                   \
    vstore2(b, item_, mma_b);                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                               \
    model_mma(sums, mma_a + 4 * first_, mma_b + 2 * first_, item_ - first_);    \
    barrier(CLK_LOCAL_MEM_FENCE);                                               \
  } while (0)

#define COPY(to, from, is_there) (*(to) = (is_there) ? *(from) : (uint4)0)
#define COMMIT_COPIES()
#define AWAIT_COPIES(n)

#endif
