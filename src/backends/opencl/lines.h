// Shares out the lines of a tensor among work-items, for the templates that include lines.cl.
#pragma once

#include "backends/opencl/tail.h"

namespace twite::opencl {

// A tensor as [outer, length, inner]: outer * inner lines, each of `length` elements.
struct LineShape {
  // The lines that run along the axes from `first` up to `last`.
  static LineShape of(const Shape& shape, int first, int last);

  int64_t outer, length, inner;
};

class LinePlan {
 public:
  static constexpr int kVariants = 5;

  // If it `may_split`, a few long lines are cut into parts, which work-groups take separately.
  LinePlan(const Device& device, const LineShape& shape, DType dtype, int variant, bool may_split);

  int64_t parts() const { return parts_; }

  Kernel kernel(std::string_view name, const Operand& input) const;

  // Give the template FINISH_LINE or FINISH_ELEMENTS.
  void finish_lines(const Tail& tail, Kernel& kernel) const;
  void finish_elements(const Tail& tail, Kernel& kernel) const;

 private:
  bool along() const { return shape_.inner == 1; }  // Whether the lanes lie in one line.

  LineShape shape_;
  int lanes_;
  int64_t group_;
  int64_t sharers_ = 1;  // The work-items that take one part.
  int64_t parts_ = 1;
  int64_t span_;  // The elements of a part.
};

}  // namespace twite::opencl
