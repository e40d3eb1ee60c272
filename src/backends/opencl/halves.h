// The rewrites that store tensors as f16.
#pragma once

#include <functional>

#include "twite/graph.h"

namespace twite::opencl {

// Stores the operands and results of products, and of the nodes that follow them, as f16, with
// casts at the edges. A node stays f32 unless `on_device` holds for it in both types.
void store_as_halves(Graph& graph, const std::function<bool(const Node&)>& on_device);

// For single operators. A product whose operands and result were all f16 before the passes widened
// them is narrowed again, which loses nothing and lets it use tensor cores.
void restore_halves(Graph& graph, const std::function<bool(const Node&)>& on_device);

}  // namespace twite::opencl
