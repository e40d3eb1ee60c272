// Lays weights out in the order that the matrix kernels read them.
#pragma once

#include <vector>

#include "backends/cpu/kernels/gemm_narrow.h"
#include "twite/digest.h"
#include "twite/type.h"

namespace twite::cpu {

// The numbers of a sum of products.
struct Elements {
  Element input, weights, output;
  DType float_factors = DType::kF32;  // What floats may be rounded to.
};

// A matrix of output channels by depth; strides are in elements.
struct WeightMatrix {
  const std::byte* data;
  int64_t channel_stride, depth_stride;
  const std::byte* bias;  // Of the same channels, or null.
  int64_t first_channel;  // Where its quantization starts.
};

// Splits a matrix into panels, each as wide as one tile.
class Packing {
 public:
  struct Panel {
    const GemmTile* tile;
    int64_t first, channels;  // The last panel may have fewer channels than lanes.
    size_t offset;
  };

  // Depth is `runs` stretches of `run_length` elements, each of which is padded to whole words.
  // `input_zero` is the zero point of the bytes that quads are made of.
  Packing(const GemmKernels& kernels, Elements elements, int32_t input_zero, int64_t channels,
          int64_t runs, int64_t run_length, bool one_row,
          const NarrowGemmKernels* narrow = nullptr);

  const std::vector<Panel>& panels() const { return panels_; }
  size_t bytes() const { return bytes_; }
  int64_t run_words() const { return run_words_; }
  int64_t words() const { return runs_ * run_words_; }
  size_t limits_offset() const { return limits_offset_; }  // Of Narrowing::limits, or zero.
  Digest digest(const Digest& contents) const;             // Given that of the weights and bias.

  // Weights with zero points need each pixel's sum of inputs when they are packed as quads. The
  // kernels compute it from this panel of ones.
  const Panel* ones() const { return ones_.tile ? &ones_ : nullptr; }

  // Writes one panel of a packed matrix; the first brings the ones with it. Allocates nothing.
  void pack(const WeightMatrix& matrix, const Panel& panel, std::byte* packed) const;
  void finish(std::byte* packed) const;  // After all the panels of a matrix.

 private:
  template <class T, int kPerWord, class Convert>
  void pack_rows(const WeightMatrix& matrix, const Panel& panel, std::byte* rows,
                 Convert convert) const;
  template <class T>
  void pack_integers(const WeightMatrix& matrix, const Panel& panel, std::byte* header) const;
  void pack_floats(const WeightMatrix& matrix, const Panel& panel, std::byte* rows) const;

  const GemmKernels* kernels_;
  const NarrowGemmKernels* narrow_;
  Elements elements_;
  int32_t input_zero_;
  int64_t runs_, run_length_, run_words_;
  std::vector<Panel> panels_;
  Panel ones_{};
  size_t limits_offset_ = 0, bytes_ = 0;
};

// The bytes of one element of input, as the kernels read it.
constexpr int64_t element_size(Word word) {
  return word == Word::kFloat ? 4 : word == Word::kQuad ? 1 : 2;
}

// The tiles for this architecture's 16-bit floats, or null for f32.
inline const RoundingGemmKernels* rounding_kernels([[maybe_unused]] DType factors) {
#if defined(__x86_64__)
  if (factors == DType::kBF16) return &table<RoundingGemmKernels, Isa::kAvx512Bf16>();
#elif defined(__aarch64__)
  if (factors == DType::kF16) return &table<RoundingGemmKernels, Isa::kNeonF16>();
#endif
  return nullptr;
}

}  // namespace twite::cpu
