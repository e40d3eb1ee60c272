// The compact forms in which a file may store weights. Each is decoded only when it is loaded.
#pragma once

#include "formats/tflite/file.h"

namespace twite::tflite {

// Integers of 2 or 4 bits, the first in the low bits of a byte, as `type`, which has 8.
Constant::Ptr unpacked(const Constant::Ptr& bytes, const Type& type, int bits, bool is_signed);

// How many elements a sparse tensor stores. Throws if its indices are inconsistent.
int64_t count_listed(const Shape& shape, const schema::SparsityParameters& format);

// The tensor of `type` whose listed elements are `values`. `file` keeps `format` alive.
Constant::Ptr densified(const Constant::Ptr& values, const Type& type,
                        const schema::SparsityParameters& format, const File& file);

// Floats from integers with a scale, and maybe a zero point, for each block.
Constant::Ptr dequantized(const Constant::Ptr& stored, const Shape& block,
                          const Constant::Ptr& scales, const Constant::Ptr& zero_points);

}  // namespace twite::tflite
