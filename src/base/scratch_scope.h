// Whose memory Scratch uses.
#pragma once

#include <vector>

#include "base/buffer.h"

namespace twite {

struct ScratchStack {
  std::vector<Buffer> buffers;
  size_t depth = 0;
};

// While it lives, this thread's Scratch comes from `stack`, and not from the thread's own.
class ScratchScope {
 public:
  explicit ScratchScope(ScratchStack& stack);
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;
  ~ScratchScope();

 private:
  ScratchStack* outer_;
};

}  // namespace twite
