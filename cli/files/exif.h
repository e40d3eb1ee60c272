// Cameras store a photo as their sensor saw it, with a tag that says which way is up.
#pragma once

#include <string_view>

#include "twite/tensor.h"

namespace twite::cli {

// The pixels, [height, width, channels], as the JPEG file that they came from asks to be shown.
Tensor upright(Tensor pixels, std::string_view file);

}  // namespace twite::cli
