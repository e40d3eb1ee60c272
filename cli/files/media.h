// Pictures and sound, fitted to a model's input.
#pragma once

#include <string_view>
#include <vector>

#include "options.h"

namespace twite::cli {

// Stretched or letterboxed to the input's height and width, with its channels and their place.
Tensor decode_picture(std::string_view bytes, const TensorInfo& input,
                      const PictureOptions& options);

// Mixed down to one channel, and cut or padded with silence to the input's length.
Tensor decode_sound(std::string_view bytes, const TensorInfo& input);

// A tensor that stands for these real numbers, as nearly as its type allows.
Tensor nearest_tensor(const Type& type, std::vector<double> reals);

}  // namespace twite::cli
