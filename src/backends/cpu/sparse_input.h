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

  size_t scratch_bytes() const { return scratch_bytes_; }

  // Computes the leading panels if that is faster than dense tiles, and returns how many.
  // aim(panel) points `task` at one panel's weights and output.
  template <class Aim>
  size_t run(GemmTask& task, std::span<const Packing::Panel> panels, std::byte* scratch,
             Aim aim) const {
    if (!kernels_) return 0;
    const int64_t width = kernels_->width,
                  count = std::ssize(panels) - (panels.back().channels != width);
    const Method method = choose(task, count);
    if (method == Method::kDense) return 0;
    if (method == Method::kByTile) {
      auto* const list = reinterpret_cast<uint32_t*>(scratch);
      kernels_->list(task, list);
      for (const Packing::Panel& panel : panels.first(count)) {
        aim(panel);
        kernels_->multiply_listed(task, list);
      }
      return count;
    }
    const Nonzeros nonzeros{reinterpret_cast<float*>(scratch),
                            reinterpret_cast<uint32_t*>(scratch + rows_),
                            reinterpret_cast<uint32_t*>(scratch + ends_)};
    kernels_->gather(task, nonzeros);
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

  enum class Method : uint8_t { kDense, kByTile, kByPixel };

  bool suits_tiles(int64_t panels, int64_t runs, int64_t depth, int64_t pixels) const;
  Method choose(const GemmTask& task, int64_t panels) const;
  int64_t next_group(int64_t panels) const;

  const SparseGemmKernels* kernels_ = nullptr;
  size_t rows_ = 0, ends_ = 0, sums_ = 0;  // In scratch, after the values.
  size_t scratch_bytes_ = 0;
};

}  // namespace twite::cpu
