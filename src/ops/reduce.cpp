#include "twite/ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/scratch.h"
#include "ops/checks.h"
#include "ops/ordering.h"
#include "ops/quantized.h"
#include "ops/rows.h"
#include "twite/ops/movement.h"

namespace twite {
namespace ops {
namespace {

using enum Reduce::Function;

// Whether `a` wins over `b` as the largest or the smallest. NaN wins over every number.
template <class T>
bool beats(T a, T b, bool largest, DType dtype) {
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(b);
  return largest ? is_above(a, b, dtype) : is_above(b, a, dtype);
}

template <class T>
T identity(Reduce::Function function, DType dtype) {
  if (function != kMin && function != kMax) return function == kProduct ? 1 : 0;
  if constexpr (std::is_floating_point_v<T>) {
    return std::numeric_limits<T>::infinity() * (function == kMin ? 1 : -1);
  } else {
    return function == kMax ? lowest(dtype) : dtype == DType::kU64 ? -1 : highest(dtype);
  }
}

// A uint64 is held in an int64, so its upper half looks negative.
template <class T>
T divided(T total, int64_t divisor, DType dtype) {
  if constexpr (std::is_integral_v<T>) {
    if (dtype == DType::kU64) {
      return static_cast<T>(static_cast<uint64_t>(total) / static_cast<uint64_t>(divisor));
    }
  }
  return total / static_cast<T>(divisor);
}

// Folds prepare(each stored number) into its element of `totals`, a tensor of `shape`.
template <class T, class Prepare>
void accumulate(Reduce::Function function, const ConstView& in, const Shape& shape,
                std::span<T> totals, const Prepare& prepare) {
  std::fill(totals.begin(), totals.end(), identity<T>(function, in.dtype()));
  std::array<T, Rows::kChunk> buffer;
  for (Rows rows(in.shape(), {broadcast_strides(shape, in.shape())}); rows; ++rows) {
    const std::span values(buffer.data(), rows.length());
    load(in, {rows.position()}, values);
    for (Run target = rows.run(0); const T stored : values) {
      const T x = prepare(stored);
      T& total = totals[target.offset];
      if (function == kMin || function == kMax) {
        total = beats(x, total, function == kMax, in.dtype()) ? x : total;
      } else {
        total = function == kProduct ? times(total, x) : plus(total, x);
      }
      target.offset += target.step;
    }
  }
}

void reduce_quantized(Reduce::Function function, const ConstView& in, const View& out,
                      int64_t divisor) {
  const Element& from = in.type.element;
  const Element& to = out.type.element;
  const double unit = function == kProduct ? from.scale() : 1;
  const Scratch<double> totals(out.type.elements());
  accumulate<double>(function, in, out.shape(), totals,
                     [&](double x) { return (x - from.zero_point()) * unit; });
  const Quantizer quantizer(to);
  const float multiplier = rescale_multiplier(from, to, std::max<int64_t>(divisor, 1));
  for (double& total : totals) {
    total = quantizer(function == kProduct ? total / to.scale()
                                           : static_cast<float>(total) * multiplier);
  }
  store(totals, out);
}

}  // namespace

void Reduce::describe(Attributes& attributes) const {
  attributes.choice("function", function, {"sum", "mean", "product", "min", "max"});
  attributes("axes", axes)("output", output);
}

Type Reduce::infer(Types in) const {
  if (in[0].dtype() != DType::kBool) require_number(in[0].element, true);
  Shape shape = in[0].shape;
  for (int i = 0; i < axes.size(); ++i) {
    require_axis(axes[i], in[0]);
    require(i == 0 || axes[i - 1] < axes[i], "axes {} do not ascend", axes);
    shape[axes[i]] = 1;
  }
  return {requantized(in[0].element, output), shape};
}

void Reduce::reference(Inputs in, Outputs out) const {
  const int64_t divisor = function == kMean ? in[0].shape().picked(axes).product() : 1;
  if (in[0].type.element.is_quantized()) return reduce_quantized(function, in[0], out[0], divisor);
  with_number_type(in[0].dtype(), [&]<class T>(T) {
    const Scratch<T> totals(out[0].type.elements());
    accumulate<T>(function, in[0], out[0].shape(), totals, [](T x) { return x; });
    // The mean of no floats is NaN, and of no integers zero.
    if (divisor != 0 || std::is_floating_point_v<T>) {
      for (T& total : totals) total = divided(total, divisor, in[0].dtype());
    }
    store(totals, out[0]);
  });
}

void ArgReduce::describe(Attributes& attributes) const {
  attributes("axis", axis)("largest", largest)("last_of_ties", last_of_ties, false);
  attributes("dtype", dtype);
}

Type ArgReduce::infer(Types in) const {
  if (in[0].dtype() != DType::kBool) require_number(in[0].element, true);
  require_axis(axis, in[0]);
  const int64_t length = in[0].shape[axis];
  require(length > 0, "an empty axis has no largest or smallest element");
  require(is_integer(dtype) && length - 1 <= highest(dtype), "{} cannot hold {} positions", dtype,
          length);
  return {dtype, in[0].shape.with(axis, 1)};
}

void ArgReduce::reference(Inputs in, Outputs out) const {
  const Lines lines(in[0].shape(), axis);
  with_number_type(in[0].dtype(), [&]<class T>(T) {
    const Scratch<T> values(lines.length);
    for (int64_t line = 0; line < lines.count(); ++line) {
      load(in[0], lines[line], values);
      int64_t best = 0;
      for (int64_t i = 1; i < lines.length; ++i) {
        const bool wins = last_of_ties ? !beats(values[best], values[i], largest, in[0].dtype())
                                       : beats(values[i], values[best], largest, in[0].dtype());
        if (wins) best = i;
      }
      store_one(best, out[0], line);
    }
  });
}

}  // namespace ops

Value reduce(ops::Reduce::Function function, Value x, const Dims& axes, bool keep_dims,
             const std::optional<Element>& output) {
  Dims normalized;
  for (const int64_t axis : axes) normalized.push_back(normalize_axis(axis, x.rank()));
  ops::Reduce op{function, {}, output};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (normalized.contains(axis)) op.axes.push_back(axis);
  }
  const Value result = emit(op, {x});
  return keep_dims ? result : squeeze(result, op.axes);
}

}  // namespace twite
