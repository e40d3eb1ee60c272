// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "twite/tensor.h"

namespace twite::cli {

Tensor decode_npy(std::string_view bytes);  // Of any version, axis order and byte order.
std::string encode_npy(const ConstView& view);

}  // namespace twite::cli
