// Changes of element type.
#pragma once

#include <functional>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

// Converts stored numbers, ignoring any quantization. Floats become integers by rounding towards
// zero and saturating, with NaN as zero; integers wrap.
struct Cast {
  static constexpr std::string_view kName = "cast";
  static constexpr Traits kTraits = {.elementwise = true, .lazy = true};

  DType dtype;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// From floats, or from another quantization, to the nearest value of `output`.
struct Quantize {
  static constexpr std::string_view kName = "quantize";
  static constexpr Traits kTraits = {.elementwise = true, .lazy = true};

  Element output;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// From quantized values to f32.
struct Dequantize {
  static constexpr std::string_view kName = "dequantize";
  static constexpr Traits kTraits = {.elementwise = true, .lazy = true};

  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// Reads the same bytes as `output`: attaches or drops a quantization, or changes the data type.
// A narrower type adds a last axis, and a wider one takes it away.
struct Bitcast {
  static constexpr std::string_view kName = "bitcast";
  static constexpr Traits kTraits = {.keeps_bytes = true, .lazy = true};

  Element output;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

// Each of these adds nothing if `x` already has the type.
Value cast(Value x, DType dtype);
Value quantize(Value x, const Element& output);
Value dequantize(Value x);
Value bitcast(Value x, const Element& output);
Value convert(Value x, const Element& output);  // Keeps real values, by whichever it takes.

// Builds an integer operator from float ones: `build` gets the operands dequantized, and its
// result is converted to `output`. The bytes are the same on every back end (see Origin::exact).
Value through_float(Values operands, const Element& output,
                    const std::function<Value(Values)>& build);

}  // namespace twite
#pragma GCC visibility pop
