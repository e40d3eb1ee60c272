#pragma once

#include "backends/cpu/kernels/epilogue.h"

namespace twite::cpu {

// One time step of some blocks of hidden units, for every sequence. A block is one vector wide, and
// the states' rows are padded to whole blocks.
struct CellStep {
  // For each block: its gates' biases, then their weights for each hidden unit, a vector a gate.
  const float* weights;
  const float* projected;  // [sequences, gates, width]
  const float* hidden;
  float *next, *cell;  // The next hidden state; an LSTM's cell, which is updated in place.
  float* output;       // [sequences, width]
  ptrdiff_t sequences, width, padded_width;
  FloatRange cell_range;
};

struct RecurrentKernels {
  using Kernel = void (*)(const CellStep&, ptrdiff_t first_block, ptrdiff_t last_block);

  int lanes;
  Kernel lstm, gru;
};

}  // namespace twite::cpu
