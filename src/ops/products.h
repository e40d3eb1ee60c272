// What convolutions and matrix products share: their types, and the way from sums to results.
#pragma once

#include <optional>
#include <span>

#include "base/numbers.h"
#include "twite/op.h"
#include "twite/ops/clamp.h"

namespace twite {

// Checks (input, weights, bias if any), whose output channels run along `channel_axis` of the
// weights, and returns the element type of the result.
Element product_element(Types in, int channel_axis, const Clamp& clamp,
                        const std::optional<Element>& output);

// Loads stored numbers less the zero point of `channel`.
template <class T>
void load_centred(const ConstView& from, Run run, std::span<T> to, int64_t channel = 0) {
  load(from, run, to);
  const auto shift = -static_cast<T>(from.type.element.zero_point(channel));
  for (T& value : to) value = plus(value, shift);
}

template <class T>
T dot(const T* a, const T* b, int64_t length) {
  T sum = 0;
  for (int64_t i = 0; i < length; ++i) sum = plus(sum, times(a[i], b[i]));
  return sum;
}

// Adds the bias to the sums of one output channel, then scales, clamps and stores them.
void finish_channel(std::span<double> sums, int64_t channel, const Clamp& clamp, Inputs in,
                    const View& out, Run run);
void finish_channel(std::span<int64_t> sums, int64_t channel, const Clamp& clamp, Inputs in,
                    const View& out, Run run);

}  // namespace twite
