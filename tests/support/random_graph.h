// A seeded graph under construction, with its inputs.
#pragma once

#include <functional>

#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {

class RandomGraph : public Random {
 public:
  // Every tenth is large enough to be shared among threads.
  explicit RandomGraph(int seed) : Random(seed), large(seed % 10 == 9) {}

  Element bytes(double scale = 0.05) { return quantized(pick({DType::kI8, DType::kU8}), scale); }
  Element floats_or_bytes() { return chance(0.5) ? Element(DType::kF32) : bytes(); }
  std::optional<Element> output_for(Value x, double scale = 0.05) {
    return x.element().is_quantized() ? std::optional(bytes(scale)) : std::nullopt;
  }

  // Sizes on both sides of every vector width.
  int64_t channels() {
    return chance(0.5) ? integer(1, 70) : pick({2, 3, 4, 8, 16, 24, 40, 64, 72, 144});
  }

  // Short axes, and in any places two longer ones.
  Shape shape(int rank) {
    Shape result;
    for (int axis = 0; axis < rank; ++axis) result.push_back(integer(1, 4));
    result[integer(0, rank - 1)] = channels();
    int64_t& last = result[integer(0, rank - 1)];
    last = std::max(last, (large ? 40000 : integer(1, 1500)) / (result.product() / last));
    return result;
  }

  Value input(const Tensor& tensor) { return graph->add_input(inputs.emplace_back(tensor).type); }
  Value input(const Element& element, const Shape& sizes) {
    return input(tensor({element, sizes}));
  }
  Value constant(const Element& element, const Shape& sizes) {
    return graph->add_constant(tensor({element, sizes}));
  }

  const bool large;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::vector<Tensor> inputs;
};

// Stops at the first seed that fails.
template <class Trial>
void for_each_seed(int count, const std::function<void(Trial&)>& body) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    Trial trial(seed);
    body(trial);
  }
}

}  // namespace twite::testing
