#include "base/scratch.h"

#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/scratch_scope.h"
#include "twite/error.h"
#include "twite/type.h"

namespace twite::detail {
namespace {

thread_local std::vector<Buffer> buffers;
thread_local size_t depth = 0;

}  // namespace

void* push_scratch(int64_t count, size_t element_size) {
  const int64_t bytes = checked_mul(count, static_cast<int64_t>(element_size));
  require(bytes >= 0 && bytes <= kMaxTensorBytes,
          "{} bytes of working memory are more than the limit", bytes);
  if (depth == buffers.size()) buffers.emplace_back();
  buffers[depth].reserve(static_cast<size_t>(bytes));
  return buffers[depth++].data();
}

void pop_scratch() { --depth; }

}  // namespace twite::detail

namespace twite {

ScratchScope::ScratchScope()
    : outer_buffers_(std::exchange(detail::buffers, {})),
      outer_depth_(std::exchange(detail::depth, 0)) {}

ScratchScope::~ScratchScope() {
  detail::buffers = std::move(outer_buffers_);
  detail::depth = outer_depth_;
}

}  // namespace twite
