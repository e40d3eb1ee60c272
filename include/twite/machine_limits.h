// How fast this machine can multiply and move data: the yardstick for a profile.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "twite/dtype.h"

#pragma GCC visibility push(default)
namespace twite {

// Every rate is per second, over all of a session's threads.
struct MachineLimits {
  struct Copy {
    int64_t bytes;  // Read plus written.
    double rate;
  };

  double float_multiply_adds = 0;
  double integer_multiply_adds = 0;  // Of 8-bit numbers.
  std::vector<Copy> copies;          // By rising size, since each cache has its own speed.

  // The least time that this work could take.
  double arithmetic_seconds(int64_t multiply_adds, DType factors) const {
    return static_cast<double>(multiply_adds) /
           (size_of(factors) == 1 ? integer_multiply_adds : float_multiply_adds);
  }
  double memory_seconds(int64_t bytes) const {
    const auto holds = [bytes](const Copy& copy) { return copy.bytes >= bytes; };
    return static_cast<double>(bytes) / std::find_if(copies.begin(), copies.end() - 1, holds)->rate;
  }
};

}  // namespace twite
#pragma GCC visibility pop
