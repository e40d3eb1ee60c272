// Decides which panels of a float product skip the zeros of its input, and runs them.
#pragma once

#include <span>

#include "backends/cpu/kernels/gemm_sparse.h"
#include "backends/cpu/packing.h"
#include "twite/graph.h"

namespace twite::cpu {

// Whether a ReLU, or a clamp like it, made the value.
bool is_rectified(Value value);

class SparseInput {
 public:
  SparseInput() = default;  // Never skips.
  SparseInput(const Packing& packing, int64_t runs, int64_t max_pixels, Isa isa);

  size_t scratch_bytes() const { return sums_ + sums_bytes_; }

  // Computes the leading panels if that is faster than dense tiles, and returns how many.
  // aim(panel) points `task` at one panel's weights and output.
  template <class Aim>
  size_t run(GemmTask& task, std::span<const Packing::Panel> panels, std::byte* scratch,
             Aim aim) const {
    if (!kernels_) return 0;
    const int64_t width = panels[0].channels,
                  count = std::ssize(panels) - (panels.back().channels != width);
    const Nonzeros nonzeros{reinterpret_cast<float*>(scratch),
                            reinterpret_cast<uint32_t*>(scratch + rows_),
                            reinterpret_cast<uint32_t*>(scratch + ends_)};
    if (task.pixels < kMinPixels || count < kernels_->min_panels ||
        !kernels_->gather(task, nonzeros, max_density(count * width))) {
      return 0;
    }
    int64_t done = 0;
    while (const int64_t group = next_group(count - done)) {
      aim(panels[done]);
      task.channels = group * width;
      kernels_->multiply[group](task, nonzeros, reinterpret_cast<float*>(scratch + sums_));
      done += group;
    }
    return done;
  }

 private:
  static constexpr int64_t kMinPixels = 24;  // That repay bringing the weights into the cache.

  float max_density(int64_t channels) const;
  int64_t next_group(int64_t panels) const;

  const SparseGemmKernels* kernels_ = nullptr;
  size_t rows_ = 0, ends_ = 0, sums_ = 0, sums_bytes_ = 0;  // In scratch, after the values.
};

}  // namespace twite::cpu
