// Finds the narrow numbers behind float weights, so that a file can store those.
#pragma once

#include "twite/constant.h"

namespace twite {

// The f16 or quantized constant that an f32 one was widened from, moved as that has been since.
// Null if there is none.
Constant::Ptr compact_form(const Constant& reals);

}  // namespace twite
