// Seeded data, and ways to run and compare graphs.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "twite/session.h"

namespace twite::testing {

// The same numbers on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  int64_t integer(int64_t low, int64_t high);  // Both included.
  double real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, static_cast<int64_t>(choices.size()) - 1)];
  }

  // Floats in [-1, 1], 8-bit and 16-bit integers over their range, wider ones in [-1000, 1000].
  Tensor tensor(const Type& type);
  Tensor tensor(const Type& type, double low, double high);  // Of stored numbers.

  // A quantization with a scale near `scale` and any zero point.
  Element quantized(DType dtype, double scale);

 private:
  uint64_t next();

  uint64_t state_;
};

Tensor f32(const Shape& shape, std::initializer_list<double> values);
Tensor integers(const Element& element, const Shape& shape, std::initializer_list<int64_t> values);

std::vector<Tensor> random_inputs(const Graph& graph, Random& random);

// Runs a graph in a session. Each input ends at a page that faults when touched.
std::vector<Tensor> run(const std::shared_ptr<Graph>& graph, const std::vector<Tensor>& inputs,
                        const SessionOptions& options = {});

// On the reference back end, with no rewrites.
std::vector<Tensor> run_plain(const std::shared_ptr<Graph>& graph,
                              const std::vector<Tensor>& inputs);

// Equal types, and equal integers or floats within `tolerance` of the largest expected magnitude.
::testing::AssertionResult matches(const ConstView& got, const ConstView& want,
                                   double tolerance = 1e-5);
::testing::AssertionResult matches(const std::vector<Tensor>& got, const std::vector<Tensor>& want,
                                   double tolerance = 1e-5);

// A matcher of calls that throw an Error whose message contains `part`.
inline auto fails_with(const std::string& part) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(part));
}

}  // namespace twite::testing
