// Working memory for work that is done once, such as folding constants.
#pragma once

#include <vector>

#include "base/buffer.h"

namespace twite {

// While it lives, this thread's Scratch comes from a stack of its own, which is freed with it.
class ScratchScope {
 public:
  ScratchScope();
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;
  ~ScratchScope();

 private:
  std::vector<Buffer> outer_buffers_;
  size_t outer_depth_;
};

}  // namespace twite
