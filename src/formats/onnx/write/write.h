// Writes a model as ONNX.
#pragma once

#include <functional>

#include "formats/export.h"

namespace twite::onnx {

// ONNX puts channels first, so each windowed operator gains a transpose on either side. `tidy`
// gets that graph, to move and cancel them.
Exported write(const Model& model, const std::function<void(Graph&)>& tidy);

}  // namespace twite::onnx
