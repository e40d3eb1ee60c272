// A model's output as a picture.
#pragma once

#include <string>

#include "twite/tensor.h"

namespace twite::cli {

// Whether, but for axes of size 1, it is [height, width] with or without channels on either side.
bool is_picture(const Shape& shape);

// Grey for one channel, colour for three or four, and a colour for each class for any other number
// of channels or for plain wide integers. A note says which.
std::string encode_png(const ConstView& output, const std::string& name);

}  // namespace twite::cli
