#include "twite/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "base/scratch.h"
#include "ops/checks.h"
#include "ops/rows.h"

namespace twite::ops {
namespace {

constexpr double kMaxStretch = 1 << 20;

double cubic(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

double nearest(double position, Resize::Rounding rounding) {
  switch (rounding) {
      // clang-format off
    case Resize::Rounding::kFloor: return std::floor(position);
    case Resize::Rounding::kCeil: return std::ceil(position);
    case Resize::Rounding::kHalfDown: return std::ceil(position - 0.5);
    default: return std::floor(position + 0.5);
      // clang-format on
  }
}

// Resamples one axis of `from`, a tensor of `shape`, in the arithmetic of Real.
template <class Real, class T>
void resample(const Resize& op, const Resize::Axis& axis, const Shape& shape, const T* from,
              T* to) {
  const Lines lines(shape, axis.axis);
  const Scratch<Resize::Tap> taps(op.taps_per_output(axis));
  for (int64_t index = 0; index < axis.size; ++index) {
    op.taps(axis, lines.length, index, taps);
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      for (int64_t inner = 0; inner < lines.inner; ++inner) {
        const auto tap = [&](size_t k) {
          const T value = from[(outer * lines.length + taps[k].index) * lines.inner + inner];
          return static_cast<Real>(value);
        };
        Real sum = tap(0);
        if constexpr (std::is_floating_point_v<Real>) {
          sum *= taps[0].weight;
          for (size_t k = 1; k < taps.size(); ++k) sum += tap(k) * taps[k].weight;
        }
        to[(outer * axis.size + index) * lines.inner + inner] = sum;
      }
    }
  }
}

template <class Real, class T>
void resize(const Resize& op, const ConstView& in, const View& out) {
  Shape largest = in.shape();
  for (int i = 0; i < largest.size(); ++i) largest[i] = std::max(largest[i], out.shape()[i]);
  const Scratch<T> first(largest.product());
  const Scratch<T> second(largest.product());
  T* current = first.data();
  T* next = second.data();
  load(in, {}, first.first(in.type.elements()));
  Shape shape = in.shape();
  for (int i = shape.size() - 1; i >= 0; --i) {
    for (const Resize::Axis& axis : op.axes) {
      if (axis.axis != i) continue;
      resample<Real>(op, axis, shape, current, next);
      shape[i] = axis.size;
      std::swap(current, next);
    }
  }
  const std::span results(current, out.type.elements());
  if constexpr (std::is_floating_point_v<T>) {
    if (!is_float(out.dtype())) {
      for (T& value : results) value = std::nearbyint(value);
    }
  }
  store(results, out);
}

}  // namespace

Resize::Axis Resize::Axis::asymmetric(int axis, int64_t input, int64_t size) {
  return {axis, size, static_cast<double>(input), 0, std::max(static_cast<double>(size), 1.0)};
}

Resize::Axis Resize::Axis::half_pixel(int axis, int64_t input, int64_t size) {
  const auto from = static_cast<double>(input);
  const double to = std::max(static_cast<double>(size), 1.0);
  return {axis, size, 2 * from, from - to, 2 * to};
}

Resize::Axis Resize::Axis::align_corners(int axis, int64_t input, int64_t size) {
  return {axis, size, static_cast<double>(input) - 1, 0,
          std::max(static_cast<double>(size) - 1, 1.0)};
}

int64_t Resize::taps_per_output(const Axis& axis) const {
  if (mode == Mode::kNearest) return 1;
  return 2 * static_cast<int64_t>(std::ceil((mode == Mode::kCubic ? 2 : 1) * axis.stretch));
}

void Resize::taps(const Axis& axis, int64_t input_size, int64_t output_index,
                  std::span<Tap> out) const {
  const double position =
      (static_cast<double>(output_index) * axis.step + axis.offset) / axis.divisor;
  const auto last = static_cast<double>(input_size - 1);
  const auto inside = [&](double index) {
    return static_cast<int32_t>(std::clamp(index, 0.0, last));
  };
  if (mode == Mode::kNearest) {
    out[0] = {inside(nearest(position, rounding)), 1};
    return;
  }
  const double first = std::floor(position) + 1 - static_cast<double>(out.size()) / 2;
  const auto weight = [&](size_t k) {
    const double index = first + static_cast<double>(k);
    if (exclude_outside && (index < 0 || index > last)) return 0.0;
    const double distance = std::abs(index - position) / axis.stretch;
    return mode == Mode::kCubic ? cubic(distance, cubic_coefficient) : std::max(1 - distance, 0.0);
  };
  double total = 0;
  for (size_t k = 0; k < out.size(); ++k) total += weight(k);
  for (size_t k = 0; k < out.size(); ++k) {
    out[k] = {inside(first + static_cast<double>(k)),
              static_cast<float>(total != 0 ? weight(k) / total : 0)};
  }
}

void Resize::describe(Attributes& attributes) const {
  attributes.choice("mode", mode, {"nearest", "linear", "cubic"});
  if (mode == Mode::kNearest) {
    attributes.choice("rounding", rounding, {"floor", "ceil", "half_down", "half_up"});
  }
  if (mode == Mode::kCubic) attributes("coefficient", cubic_coefficient);
  attributes("exclude_outside", exclude_outside, false);
  for (const Axis& a : axes) {
    attributes(formatted("axis{}", a.axis),
               formatted("{}@({}i+{})/{}", a.size, a.step, a.offset, a.divisor));
    attributes("stretch", a.stretch, 1);
  }
}

Type Resize::infer(Types in) const {
  if (in[0].dtype() != DType::kBool) require_number(in[0].element, true);
  Shape shape = in[0].shape;
  Dims seen;
  for (const Axis& a : axes) {
    require_axis(a.axis, in[0]);
    require(!seen.contains(a.axis), "axis {} is resized twice", a.axis);
    require(a.size == 0 || (a.size > 0 && shape[a.axis] > 0 && shape[a.axis] <= INT32_MAX),
            "an axis of {} cannot be resized to {}", shape[a.axis], a.size);
    const double reach = std::abs(a.step) * static_cast<double>(a.size) + std::abs(a.offset);
    require(a.divisor > 0 && std::isfinite(reach / a.divisor) && a.stretch >= 1 &&
                a.stretch <= kMaxStretch,
            "the scale of axis {} is out of range", a.axis);
    seen.push_back(a.axis);
    shape[a.axis] = a.size;
  }
  return in[0].with_shape(shape);
}

void Resize::reference(Inputs in, Outputs out) const {
  if (in[0].dtype() == DType::kF64) {
    resize<double, double>(*this, in[0], out[0]);
  } else if (mode == Mode::kNearest && !is_float(in[0].dtype())) {
    resize<int64_t, int64_t>(*this, in[0], out[0]);
  } else {
    resize<float, double>(*this, in[0], out[0]);
  }
}

}  // namespace twite::ops
