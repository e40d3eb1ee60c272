// Normalisations built from simpler operators, which the passes fuse.
#pragma once

#include "twite/graph.h"

namespace twite {

struct Standardized {
  Value result;
  Value mean;
  Value inverse_deviation;
};

// To zero mean and unit variance, in f32 at least. Unless `centred`, the mean counts as zero, as in
// RMS normalisation.
Standardized standardize(Value x, const Dims& axes, float epsilon, bool centred = true);

// Standardizes x [N, ..., C] over the pixels of each sample and each run of C / groups channels.
Value standardize_groups(Value x, int64_t groups, float epsilon);

// What a batch normalisation comes to: x * factor + offset. Scale and shift may be null.
struct BatchNorm {
  BatchNorm(Value mean, Value variance, Value scale, Value shift, float epsilon);

  Value factor;
  Value offset;
};

// x over its length along `axes`, or over `min_length` if that is greater.
Value l2_normalize(Value x, const Dims& axes, float min_length);

// x / (bias + alpha * mean of the squares in a window) ^ beta. The window lies along the axes from
// `axis` on, and counts what is outside as zeros.
struct LocalResponseNorm {
  Value operator()(Value input) const;

  Dims window;
  int64_t axis;
  double alpha;
  double beta;
  double bias;
};

}  // namespace twite
