#include "twite/ops/pool.h"

#include <cmath>
#include <limits>

#include "base/numbers.h"
#include "base/scratch.h"
#include "base/sizes.h"
#include "ops/checks.h"
#include "ops/quantized.h"

namespace twite::ops {
namespace {

using Position = std::array<int64_t, kMaxSpatialRank>;

struct TapRange {
  int64_t begin;
  int64_t end;
};

// The taps of an output that fall on positions in [low, high).
TapRange taps_within(const WindowAxis& axis, int64_t output, int64_t low, int64_t high) {
  const auto first_from = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(position - axis.position(output, 0), 0);
    return std::min(ceil_div(distance, axis.dilation), axis.size);
  };
  return {first_from(low), first_from(high)};
}

Geometry pool_geometry(const Window& window, const Padding& padding, const Shape& input) {
  require(input.size() >= 3, "an input of {} has no spatial axis", input);
  return resolve(padding, window, input.slice(1, input.size() - 1));
}

Shape pooled_shape(const Geometry& geometry, const Shape& input) {
  return Shape{input[0]}.joined(geometry.output()).joined({input.back()});
}

// Calls visit(pixel) for each input pixel under the window of an output.
template <class Visit>
void for_each_pixel(const Geometry& g, const Position& at, const Visit& visit) {
  const auto inside = [&](size_t i) { return taps_within(g.axes[i], at[i], 0, g.axes[i].input); };
  const std::array<TapRange, kMaxSpatialRank> taps = {inside(0), inside(1), inside(2)};
  for (int64_t z = taps[0].begin; z < taps[0].end; ++z) {
    for (int64_t y = taps[1].begin; y < taps[1].end; ++y) {
      const int64_t row =
          g.depth().position(at[0], z) * g.height().input + g.height().position(at[1], y);
      for (int64_t x = taps[2].begin; x < taps[2].end; ++x) {
        visit(row * g.width().input + g.width().position(at[2], x));
      }
    }
  }
}

// Folds each window's stored numbers with `combine`, then lets `finish` turn them into results.
template <class Combine, class Finish>
void pool(const Geometry& g, const ConstView& in, const View& out, double initial,
          const Combine& combine, const Finish& finish) {
  const int64_t channels = in.shape().back();
  const Scratch<double> pixel(channels);
  const Scratch<double> results(channels);
  for (int64_t index = 0; index < in.shape()[0] * g.output_pixels(); ++index) {
    const int64_t row = index / g.width().output;
    const Position at = {row / g.height().output % g.depth().output, row % g.height().output,
                         index % g.width().output};
    const int64_t image = index / g.output_pixels() * g.input_pixels();
    std::fill(results.begin(), results.end(), initial);
    for_each_pixel(g, at, [&](int64_t source) {
      load(in, {(image + source) * channels}, pixel);
      std::transform(results.begin(), results.end(), pixel.begin(), results.begin(), combine);
    });
    finish(at, results);
    store(results, out, {index * channels});
  }
}

}  // namespace

Geometry MaxPool::geometry(const Shape& input) const {
  return pool_geometry(window, padding, input);
}

void MaxPool::describe(Attributes& attributes) const {
  attributes("window", window)("padding", padding);
}

Type MaxPool::infer(Types in) const {
  require_number(in[0].element, size_of(in[0].dtype()) <= 4);
  return in[0].with_shape(pooled_shape(geometry(in[0].shape), in[0].shape));
}

void MaxPool::reference(Inputs in, Outputs out) const {
  pool(
      geometry(in[0].shape()), in[0], out[0], -std::numeric_limits<double>::infinity(),
      [](double best, double x) { return best > x || std::isnan(best) ? best : x; },
      [](const Position& /*at*/, std::span<double> /*maxima*/) {});
}

Geometry AveragePool::geometry(const Shape& input) const {
  return pool_geometry(window, padding, input);
}

int64_t AveragePool::counted_taps(const WindowAxis& axis, int64_t index) const {
  const TapRange taps = divisor == Divisor::kInside
                            ? taps_within(axis, index, 0, axis.input)
                            : taps_within(axis, index, -axis.before, axis.input + axis.after);
  return taps.end - taps.begin;
}

void AveragePool::describe(Attributes& attributes) const {
  attributes("window", window)("padding", padding);
  attributes.choice("divisor", divisor, {"inside", "with_padding"})("output", output);
}

Type AveragePool::infer(Types in) const {
  require_number(in[0].element);
  return {requantized(in[0].element, output), pooled_shape(geometry(in[0].shape), in[0].shape)};
}

void AveragePool::reference(Inputs in, Outputs out) const {
  const Geometry g = geometry(in[0].shape());
  const Element& from = in[0].type.element;
  const Element& to = out[0].type.element;
  const Quantizer quantizer(to);
  const auto add = [&](double sum, double x) { return sum + (x - from.zero_point()); };
  pool(g, in[0], out[0], 0, add, [&](const Position& at, std::span<double> sums) {
    int64_t count = 1;
    for (size_t i = 0; i < at.size(); ++i) count *= counted_taps(g.axes[i], at[i]);
    count = std::max<int64_t>(count, 1);  // A window wholly on padding gives zero.
    const float multiplier = rescale_multiplier(from, to, count);
    for (double& sum : sums) {
      sum = from.is_quantized() ? quantizer(static_cast<float>(sum) * multiplier)
                                : sum / static_cast<double>(count);
    }
  });
}

}  // namespace twite::ops
