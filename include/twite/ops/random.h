// Random numbers.
#pragma once

#include <atomic>
#include <memory>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// Floats that differ from run to run: uniform in [0, 1), or standard normal. Copies of the
// operator draw from one stream, which is the same on every machine for a given seed.
struct RandomNumbers {
  static constexpr std::string_view kName = "random_numbers";
  static constexpr Traits kTraits = {.min_operands = 0, .pure = false};

  using Stream = std::shared_ptr<std::atomic<uint64_t>>;
  static Stream seeded(uint64_t seed);
  static Stream unpredictable();

  Type type;
  bool normal = false;
  Stream stream;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
