#include "backends/cpu/kernels/gemm_float.h"

namespace twite::cpu {
namespace {

struct Bf16Math : FloatMath {
  static constexpr Word kWord = Word::kBf16;
  static constexpr const char* kName = "bf16";

  TWITE_INLINE static F32 add(F32 sum, F32 x, F32 w) {
    return _mm512_dpbf16_ps(sum, __m512bh(x), __m512bh(w));
  }
};

// One vector at a time: Bochs, which tests this, gets the two-vector instruction wrong.
void round_rows(const RowCopy& shared) {
  const RowCopy rows = shared;  // Stores cannot change a copy.
  const ptrdiff_t count = rows.count / 4;
  for (ptrdiff_t row = 0; row < rows.rows; ++row) {
    const auto* from = reinterpret_cast<const float*>(rows.from + row * rows.from_stride);
    auto* to = reinterpret_cast<uint16_t*>(rows.to + row * rows.to_stride);
    ptrdiff_t i = 0;
    for (; i + kLanes <= count; i += kLanes) store(to + i, _mm512_cvtneps_pbh(load<F32>(from + i)));
    if (i == count) continue;
    const auto last = __m256i(_mm512_cvtneps_pbh(load_first(from + i, count - i)));
    store_first(to + i, _mm512_castsi256_si512(last), count - i);
  }
}

}  // namespace

template <>
const RoundingGemmKernels& table<RoundingGemmKernels, kIsa>() {
  static constexpr RoundingGemmKernels kTable{gemm_kernels<Bf16Math>(round_rows)};
  return kTable;
}

}  // namespace twite::cpu
