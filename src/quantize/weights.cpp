#include "quantize/weights.h"

#include <cmath>
#include <cstring>

#include "quantize/forms.h"
#include "twite/ops/convert.h"

namespace twite::quant {
namespace {

enum Way : int8_t { kAsymmetric = -3, kHalved, kTable };  // A symmetric one is its axis.

// The stored numbers, and how many steps from zero the largest weight is tried at.
struct Grid {
  float low, high;
  float fewest_steps, most_steps;
};
constexpr Grid kInt8{-127, 127, 119, 135}, kInt4{-8, 7, 6, 14};
constexpr int kTrials = 17;

using Floats [[gnu::vector_size(16)]] = float;
constexpr size_t kLanes = 4;

template <class T>
T nearest(T x, const Grid& grid) {
  constexpr float kRounder = 0x1.8p23F;  // A sum with it has no bits left for a fraction.
  x = x > grid.low ? x : grid.low;
  x = x < grid.high ? x : grid.high;
  return (x + kRounder) - kRounder;
}

// `row` fills whole vectors.
float least_error_scale(std::span<const float> row, const Grid& grid) {
  const Range range = range_of(row);
  const float largest = std::max(-range.min, range.max);
  if (largest < 0x1p-100F) return 0;
  float best = 0;
  double least = INFINITY;
  for (int trial = 0; trial < kTrials; ++trial) {
    // The first trial clips nothing, and wins ties.
    const int place = (trial + kTrials / 2) % kTrials;
    const float steps = std::lerp(grid.fewest_steps, grid.most_steps, place / (kTrials - 1.0F));
    Floats sums = {};
    for (size_t i = 0; i < row.size(); i += kLanes) {
      Floats x;
      std::memcpy(&x, &row[i], sizeof x);
      x *= steps / largest;
      x -= nearest(x, grid);
      sums += x * x;
    }
    const double error = (sums[0] + sums[1] + sums[2] + sums[3]) / (steps * steps);
    if (error < least) least = error, best = largest / steps;
  }
  return best;
}

// Where the weights of each channel lie.
struct Channels {
  Channels(const Shape& shape, int axis)
      : count(shape[axis]),
        length(shape.product() / std::max<int64_t>(count, 1)),
        first(axis == 0) {}

  int64_t at(int64_t channel, int64_t i) const {
    return first ? channel * length + i : i * count + channel;
  }

  int64_t count, length;
  bool first;
};

Tensor finite_weights(Value weights) {
  Tensor tensor = weights.constant()->load();
  const std::span values = tensor.as<float>();
  require(std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); }),
          "its weights are not all finite; keep it in float");
  return tensor;
}

std::vector<float> best_scales(const Tensor& weights, int axis, const Grid& grid,
                               double max_total) {
  const Channels channels(weights.shape(), axis);
  const std::span values = weights.as<float>();
  std::vector<float> scales, row((channels.length + kLanes - 1) / kLanes * kLanes);
  for (int64_t c = 0; c < channels.count; ++c) {
    double total = 0;
    for (int64_t i = 0; i < channels.length; ++i)
      total += std::abs(row[i] = values[channels.at(c, i)]);
    scales.push_back(std::max(least_error_scale(row, grid), static_cast<float>(total / max_total)));
  }
  return scales;
}

// Neighbouring pixels are alike, so errors that cancel over a window's taps do little harm. Rounds
// the other way those weights that were nearest to a tie, until each window's errors do cancel.
void balance_windows(const Tensor& weights, std::span<const float> scales, const Grid& grid,
                     std::span<int8_t> stored) {
  const std::span values = weights.as<float>();
  const int64_t depth = weights.shape().back();
  const int64_t taps = weights.shape().slice(1, weights.type.rank() - 1).product();
  for (int64_t window = 0; taps > 1 && window < std::ssize(scales) * depth; ++window) {
    const int64_t first = window / depth * taps * depth + window % depth,
                  end = first + taps * depth;
    const auto error = [&](int64_t at) {
      return static_cast<float>(stored[at]) - values[at] / scales[window / depth];
    };
    float total = 0;
    for (int64_t at = first; at < end; at += depth) total += error(at);
    const float sign = std::copysign(1.0F, total);
    for (; sign * total > 0.5F; total -= sign) {
      int64_t best = first;
      for (int64_t at = first; at < end; at += depth) {
        if (sign * error(at) > sign * error(best)) best = at;
      }
      const float moved = static_cast<float>(stored[best]) - sign;
      if (moved < grid.low || moved > grid.high) break;
      stored[best] = static_cast<int8_t>(moved);
    }
  }
}

Constant::Ptr rounded(const Tensor& weights, int axis, std::span<const float> scales,
                      const Grid& grid, const Element& element, bool has_windows = false) {
  const Channels channels(weights.shape(), axis);
  const std::span values = weights.as<float>();
  const Tensor stored(weights.type.with_element(element));
  const std::span bytes = stored.as<int8_t>();
  for (int64_t c = 0; c < channels.count; ++c) {
    for (int64_t i = 0; i < channels.length; ++i) {
      const int64_t at = channels.at(c, i);
      bytes[at] = static_cast<int8_t>(nearest(values[at] / scales[c], grid));
    }
  }
  if (has_windows) balance_windows(weights, scales, grid, bytes);
  return Constant::of(stored);
}

Constant::Ptr converted(const Op& op, const ConstView& weights) {
  return Constant::of(compute(op, {&weights, 1})[0]);
}

}  // namespace

Range range_of(std::span<const float> values) {
  Range range;
  for (const float x : values) {
    if (std::isfinite(x)) range = range.joined({x, x});
  }
  return range;
}

Constant::Ptr WeightStore::symmetric(Value weights, int axis, int bits,
                                     std::span<const float> floors, double max_total) {
  const Grid& grid = bits == 4 ? kInt4 : kInt8;
  Entry& entry = entries_[{weights.id(), axis}];
  Tensor reals;
  if (!entry.latest)
    entry.best_scales = best_scales(reals = finite_weights(weights), axis, grid, max_total);
  std::vector<float> scales = entry.best_scales;
  for (size_t c = 0; c < scales.size(); ++c) {
    if (!floors.empty()) scales[c] = std::max(scales[c], floors[c]);
    if (scales[c] == 0) scales[c] = 1;
  }
  const Element element(DType::kI8, {scales, std::vector<int32_t>(scales.size()), axis});
  if (!entry.latest || entry.latest->type().element != element) {
    if (entry.latest) reals = weights.constant()->load();
    entry.latest = rounded(reals, axis, scales, grid, element, weights.rank() > 2);
  }
  return entry.latest;
}

Constant::Ptr WeightStore::asymmetric(Value weights, float floor) {
  Entry& entry = entries_[{weights.id(), kAsymmetric}];
  if (!entry.latest) entry.range = range_of(finite_weights(weights).as<float>());
  const Element best = element_for(DType::kU8, entry.range);
  const Element element(DType::kU8, std::max(best.scale(), floor), best.zero_point());
  if (!entry.latest || entry.latest->type().element != element) {
    entry.latest = converted(ops::Quantize{element}, weights.constant()->load());
  }
  return entry.latest;
}

Constant::Ptr WeightStore::halved(Value weights) {
  constexpr float kLargestHalf = 65504;
  const auto [found, is_new] = entries_.try_emplace({weights.id(), kHalved});
  if (is_new) {
    const Tensor reals = weights.constant()->load();
    const Range range = range_of(reals.as<float>());
    if (std::max(-range.min, range.max) <= kLargestHalf) {
      found->second.latest = converted(ops::Cast{DType::kF16}, reals);
    }
  }
  return found->second.latest;
}

std::pair<Constant::Ptr, Constant::Ptr> WeightStore::table(Value rows) {
  Entry& entry = entries_[{rows.id(), kTable}];
  if (!entry.latest) {
    const Tensor reals = finite_weights(rows);
    std::vector<float> scales = best_scales(reals, 0, kInt8, INFINITY);
    std::replace(scales.begin(), scales.end(), 0.0F, 1.0F);
    const Tensor factors(Type{DType::kF32, Shape::filled(rows.rank(), 1).with(0, rows.dim(0))});
    std::copy(scales.begin(), scales.end(), factors.as<float>().begin());
    entry.factors = Constant::of(factors);
    entry.latest = rounded(reals, 0, scales, kInt8, {DType::kI8, 1, 0});
  }
  return {entry.latest, entry.factors};
}

}  // namespace twite::quant
