// Reads and writes elements of any data type as f64 or int64, a run at a time.
#pragma once

#include <cstdint>
#include <span>

#include "twite/tensor.h"

namespace twite {

// Elements offset, offset + step, ... of a tensor, as they are stored.
struct Run {
  int64_t offset = 0;
  int64_t step = 1;
};

// Conversions follow ops::Cast. A uint64 travels through int64 as its bits.
void load(const ConstView& from, Run run, std::span<double> to);
void load(const ConstView& from, Run run, std::span<int64_t> to);
void store(std::span<const double> from, const View& to, Run run = {});
void store(std::span<const int64_t> from, const View& to, Run run = {});

template <class T>
T load_one(const ConstView& from, int64_t index) {
  T value{};
  load(from, {index}, std::span(&value, 1));
  return value;
}

template <class T>
void store_one(T value, const View& to, int64_t index) {
  store(std::span<const T>(&value, 1), to, {index});
}

// Plain integers wrap, which signed arithmetic in C++ does not.
inline int64_t plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline double plus(double a, double b) { return a + b; }
inline double times(double a, double b) { return a * b; }

// Calls body(T()) with the one of int64_t and double that holds `dtype` without loss.
template <class Body>
void with_number_type(DType dtype, const Body& body) {
  if (is_float(dtype)) {
    body(double{});
  } else {
    body(int64_t{});
  }
}

}  // namespace twite
