#pragma once

#include "backends/cpu/kernels/epilogue.h"

// The matrix kernels under convolutions and matrix products. They count depth in words: the four
// bytes of input that are broadcast and multiplied into one lane of each accumulator.

namespace twite::cpu {

enum class Word : uint8_t {
  kFloat,
  kPair,  // Two int16, with zero points subtracted: exact where bytes have no dot product.
  kQuad,  // Four bytes; the weights are signed.
  kBf16,  // Two floats, rounded to bf16. Their sums are f32.
};

constexpr bool has_float_sums(Word word) { return word == Word::kFloat || word == Word::kBf16; }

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
  Word word;
  int lanes;
  int best_vectors;
  GemmTile tiles[4];  // By width, from one vector to best_vectors + 1.
  GemmTile one_row;   // For a matrix times a vector.
  bool signed_quads;  // Whether the inputs in a quad are signed.
  // Copies bytes, XORed with `flip`.
  void (*copy)(const RowCopy&, uint8_t flip);
  // Turns bytes into int16: (byte XOR flip) - zero, where the first term is unsigned.
  void (*widen)(const RowCopy&, uint8_t flip, int16_t zero);
};

struct FloatGemmKernels : GemmKernels {};
struct IntegerGemmKernels : GemmKernels, UsesDotProducts {};

// Only Isa::kAvx512Bf16 has this table.
struct Bf16GemmKernels : GemmKernels {
  void (*round)(const RowCopy&);  // From f32, to nearest even; `count` is in bytes of that.
};

}  // namespace twite::cpu
