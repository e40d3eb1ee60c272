#include "backends/opencl/weight_block.h"

#include <cstdlib>

#include "base/buffer.h"

namespace twite::opencl {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kCapacity = size_t{32} << 20;  // One that is larger has a block to itself.

}  // namespace

bool WeightBlock::has_room(size_t bytes) const {
  return bytes_ + bytes <= kCapacity && std::getenv("TWITE_OPENCL_SEPARATE_WEIGHTS") == nullptr;
}

size_t WeightBlock::add(WeightCache::Data data, size_t bytes) {
  const size_t offset = round_up(bytes_, kAlignment);
  if (bytes > 0) parts_.push_back({std::move(data), offset, bytes});
  bytes_ = offset + bytes;
  return offset;
}

void WeightBlock::upload(const std::shared_ptr<Context>& context) {
  buffer_ = context->allocate(bytes_);
  Queue queue(context);
  try {
    for (const Part& part : parts_)
      queue.write({buffer(), part.offset}, part.data.get(), part.bytes);
    queue.wait();
  } catch (const Error&) {
    queue.abandon();
    throw;
  }
  parts_ = {};
}

}  // namespace twite::opencl
