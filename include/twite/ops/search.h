// Operators that find elements and give their positions, as int64. Gather fetches the elements.
#pragma once

#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// The k largest or smallest along an axis, best first and, among equals, first come first. NaN
// counts as the largest number. Gives the elements, then their positions.
struct TopK {
  static constexpr std::string_view kName = "top_k";

  int axis = 0;
  int64_t k = 1;
  bool largest = true;

  void describe(Attributes& attributes) const;
  int num_results() const { return 2; }
  std::vector<Type> infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// The coordinates, [count, rank], of the elements that are not zero, in row-major order.
struct NonZero {
  static constexpr std::string_view kName = "non_zero";

  static std::vector<Tensor> evaluate(Inputs in, GraphRunner& runner);
};

// Finds the distinct slices along the first axis. Gives where each first occurs, which of them
// each slice is, and how often each occurs.
struct Unique {
  static constexpr std::string_view kName = "unique";

  bool sorted = false;  // Otherwise in the order of first occurrence.

  void describe(Attributes& attributes) const;
  int num_results() const { return 3; }
  std::vector<Tensor> evaluate(Inputs in, GraphRunner& runner) const;
};

// (boxes [B, N, 4] as two opposite corners (y, x, y, x), scores [B, C, N]), in floats: for each
// image and class, takes the best box, drops those that overlap it too much, and repeats. Gives
// the positions [B, C, limit] of the boxes taken, padded with -1, and their scores, padded with 0.
struct NonMaxSuppression {
  static constexpr std::string_view kName = "non_max_suppression";
  static constexpr Traits kTraits = {.min_operands = 2};

  int64_t limit = 0;
  float max_overlap = 0;  // Intersection over union above this drops a box.
  float min_score = 0;    // Only scores above this count.
  float sigma = 0;        // If positive, overlap scales a score by exp(-overlap^2 / (2 sigma)).

  void describe(Attributes& attributes) const;
  int num_results() const { return 2; }
  std::vector<Type> infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
