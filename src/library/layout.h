// Where the elements of a caller's tensor lie.
#pragma once

#include "twite/operator.h"

namespace twite {

// In elements from the start of its memory.
struct Stretch {
  int64_t first = 0, end = 0;
};

Stretch stretch_of(const TensorSpec& spec);
bool is_dense(const TensorSpec& spec);

// The same tensor with every stride given, and zero for an axis of one element. Throws if it would
// reach outside any memory or, where it `is_written`, if two elements could share a place.
TensorSpec checked_layout(TensorSpec spec, bool is_written);

}  // namespace twite
