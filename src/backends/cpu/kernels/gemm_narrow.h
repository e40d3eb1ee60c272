#pragma once

#include "backends/cpu/kernels/gemm.h"

// Exact products of bytes without VNNI. x86 multiplies bytes faster than int16, but into sums of 16
// bits, so the inputs of each block are first checked against two bounds.
//
// The sum of two products cannot saturate while their inputs add up to at most 256, as nearly all
// do once a base is taken off. The few that do not are cut down, and their *excess* is multiplied
// separately.
//
// A *group* of four words can be summed in 16 bits, eight products to a lane, if the length of the
// eight inputs times that of any channel's eight weights fits (Cauchy-Schwarz). Pixels that fail
// this test are *risky*, and are multiplied a word at a time.

namespace twite::cpu {

constexpr int kGroupWords = 4;
constexpr int kStartVectors = 4;  // Those of the widest tile that has several rows.

// A word of input that was cut down.
struct Excess {
  uint32_t above, below;  // By how much each of its bytes.
  int32_t same_pixel;     // All ones if the entry before is of the same pixel.
  uint32_t word;          // Its row of weights.
  uint32_t start;         // As in Narrowing::start_offsets.
};

// What is known of a block's input, and the scratch that it takes.
struct Narrowing {
  static constexpr ptrdiff_t kMany = -1;

  uint8_t base;    // Taken off each unsigned byte. At most 127.
  uint8_t centre;  // The zero point of what is left.
  // For each run, padded to whole vectors: the largest squared length that each half of each
  // group's words may have, twice over. Null if groups are not used.
  const int32_t* limits;

  std::byte *kept, *cut;  // Laid out like the input, which is their sum.
  Excess* excess;
  ptrdiff_t capacity, excess_count;  // With kMany, all of `cut` is multiplied.
  uint32_t* risky;
  ptrdiff_t risky_count;  // With kMany, all are.
  // Each pixel's sums start at starts + start_offsets[pixel]: the bias, plus what its excess adds.
  uint32_t* start_offsets;
  std::byte* starts;      // Twice kStartVectors for the bias, and kStartVectors for each pixel.
  std::byte* group_sums;  // A row of a panel for each group.
};

// Other CPUs leave the table empty.
struct NarrowGemmKernels : GemmKernels {
  // Splits the `bytes` of the task's input, which may be `kept` itself, and points the task at the
  // result.
  void (*narrow)(GemmTask&, ptrdiff_t bytes, Narrowing&);
  // Lowers `limits` to suit one more panel of best_vectors.
  void (*limit)(const std::byte* panel, ptrdiff_t runs, ptrdiff_t run_words, uint8_t centre,
                int32_t* limits);
};

}  // namespace twite::cpu
