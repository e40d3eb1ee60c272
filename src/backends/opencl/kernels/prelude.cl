// What every template may use. kernel.h says where the names in capitals come from.

// Integer operators must give the reference's bytes, so a * b + c rounds twice. Sums of float
// products say MAD.
#pragma OPENCL FP_CONTRACT OFF

#ifndef RESTRICT
#define RESTRICT restrict
#endif

#define UNROLL _Pragma("unroll")

// A function sees the kernel's arguments if it takes PARAMETERS and is called with ARGUMENTS.
#define INLINE static inline __attribute__((always_inline))

#define JOIN(a, b) JOIN_(a, b)
#define JOIN_(a, b) a##b

// fma is emulated, very slowly, where the hardware lacks it.
#if defined(FP_FAST_FMAF) || HAS_PTX
#define MAD fma
#else
#define MAD mad
#endif

// `n` is an int that is not negative, and `name` a divisor.
#define DIV(n, name) ((int)(mul_hi((uint)(n) << 1, name##_MAGIC) >> name##_SHIFT))
#define MOD(n, name) ((n) - DIV(n, name) * name)

// NaN passes through a clamp, and is quantized to the lowest value.
float clamped(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}
#define CLAMP(name, x) clamped(x, name##_MIN, name##_MAX)
#define QUANTIZE(name, x) (convert_int_rte(fmin(fmax(x, name##_MIN), name##_MAX)) + name##_ZERO)

// 16-bit floats are stored as their bits, which needs no extension.
float from_f16(ushort bits) {
#if HAS_PTX
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
#else
  return vload_half(0, (const half*)&bits);
#endif
}

ushort to_f16(float x) {
  ushort bits;
#if HAS_PTX
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
  vstore_half_rte(x, 0, (half*)&bits);
#endif
  return bits;
}

ushort to_bf16(float x) {
  const uint bits = as_uint(x);
  return isnan(x) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

#define DECODE_PLAIN(stored) (stored)
#define DECODE_BOOL(stored) ((stored) != 0)
#define DECODE_F16 from_f16
#define DECODE_BF16(stored) as_float((uint)(stored) << 16)
#define ENCODE_PLAIN(x) (x)
#define ENCODE_BOOL(x) (x)
#define ENCODE_F16 to_f16
#define ENCODE_BF16 to_bf16

// One element of the tensor `name`.
#define LOAD(name, index) ((name##_T)JOIN(DECODE_, name##_CODING)(name[index]))
#define STORE(name, index, x) (name[index] = JOIN(ENCODE_, name##_CODING)(x))

// VECTOR(float, 4) is float4, and VECTOR(float, 1) is float.
#define VECTOR(type, n) JOIN(VECTOR_, n)(type)
#define VECTOR_1(type) type
#define VECTOR_2(type) JOIN(type, 2)
#define VECTOR_4(type) JOIN(type, 4)
#define VECTOR_8(type) JOIN(type, 8)
#define VECTOR_16(type) JOIN(type, 16)
#define LANES_OF(type, n) \
  union {                 \
    VECTOR(type, n) all;  \
    type at[n];           \
  }

// Lanes move as whole words: compilers break up vectors of narrower elements.
#define MOVED_LANES(type, n) \
  union {                    \
    uint4 bytes16;           \
    uint2 bytes8;            \
    uint bytes4;             \
    ushort bytes2;           \
    uchar bytes1;            \
    uint words[4];           \
    type at[n];              \
  } lanes_
#define MOVE_LANES(MOVE, pointer)                            \
  if (sizeof lanes_.at == 16) MOVE(uint4, bytes16, pointer); \
  if (sizeof lanes_.at == 8) MOVE(uint2, bytes8, pointer);   \
  if (sizeof lanes_.at == 4) MOVE(uint, bytes4, pointer);    \
  if (sizeof lanes_.at == 2) MOVE(ushort, bytes2, pointer);  \
  if (sizeof lanes_.at == 1) MOVE(uchar, bytes1, pointer)
#define MOVE_IN(type, member, pointer) lanes_.member = *(__global const type*)(pointer)
#define MOVE_OUT(type, member, pointer) *(__global type*)(pointer) = lanes_.member

// NVIDIA's compiler takes up to three instructions to get a byte out of a word, where one will do.
#if HAS_PTX
int byte_of(uint word, int k, bool is_signed) {
  const int selector = is_signed ? 0x8880 + 0x1111 * k : 0x4440 + k;
  int x;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(x) : "r"(word), "r"(selector));
  return x;
}
#define LANE(type, n, k) \
  (sizeof(type) == 1 && n >= 4 ? byte_of(lanes_.words[k / 4], k % 4, (type)-1 < 0) : lanes_.at[k])
#else
#define LANE(type, n, k) lanes_.at[k]
#endif

// `n` elements of the tensor `name` in one access, to or from an array. They fill 16 bytes at
// most, and `index` is a multiple of `n`. vloadn would not promise the alignment.
#define LOAD_LANES(name, n, index, to)                                               \
  do {                                                                               \
    MOVED_LANES(name##_STORED, n);                                                   \
    MOVE_LANES(MOVE_IN, name + (index));                                             \
    UNROLL for (int lane_ = 0; lane_ < n; ++lane_) {                                 \
      (to)[lane_] = JOIN(DECODE_, name##_CODING)(LANE(name##_STORED, n, lane_));     \
    }                                                                                \
  } while (0)

#define STORE_LANES(name, n, index, from)                                     \
  do {                                                                        \
    MOVED_LANES(name##_STORED, n);                                            \
    UNROLL for (int lane_ = 0; lane_ < n; ++lane_) {                          \
      lanes_.at[lane_] = JOIN(ENCODE_, name##_CODING)((from)[lane_]);         \
    }                                                                         \
    MOVE_LANES(MOVE_OUT, name + (index));                                     \
  } while (0)
