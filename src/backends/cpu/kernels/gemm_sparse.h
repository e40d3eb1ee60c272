#pragma once

#include "backends/cpu/kernels/gemm.h"

// Float products that skip the zeros which a ReLU leaves in their input, in two ways. By pixel, one
// at a time meets several of the usual panels, a stretch of depth at a time, so that the weights
// stay in the first-level cache. By tile, the usual tiles pass over the channels that are zero in
// all of their pixels. The sums keep their order, so results are those of the dense tiles.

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

  int width, tile_rows;  // Of the main tile. Both 0 where loads are too scarce for this to pay.
  // From a sample, the share of channels in which any of `rows` neighbouring pixels is not zero.
  float (*density)(const GemmTask&, int rows);

  // By tile, for one run and at least (tile_rows - 1)^2 pixels. A list has the number of all its
  // entries, and then for each tile their number and the entries: offsets into a pixel's input.
  void (*list)(const GemmTask&, uint32_t* list);
  void (*multiply_listed)(const GemmTask&, const uint32_t* list);

  // By pixel.
  int min_panels, max_panels;
  int stretch;  // In words. Each run starts a new one.
  void (*gather)(const GemmTask&, const Nonzeros&);
  // By count, for consecutive panels of `best_vectors`. `sums` has room for all their output.
  void (*multiply[kMaxPanels + 1])(const GemmTask&, const Nonzeros&, float* sums);
};

}  // namespace twite::cpu
