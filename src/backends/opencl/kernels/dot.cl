// Dot products of four bytes. dot_us(a, b, sum) is `sum` plus the products of the unsigned bytes of
// `a` with the signed bytes of `b`, and likewise dot_uu, dot_su and dot_ss. The sum wraps.

// DOT(u, s) is dot_us. The letters may come from macros.
#define DOT(a, b) JOIN(dot_, JOIN(a, b))

#define DOT_BYTES_u as_uchar4
#define DOT_BYTES_s as_char4

#if HAS_DP4A
#define DEFINE_DOT(A, B)                                                                     \
  int dot_##A##B(uint a, uint b, int sum) {                                                  \
    asm("dp4a." #A "32." #B "32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));              \
    return sum;                                                                              \
  }
#elif HAS_KHR_DOT
#define DEFINE_DOT(A, B)                                               \
  int dot_##A##B(uint a, uint b, int sum) {                            \
    return as_int((uint)sum + (uint)JOIN(KHR_DOT_, A##B)(a, b));       \
  }
#define KHR_DOT_uu dot_4x8packed_uu_uint
#define KHR_DOT_us dot_4x8packed_us_int
#define KHR_DOT_su dot_4x8packed_su_int
#define KHR_DOT_ss dot_4x8packed_ss_int
#elif !HAS_ARM_DOT
#define DEFINE_DOT(A, B)                                                                  \
  int dot_##A##B(uint a, uint b, int sum) {                                               \
    const int4 p = convert_int4(DOT_BYTES_##A(a)) * convert_int4(DOT_BYTES_##B(b));       \
    return as_int((uint)sum + (uint)(p.x + p.y + p.z + p.w));                             \
  }
#endif

#ifdef DEFINE_DOT
DEFINE_DOT(u, u)
DEFINE_DOT(u, s)
DEFINE_DOT(s, u)
DEFINE_DOT(s, s)
#else
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
int dot_uu(uint a, uint b, int sum) {
  return as_int(arm_dot_acc(as_uchar4(a), as_uchar4(b), (uint)sum));
}
int dot_ss(uint a, uint b, int sum) { return arm_dot_acc(as_char4(a), as_char4(b), sum); }

// Arm has no mixed product. With its top bit flipped, an unsigned byte is a signed one 128 less.
int dot_us(uint a, uint b, int sum) {
  return as_int((uint)dot_ss(a ^ 0x80808080u, b, sum) - (uint)dot_ss(0x80808080u, b, 0));
}
int dot_su(uint a, uint b, int sum) { return dot_us(b, a, sum); }
#endif
