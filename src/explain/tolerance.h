// How far a result may be from the reference's.
#pragma once

#include "twite/verify.h"

namespace twite::explain {

// Errors add up over many layers, which may therefore be this many times as far off as one.
inline constexpr double kPiledUp = 10;

struct Tolerance {
  double floats = 0;
  int steps = 0;           // Of integers.
  double least_scale = 0;  // Floats are measured against this if their largest is smaller.
};

Difference difference(const ConstView& got, const ConstView& want, const Tolerance& tolerance);

double usual_tolerance(DType narrowest_float);
DType narrowest_float(const Graph& graph);  // Among what it computes; at widest, f32.

// A result that is far smaller than its operands, after cancellation or in the tail of a sigmoid,
// still has their rounding errors.
double least_scale(std::span<const Tensor> operands);

// Whether the last digit of a float can move its result by a whole step.
bool rounds(const Node& node);

}  // namespace twite::explain
