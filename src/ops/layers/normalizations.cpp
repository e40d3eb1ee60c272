#include "ops/layers/normalizations.h"

#include "ops/builders.h"
#include "twite/ops.h"

namespace twite {

Standardized standardize(Value x, const Dims& axes, float epsilon, bool centred) {
  const auto mean = [&](Value terms) { return reduce(ops::Reduce::Function::kMean, terms, axes); };
  x = widen(x);
  const Value average = centred ? mean(x) : Value();
  if (centred) x = x - average;
  const Value factor = rsqrt(mean(x * x) + epsilon);
  return {x * factor, centred ? average : broadcast(scalar_like(x, 0), factor.shape()), factor};
}

Value standardize_groups(Value x, int64_t groups, float epsilon) {
  require(x.rank() >= 2, "{} has no channels", x.shape());
  require(groups > 0 && x.dim(-1) % groups == 0, "{} channels do not form {} groups", x.dim(-1),
          groups);
  const int64_t pixels = x.shape().slice(1, x.rank() - 1).product();
  const Value grouped = reshape(x, {x.dim(0), pixels, groups, x.dim(-1) / groups});
  return reshape(standardize(grouped, {1, 3}, epsilon).result, x.shape());
}

BatchNorm::BatchNorm(Value mean, Value variance, Value scale, Value shift, float epsilon)
    : factor(scale ? scale / sqrt(variance + epsilon) : rsqrt(variance + epsilon)),
      offset(shift ? shift - mean * factor : -mean * factor) {}

Value l2_normalize(Value x, const Dims& axes, float min_length) {
  return x / clamp(sqrt(reduce(ops::Reduce::Function::kSum, x * x, axes)), {.min = min_length});
}

// The mean over neighbours is a pooling, in which the axes after the window's are the channels.
Value LocalResponseNorm::operator()(Value input) const {
  const Value x = widen(input);
  const Shape& shape = x.shape();
  const int first = normalize_axis(axis, x.rank());
  const int last = first + window.size();
  require(last <= x.rank(), "a window of {} from axis {} does not fit {}", window, axis, shape);
  const Shape images = Shape{shape.slice(0, first).product()}
                           .joined(shape.slice(first, last))
                           .joined({shape.slice(last).product()});
  const ops::AveragePool neighbours{
      {.size = window}, Padding::same_upper(), ops::AveragePool::Divisor::kWithPadding};
  const Value base = reshape(emit(neighbours, {reshape(x * x, images)}), shape) * alpha + bias;
  return cast(x * binary(ops::Binary::Function::kPow, base, scalar_like(x, -beta)), input.dtype());
}

}  // namespace twite
