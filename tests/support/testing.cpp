#include "support/testing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"

namespace twite::testing {
namespace {

Tensor copy_before_guard_page(const Tensor& tensor) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = round_up(tensor.type.bytes(), page);
  void* mapping =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "cannot map a test input");
  const std::shared_ptr<void> owner(mapping, [=](void* start) { munmap(start, usable + page); });
  std::byte* guard = static_cast<std::byte*>(mapping) + usable;
  require(mprotect(guard, page, PROT_NONE) == 0, "cannot protect a guard page");
  std::byte* data = std::copy_backward(tensor.bytes().begin(), tensor.bytes().end(), guard);
  return {{tensor.type, data}, owner};
}

}  // namespace

// SplitMix64.
uint64_t Random::next() {
  uint64_t z = state_ += 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
  return z ^ (z >> 31U);
}

int64_t Random::integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(next() % static_cast<uint64_t>(high - low + 1));
}

double Random::real(double low, double high) {
  return low + (high - low) * static_cast<double>(next() >> 11U) * 0x1p-53;
}

Tensor Random::tensor(const Type& type) {
  const DType dtype = type.dtype();
  if (is_float(dtype)) return tensor(type, -1, 1);
  if (size_of(dtype) > 2) return tensor(type, is_unsigned(dtype) ? 0 : -1000, 1000);
  return tensor(type, static_cast<double>(lowest(dtype)), static_cast<double>(highest(dtype)));
}

Tensor Random::tensor(const Type& type, double low, double high) {
  std::vector<double> values(static_cast<size_t>(type.elements()));
  const bool whole = !is_float(type.dtype());
  for (double& value : values) value = whole ? std::floor(real(low, high + 1)) : real(low, high);
  return Tensor::from_reals(type, values);
}

Element Random::quantized(DType dtype, double scale) {
  const auto actual = static_cast<float>(scale * real(0.7, 1.4));
  return {dtype, actual, static_cast<int32_t>(integer(lowest(dtype), highest(dtype)))};
}

Tensor f32(const Shape& shape, std::initializer_list<double> values) {
  return Tensor::from_reals({DType::kF32, shape}, values);
}

Tensor integers(const Element& element, const Shape& shape, std::initializer_list<int64_t> values) {
  return Tensor::from_integers({element, shape}, values);
}

std::vector<Tensor> random_inputs(const Graph& graph, Random& random) {
  std::vector<Tensor> inputs;
  for (const Value input : graph.inputs()) inputs.push_back(random.tensor(input.type()));
  return inputs;
}

std::vector<Tensor> run(const std::shared_ptr<Graph>& graph, const std::vector<Tensor>& inputs,
                        const SessionOptions& options) {
  std::vector<Tensor> guarded;
  for (const Tensor& input : inputs) guarded.push_back(copy_before_guard_page(input));
  Session session(Model::of(graph), options);
  std::vector<Tensor> outputs;
  for (const ConstView& output :
       session.run(std::vector<ConstView>(guarded.begin(), guarded.end()))) {
    outputs.push_back(Tensor::copy_of(output));
  }
  return outputs;
}

std::vector<Tensor> run_plain(const std::shared_ptr<Graph>& graph,
                              const std::vector<Tensor>& inputs) {
  return run(graph, inputs,
             {.backend = BackendKind::kReference, .threads = 1, .disabled_rules = {"all"}});
}

::testing::AssertionResult matches(const ConstView& got, const ConstView& want, double tolerance) {
  if (got.type != want.type) {
    return ::testing::AssertionFailure() << formatted("got {}, wanted {}", got.type, want.type);
  }
  if (want.type.bytes() == 0 || std::memcmp(got.data, want.data, want.type.bytes()) == 0) {
    return ::testing::AssertionSuccess();
  }
  const std::vector<double> actual = to_reals({got.type.with_element(got.dtype()), got.data});
  const std::vector<double> wanted = to_reals({want.type.with_element(want.dtype()), want.data});
  double largest = 0;
  for (const double x : wanted)
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  const double allowed = is_float(want.dtype()) ? tolerance * largest : 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool both_nan = std::isnan(actual[i]) && std::isnan(wanted[i]);
    if (both_nan || actual[i] == wanted[i] || std::abs(actual[i] - wanted[i]) <= allowed) continue;
    return ::testing::AssertionFailure()
           << formatted("element {} of {} is {}, wanted {}", i, want.type, actual[i], wanted[i]);
  }
  if (is_float(want.dtype())) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the bytes differ";
}

::testing::AssertionResult matches(const std::vector<Tensor>& got, const std::vector<Tensor>& want,
                                   double tolerance) {
  if (got.size() != want.size()) return ::testing::AssertionFailure() << "output counts differ";
  for (size_t i = 0; i < want.size(); ++i) {
    ::testing::AssertionResult result = matches(got[i], want[i], tolerance);
    if (!result) return result << " in output " << i;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace twite::testing
