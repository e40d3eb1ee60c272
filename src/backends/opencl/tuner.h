// Picks among the variants of each step by timing them, and remembers what it picked.
#pragma once

#include <unordered_map>

#include "backends/opencl/target.h"

namespace twite::opencl {

class Tuner {
 public:
  // Choices are kept in the store of `target`, if it has one.
  explicit Tuner(Target& target);

  // For the step that starts at `node`. It is 0 unless that has been tuned.
  int variant(const Node& node, const Lowering& lowering);

  // Tunes the steps that will compute `nodes`, the slowest first, for about `seconds`
  // from when their default variants are built.
  void tune(std::span<const Node* const> nodes, const Lowering& lowering, double seconds);

 private:
  Digest key_of(std::string_view description) const;
  Digest key_of(const Node& node, const Lowering& lowering) const;
  std::optional<int32_t> recall(const Digest& key);
  void remember(const Digest& key, int32_t variant);

  Target& target_;
  Digest device_;
  std::unordered_map<Digest, int32_t, Digest::Hash> choices_;
};

}  // namespace twite::opencl
