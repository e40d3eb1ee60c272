// Weights that share one buffer, so that a kernel needs one argument for all of its own.
#pragma once

#include "backends/opencl/queue.h"

namespace twite::opencl {

class WeightBlock {
 public:
  // The host keeps the weights until they are uploaded, so a block is kept small. With
  // TWITE_OPENCL_SEPARATE_WEIGHTS none is shared, which lets a simulator check each one's bounds.
  bool has_room(size_t bytes) const;

  size_t add(WeightCache::Data data, size_t bytes);      // Gives its offset.
  void upload(const std::shared_ptr<Context>& context);  // Once, after which it never changes.

  cl_mem buffer() const { return buffer_.get(); }

 private:
  struct Part {
    WeightCache::Data data;
    size_t offset, bytes;
  };

  std::vector<Part> parts_;
  size_t bytes_ = 0;
  Handle<cl_mem> buffer_;
};

}  // namespace twite::opencl
