// Prints one core's peak rates of exact f32 and int8 multiply-adds per second, as JSON.
// Compile it for the machine that runs it.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>

#if defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define VECTOR_REGISTER "+v"
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_REGISTER "+w"
#else
#error "The peak is measured with AVX2 or 64-bit NEON"
#endif

namespace {

// `fma` adds one product to each 32-bit lane, and `dot` adds kDotProducts.
#if defined(__AVX512BW__)
using Floats = __m512;
using Integers = __m512i;
Floats fma(Floats sum, Floats x) { return _mm512_fmadd_ps(x, x, sum); }
#elif defined(__AVX2__)
using Floats = __m256;
using Integers = __m256i;
Floats fma(Floats sum, Floats x) { return _mm256_fmadd_ps(x, x, sum); }
#else
using Floats = float32x4_t;
using Integers = int8x16_t;
Floats fma(Floats sum, Floats x) { return vfmaq_f32(sum, x, x); }
#endif

#if defined(__AVX512VNNI__)
constexpr int kDotProducts = 4;
Integers dot(Integers sum, Integers x) { return _mm512_dpbusd_epi32(sum, x, x); }
#elif defined(__AVX512BW__)
constexpr int kDotProducts = 2;
Integers dot(Integers sum, Integers x) { return _mm512_add_epi32(sum, _mm512_madd_epi16(x, x)); }
#elif defined(__AVXVNNI__)
constexpr int kDotProducts = 4;
Integers dot(Integers sum, Integers x) { return _mm256_dpbusd_avx_epi32(sum, x, x); }
#elif defined(__AVX2__)
constexpr int kDotProducts = 2;  // vpmaddubsw does four, but saturates.
Integers dot(Integers sum, Integers x) { return _mm256_add_epi32(sum, _mm256_madd_epi16(x, x)); }
#elif defined(__ARM_FEATURE_MATMUL_INT8)
constexpr int kDotProducts = 8;
Integers dot(Integers sum, Integers x) { return Integers(vmmlaq_s32(int32x4_t(sum), x, x)); }
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr int kDotProducts = 4;
Integers dot(Integers sum, Integers x) { return Integers(vdotq_s32(int32x4_t(sum), x, x)); }
#else
constexpr int kDotProducts = 1;
Integers dot(Integers sum, Integers x) {
  return Integers(vmlal_high_s16(int32x4_t(sum), int16x8_t(x), int16x8_t(x)));
}
#endif

// The best rate, in lanes per second, over short bursts. They fill a fixed time, so that copies
// on big and little cores stay in step.
template <typename Vector, Vector (*step)(Vector, Vector)>
double lane_rate() {
  constexpr int kChains = sizeof(Vector) == 32 ? 12 : 24;  // Enough to hide the latency.
  constexpr int kTrips = 200'000;
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(250); Clock::now() < end;) {
    Vector sums[kChains] = {}, x = {};
    const auto start = Clock::now();
    for (int trip = 0; trip < kTrips; ++trip) {
#pragma GCC unroll 24
      for (int chain = 0; chain < kChains; ++chain) {
        Vector sum = step(sums[chain], x);
        asm volatile("" : VECTOR_REGISTER(sum), VECTOR_REGISTER(x));  // Nothing may be hoisted.
        sums[chain] = sum;
      }
    }
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return double{kTrips} * kChains * sizeof(Vector) / sizeof(int32_t) / best.count();
}

}  // namespace

int main() {
  std::printf("{\"f32\": %g, \"int8\": %g}\n", lane_rate<Floats, fma>(),
              lane_rate<Integers, dot>() * kDotProducts);
}
