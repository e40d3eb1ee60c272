#include "backends/cpu/narrower.h"

#include <algorithm>
#include <utility>

#include "base/buffer.h"
#include "base/sizes.h"

namespace twite::cpu {

// Leaves room for one value down to -80, or two that add up to 96: about equally rare.
uint8_t Narrower::base_for(int32_t zero_point) {
  return static_cast<uint8_t>(std::clamp(zero_point - 80, 0, 127));
}

Narrower::Narrower(const NarrowGemmKernels& kernels, const Packing& packing, int32_t zero_point,
                   int64_t pixels, int64_t input_bytes)
    : kernels_(&kernels), limits_(packing.limits_offset()) {
  const int64_t words = packing.words(), vector = kernels.lanes * 4;
  prototype_.base = base_for(zero_point);
  prototype_.centre = static_cast<uint8_t>(zero_point - prototype_.base);
  // A listed word costs about four plain ones, so with a longer list a second product is faster.
  prototype_.capacity = std::min<int64_t>(pixels * words / 4, 8192) + kernels.lanes;
  const auto reserve = [this](int64_t bytes) {
    return std::exchange(end_, checked_size(end_ + round_up(bytes, kAlignment)));
  };
  reserve(input_bytes + kAlignment);
  cut_ = reserve(input_bytes + kAlignment);
  excess_ = reserve(prototype_.capacity * sizeof(Excess));
  risky_ = reserve(pixels * sizeof(uint32_t));
  start_offsets_ = reserve(pixels * sizeof(uint32_t));
  starts_ = reserve((4 + pixels) * kStartVectors * vector);
  group_sums_ = reserve(words / kGroupWords * kernels.best_vectors * vector);
}

void Narrower::narrow(GemmTask& task, int64_t input_bytes, const std::byte* packed,
                      std::byte* scratch, Narrowing& narrowing) const {
  narrowing = prototype_;
  narrowing.limits = limits_ ? reinterpret_cast<const int32_t*>(packed + limits_) : nullptr;
  narrowing.kept = scratch;
  narrowing.cut = scratch + cut_;
  narrowing.excess = reinterpret_cast<Excess*>(scratch + excess_);
  narrowing.risky = reinterpret_cast<uint32_t*>(scratch + risky_);
  narrowing.start_offsets = reinterpret_cast<uint32_t*>(scratch + start_offsets_);
  narrowing.starts = scratch + starts_;
  narrowing.group_sums = scratch + group_sums_;
  kernels_->narrow(task, input_bytes, narrowing);
}

}  // namespace twite::cpu
