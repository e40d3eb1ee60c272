// The activation that convolutions, matrix products and arithmetic carry.
#pragma once

#include <limits>
#include <string>

#pragma GCC visibility push(default)
namespace twite {

// Limits on the real value of a result. NaN passes through.
struct Clamp {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  float min = -kInfinity;
  float max = kInfinity;

  static Clamp relu() { return {0, kInfinity}; }
  static Clamp relu6() { return {0, 6}; }

  template <class T>
  T operator()(T x) const {
    x = x < min ? min : x;
    return x > max ? max : x;
  }
  Clamp then(const Clamp& next) const { return {next(min), next(max)}; }

  bool operator==(const Clamp&) const = default;
};

std::string to_string(const Clamp& clamp);

}  // namespace twite
#pragma GCC visibility pop
