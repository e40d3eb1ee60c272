// What the opaque handles hold.
#pragma once

#include <atomic>

#include "status.h"
#include "twite/session.h"

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct twite_options {
  twite::LoadOptions load;
  twite::SessionOptions session;
};

struct twite_model {
  twite::Session original;  // Only ever cloned.
};

struct twite_tensor {
  const twite::TensorInfo* info;
  twite::ConstView view;
  void* target = nullptr;  // An output's bound memory.
  size_t size = 0;         // Of what is bound.
};

struct twite_session {
  twite::Session session;
  std::vector<twite_tensor> inputs;
  std::vector<twite_tensor> outputs;
  std::vector<twite::ConstView> arguments;
  std::atomic_flag busy;
};
// NOLINTEND(readability-identifier-naming)

namespace twite::c {

inline Shape shape_of(const int64_t* sizes, int rank) {
  if (rank < 0 || rank > kMaxRank) {
    throw Refusal(TWITE_INVALID_ARGUMENT, formatted("a rank is 0 to {}, not {}", kMaxRank, rank));
  }
  return rank == 0 ? Shape() : Shape(std::span(given(sizes, "sizes"), static_cast<size_t>(rank)));
}

}  // namespace twite::c
