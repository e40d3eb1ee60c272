#include "twite/ops/random.h"

#include <cmath>
#include <numbers>
#include <random>

#include "base/numbers.h"
#include "base/portable_math.h"

namespace twite::ops {
namespace {

// SplitMix64: number i of a stream is a hash of its seed plus i steps.
constexpr uint64_t kStep = 0x9E3779B97F4A7C15;

// A multiple of 2^-bits in [0, 1).
double uniform(uint64_t state, int bits) {
  state = (state ^ (state >> 30U)) * 0xBF58476D1CE4E5B9;
  state = (state ^ (state >> 27U)) * 0x94D049BB133111EB;
  return std::ldexp(static_cast<double>((state ^ (state >> 31U)) >> (64 - bits)), -bits);
}

// With more, a number could round up to 1.
int significant_bits(DType dtype) {
  return dtype == DType::kF64 ? 53 : dtype == DType::kF32 ? 24 : dtype == DType::kF16 ? 11 : 8;
}

}  // namespace

RandomNumbers::Stream RandomNumbers::seeded(uint64_t seed) {
  return std::make_shared<std::atomic<uint64_t>>(seed);
}

RandomNumbers::Stream RandomNumbers::unpredictable() {
  std::random_device device;
  return seeded(std::uniform_int_distribution<uint64_t>()(device));
}

void RandomNumbers::describe(Attributes& attributes) const {
  attributes("type", type)("normal", normal);
}

Type RandomNumbers::infer(Types /*in*/) const {
  require(is_float(type.dtype()) && stream, "it cannot draw numbers of {}", type.element);
  return type;
}

void RandomNumbers::reference(Inputs /*in*/, Outputs out) const {
  const int64_t count = type.elements();
  uint64_t state = stream->fetch_add(2 * kStep * static_cast<uint64_t>(count));
  for (int64_t i = 0; i < count; ++i) {
    state += 2 * kStep;
    double value = uniform(state, normal ? 53 : significant_bits(type.dtype()));
    if (normal) {  // Box and Muller's transform.
      value = std::sqrt(-2 * portable::log(1 - value)) *
              portable::cos(2 * std::numbers::pi * uniform(state - kStep, 53));
    }
    store_one(value, out[0], i);
  }
}

}  // namespace twite::ops
