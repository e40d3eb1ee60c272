#include "backends/cpu/sparse_input.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/sizes.h"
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
  const int64_t depth = packing.run_words(), panels = std::ssize(packing.panels());
  if (table.width != packing.panels()[0].channels || depth < 48 || max_pixels < kMinPixels) return;
  kernels_ = &table;
  if (panels >= table.min_panels) {
    const int64_t stretches = runs * ceil_div(depth, table.stretch);
    rows_ = checked_size(
        round_up(stretches * (max_pixels * table.stretch + kGatherSlack) * 4, kAlignment));
    ends_ = 2 * rows_;
    sums_ = checked_size(ends_ + round_up(stretches * max_pixels * 4, kAlignment));
    scratch_bytes_ = checked_size(sums_ + max_pixels * table.max_panels * table.width * 4);
  } else if (suits_tiles(panels, runs, depth, max_pixels)) {  // Its list takes less room.
    scratch_bytes_ =
        checked_size((1 + ceil_div(max_pixels, table.tile_rows) * (1 + depth) + kGatherSlack) * 4);
  } else {
    kernels_ = nullptr;
  }
}

bool SparseInput::suits_tiles(int64_t panels, int64_t runs, int64_t depth, int64_t pixels) const {
  const int64_t shorter = kernels_->tile_rows - 1;
  return panels * kernels_->width >= 32 && runs == 1 && depth >= 128 && pixels >= shorter * shorter;
}

// Costs are shares of the dense time, and a listed value costs a load besides those of its weights.
// By tile, leaving the loop costs 6 words, and listing as much as 2.5 channels. By pixel, leaving
// costs 14 words of each stretch, and gathering 12 channels.
SparseInput::Method SparseInput::choose(const GemmTask& task, int64_t panels) const {
  if (task.pixels < kMinPixels) return Method::kDense;
  const auto per = [](float amount, int64_t count) { return amount / static_cast<float>(count); };
  const int64_t channels = panels * kernels_->width;
  float by_tile = 1, by_pixel = 1;
  if (suits_tiles(panels, task.runs, task.run_words, task.pixels)) {
    by_tile = kernels_->density(task, kernels_->tile_rows) / 0.95F + per(6, task.run_words) +
              per(2.5F, channels);
  }
  if (panels >= kernels_->min_panels) {
    by_pixel = kernels_->density(task, 1) / 0.9F + per(14, kernels_->stretch) + per(12, channels);
  }
  if (std::min(by_tile, by_pixel) > 0.97F) return Method::kDense;
  return by_tile < by_pixel ? Method::kByTile : Method::kByPixel;
}

// As many as can be, but not so as to leave too few for another group.
int64_t SparseInput::next_group(int64_t panels) const {
  const int64_t least = kernels_->min_panels, most = kernels_->max_panels;
  if (panels < least) return 0;
  return std::min(most, panels >= 2 * least ? panels - least : panels);
}

}  // namespace twite::cpu
