#include "base/scratch.h"

#include <utility>

#include "base/scratch_scope.h"
#include "base/sizes.h"
#include "twite/error.h"
#include "twite/type.h"

namespace twite::detail {
namespace {

thread_local ScratchStack* lent = nullptr;

ScratchStack& current_stack() {
  if (lent != nullptr) return *lent;
  thread_local ScratchStack own;
  return own;
}

}  // namespace

void* push_scratch(int64_t count, size_t element_size) {
  const int64_t bytes = checked_mul(count, static_cast<int64_t>(element_size));
  require(bytes >= 0 && bytes <= kMaxTensorBytes,
          "{} bytes of working memory are more than the limit", bytes);
  auto& [buffers, depth] = current_stack();
  if (depth == buffers.size()) buffers.emplace_back();
  buffers[depth].reserve(static_cast<size_t>(bytes));
  return buffers[depth++].data();
}

void pop_scratch() { --current_stack().depth; }

}  // namespace twite::detail

namespace twite {

ScratchScope::ScratchScope(ScratchStack& stack) : outer_(std::exchange(detail::lent, &stack)) {}

ScratchScope::~ScratchScope() { detail::lent = outer_; }

}  // namespace twite
