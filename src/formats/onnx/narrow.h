// The data types of 8 bits or fewer that Twite reads as weights, but does not compute in.
#pragma once

#include "twite/constant.h"

namespace twite::onnx {

struct NarrowType {
  enum class Kind : uint8_t {
    kSigned,
    kUnsigned,
    // Floats, by their special values.
    kFinite,        // None.
    kLastIsNan,     // The largest magnitude is NaN.
    kUnsignedZero,  // Negative zero is NaN.
    kIeee,
  };

  static const NarrowType* find(int64_t data_type);  // Null for any other type.

  DType wide() const;  // Holds every value exactly.
  double decode(int code) const;

  // The elements that bytes hold, low bits first. They are unpacked when they are needed.
  Constant::Ptr unpack(const Constant::Ptr& bytes, const Shape& shape) const;

  int64_t data_type;
  int bits;
  Kind kind;
  int mantissa_bits = 0;
  int bias = 0;
};

}  // namespace twite::onnx
