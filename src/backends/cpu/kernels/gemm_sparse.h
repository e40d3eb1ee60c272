#pragma once

#include "backends/cpu/kernels/gemm.h"

// Float products that skip the zeros which a ReLU leaves in their input. One pixel at a time meets
// several of the usual panels, a stretch of depth at a time, so that the weights stay in the
// first-level cache. The sums keep their order, so results are those of the dense tiles.

namespace twite::cpu {

// The inputs of a task that are not zero, by stretch of depth and then by pixel.
struct Nonzeros {
  float* values;   // Each stretch has room for pixels * stretch + kGatherSlack,
  uint32_t* rows;  // here too: the offset of each value's weights within the stretch.
  uint32_t* ends;  // Where each pixel's values stop.
};
constexpr int kGatherSlack = 16;

struct SparseGemmKernels {
  static constexpr int kMaxPanels = 6;

  int min_panels, max_panels;  // Both 0 where loads are too scarce for this to pay.
  int stretch;                 // In words. Each run starts a new one.
  // Returns false at once if a sample shows more than this share of the input not to be zero.
  bool (*gather)(const GemmTask&, const Nonzeros&, float max_density);
  // By count, for consecutive panels of `best_vectors`. `sums` has room for all their output.
  void (*multiply[kMaxPanels + 1])(const GemmTask&, const Nonzeros&, float* sums);
};

}  // namespace twite::cpu
