#include "base/numbers.h"

#include <bit>
#include <cmath>
#include <limits>

namespace twite {
namespace {

// A 16-bit IEEE-style float: f16 or bf16.
template <unsigned kMantissaBits>
struct SmallFloat {
  static constexpr int kBias = (1 << (14 - kMantissaBits)) - 1;
  static constexpr uint32_t kSign = 0x8000;
  static constexpr uint32_t kInfinity = 0x7FFFU >> kMantissaBits << kMantissaBits;

  static SmallFloat nearest(double value) {
    const uint32_t sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return {static_cast<uint16_t>(kInfinity | 1U << (kMantissaBits - 1))};
    const double magnitude = std::min(std::abs(value), 0x1p200);
    const int exponent = std::max(std::ilogb(magnitude), 1 - kBias);
    // The significand's leading one, and any carry from rounding, add to the exponent field.
    const auto significand = static_cast<uint32_t>(
        std::nearbyint(std::ldexp(magnitude, static_cast<int>(kMantissaBits) - exponent)));
    const auto field = static_cast<uint32_t>(exponent + kBias - 1);
    return {
        static_cast<uint16_t>(sign | std::min((field << kMantissaBits) + significand, kInfinity))};
  }

  double value() const {
    // Lays the fields over an f64's, then corrects the exponent's bias; subnormals follow.
    constexpr auto kRebias = std::bit_cast<double>(uint64_t{2046 - kBias} << 52U);
    const uint64_t magnitude = bits & ~kSign;
    const uint64_t special = magnitude >= kInfinity ? uint64_t{0x7FF} << 52U : 0;
    const uint64_t sign = uint64_t{bits & kSign} << 48U;
    return std::bit_cast<double>(sign | special | magnitude << (52 - kMantissaBits)) * kRebias;
  }

  uint16_t bits;
};

struct Bool {
  static Bool nearest(double value) { return {value != 0}; }
  bool value() const { return byte != 0; }

  uint8_t byte;
};

template <class To, class From>
To convert(From from) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(from.value());
  } else if constexpr (std::is_class_v<To>) {
    return To::nearest(static_cast<double>(from));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(from)) return 0;
    if (from <= static_cast<From>(Limits::min())) return Limits::min();
    return from >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(from);
  } else {
    return static_cast<To>(from);
  }
}

template <class Body>
void with_storage_type(DType dtype, const Body& body) {
  switch (dtype) {
      // clang-format off
    case DType::kBool: return body(Bool{});
    case DType::kI8: return body(int8_t{});
    case DType::kU8: return body(uint8_t{});
    case DType::kI16: return body(int16_t{});
    case DType::kU16: return body(uint16_t{});
    case DType::kI32: return body(int32_t{});
    case DType::kU32: return body(uint32_t{});
    case DType::kI64: return body(int64_t{});
    case DType::kU64: return body(uint64_t{});
    case DType::kF16: return body(SmallFloat<10>{});
    case DType::kBF16: return body(SmallFloat<7>{});
    case DType::kF32: return body(float{});
    case DType::kF64: return body(double{});
    default: unsupported("{} elements are not real numbers", dtype);
      // clang-format on
  }
}

template <class T>
void load_run(const ConstView& from, Run run, std::span<T> to) {
  with_storage_type(from.dtype(), [&]<class Stored>(Stored) {
    const auto* data = static_cast<const Stored*>(from.data);
    for (int64_t i = 0; i < std::ssize(to); ++i)
      to[i] = convert<T>(data[run.offset + i * run.step]);
  });
}

template <class T>
void store_run(std::span<const T> from, const View& to, Run run) {
  with_storage_type(to.dtype(), [&]<class Stored>(Stored) {
    auto* data = static_cast<Stored*>(to.data);
    for (int64_t i = 0; i < std::ssize(from); ++i) {
      data[run.offset + i * run.step] = convert<Stored>(from[i]);
    }
  });
}

}  // namespace

void load(const ConstView& from, Run run, std::span<double> to) { load_run(from, run, to); }
void load(const ConstView& from, Run run, std::span<int64_t> to) { load_run(from, run, to); }
void store(std::span<const double> from, const View& to, Run run) { store_run(from, to, run); }
void store(std::span<const int64_t> from, const View& to, Run run) { store_run(from, to, run); }

}  // namespace twite
