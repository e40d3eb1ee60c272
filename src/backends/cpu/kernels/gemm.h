#pragma once

#include "backends/cpu/kernels/epilogue.h"

// The matrix kernels under convolutions and matrix products. They count depth in words: the four
// bytes of input that are broadcast and multiplied into one lane of each accumulator.

namespace twite::cpu {

enum class Word : uint8_t {
  kFloat,
  kPair,  // Two int16, with zero points subtracted: exact where bytes have no dot product.
  kQuad,  // Four bytes.
  kBf16,  // Two floats, rounded to bf16. Their sums are f32.
  kHalf,  // Two floats, rounded to f16. Their sums are f16 over a short stretch, and then f32.
};

constexpr bool has_float_sums(Word word) { return word != Word::kPair && word != Word::kQuad; }

enum class GemmOutput : uint8_t { kFloat, kInt32, kBytes };

// A panel holds the weights of `width` output channels as rows of `width` words: first these, of
// which a float panel has only the bias, then one row for each word of depth.
enum PanelRow { kBiasRow, kMultiplierRow, kZeroPointRow, kIntegerHeaderRows };

struct Narrowing;

// Some pixels times one panel. A pixel's inputs are `runs` stretches of `run_words`, which start at
// input + pixel_offsets[pixel] + run_offsets[run], so a convolution needs no matrix of patches.
struct GemmTask {
  const std::byte* input;
  const ptrdiff_t* pixel_offsets;
  ptrdiff_t pixels;
  const ptrdiff_t* run_offsets;
  ptrdiff_t runs, run_words;
  const std::byte* panel;
  // For quads whose weights have zero points: each pixel's sum of inputs, filling one vector.
  const std::byte* input_sums;
  std::byte* output;        // Integer kernels write the panel's whole width, float ones `channels`.
  ptrdiff_t output_stride;  // In bytes, like the offsets.
  GemmOutput kind;
  FloatRange float_range;
  ByteRange byte_range;
  const Narrowing* narrowing;  // For the kernels of gemm_narrow.h.
  ptrdiff_t channels;
  FloatTail tail;
};

struct GemmTile {
  int rows, vectors;
  void (*run)(const GemmTask&);
  // If the tile reads a panel's rows of weights in an order of its own, puts them in that order.
  void (*arrange)(std::byte* rows, ptrdiff_t runs, ptrdiff_t run_words) = nullptr;
};

// `rows` stretches of `count` elements; strides are in bytes.
struct RowCopy {
  std::byte* to;
  ptrdiff_t to_stride;
  const std::byte* from;
  ptrdiff_t from_stride;
  ptrdiff_t rows, count;
};

struct GemmKernels {
  const char* name;  // Of its numbers. Kernels of one name and size take the same packed weights.
  Word word;
  int lanes;
  int best_vectors;
  GemmTile tiles[4];  // By width, from one vector to best_vectors + 1 if there is room.
  GemmTile one_row;   // For a matrix times a vector.
  bool signed_inputs, signed_weights;  // In quads.
  // Copies bytes, XORed with `flip`.
  void (*copy)(const RowCopy&, uint8_t flip);
  // Turns bytes into int16: (byte XOR flip) - zero, where the first term is unsigned.
  void (*widen)(const RowCopy&, uint8_t flip, int16_t zero);
  // For words of 16-bit floats: makes them from f32, to nearest even. `count` is in bytes of that.
  void (*round)(const RowCopy&);
};

struct FloatGemmKernels : GemmKernels {};
struct IntegerGemmKernels : GemmKernels, UsesDotProducts {
  const GemmKernels* for_unsigned;  // If other tiles take uint8 inputs and weights as they are.
};

// Only Isa::kAvx512Bf16 and Isa::kNeonF16 have this table.
struct RoundingGemmKernels : GemmKernels {};

}  // namespace twite::cpu
