// What a model remembers between runs, as the file's variables.
#pragma once

#include "formats/tflite/write/subgraph.h"

namespace twite::tflite::writer {

// Adds the state as it is before a run.
std::vector<Value> read_state(Subgraph& main, std::span<const Tensor> initial);

// Once the graph has its outputs, has it keep the state `after` the run. An LSTM that alone knows
// its state becomes the fused operator. The rest are resource variables, set first by a CALL_ONCE.
void keep_state(Subgraph& main, std::span<const Tensor> initial, Values before, Values after);

}  // namespace twite::tflite::writer
