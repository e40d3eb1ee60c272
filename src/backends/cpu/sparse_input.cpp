#include "backends/cpu/sparse_input.h"

#include <algorithm>

#include "base/buffer.h"
#include "twite/ops.h"

namespace twite::cpu {

bool is_rectified(Value value) {
  const Node* node = value.producer();
  if (!node || value.dtype() != DType::kF32) return false;
  if (const auto* op = node->as<ops::Conv>()) return op->clamp.min == 0;
  if (const auto* op = node->as<ops::MatMul>()) return op->clamp.min == 0;
  if (const auto* op = node->as<ops::Binary>()) return op->clamp.min == 0;
  if (const auto* op = node->as<ops::Unary>())
    return op->function == ops::Unary::Function::kClamp && op->alpha == 0;
  const auto is_rectified_part = [](Value part) {
    return part.producer() && !part.producer()->as<ops::Concat>() && is_rectified(part);
  };
  return node->as<ops::Concat>() &&
         std::any_of(node->operands().begin(), node->operands().end(), is_rectified_part);
}

SparseInput::SparseInput(const Packing& packing, int64_t runs, int64_t max_pixels, Isa isa) {
  const auto& table = kernels<SparseGemmKernels>(isa);
  if (table.min_panels == 0 || std::ssize(packing.panels()) < table.min_panels ||
      packing.run_words() < 48 || max_pixels < kMinPixels) {
    return;
  }
  kernels_ = &table;
  const int64_t stretches = runs * ceil_div(packing.run_words(), table.stretch);
  rows_ = round_up(stretches * (max_pixels * table.stretch + kGatherSlack) * 4, kAlignment);
  ends_ = 2 * rows_;
  sums_ = ends_ + round_up(stretches * max_pixels * 4, kAlignment);
  sums_bytes_ = max_pixels * table.max_panels * packing.panels()[0].channels * 4;
}

// As shares of the dense time: leaving a pixel's loop costs 14 words of each stretch, gathering as
// much as 12 channels, and each value a load besides those of its weights.
float SparseInput::max_density(int64_t channels) const {
  return 0.9F * (0.97F - 14.0F / static_cast<float>(kernels_->stretch) -
                 12.0F / static_cast<float>(channels));
}

// As many as can be, but not so as to leave too few for another group.
int64_t SparseInput::next_group(int64_t panels) const {
  const int64_t least = kernels_->min_panels, most = kernels_->max_panels;
  if (panels < least) return 0;
  return std::min(most, panels >= 2 * least ? panels - least : panels);
}

}  // namespace twite::cpu
