// Changes of element type.
#include "library/catalogue/entry.h"
#include "ops/arithmetic.h"
#include "twite/ops/binary.h"
#include "twite/ops/convert.h"

namespace twite::catalogue {
namespace {

Element target(Call call) { return call.element("dtype").value_or(DType::kF32); }

Value cast_to(Call call) {
  using enum ops::Binary::Function;
  const DType from = call[0].dtype(), to = target(call).dtype();
  require(!target(call).is_quantized(), "dtype is quantized; use quantize");
  const bool wraps = call.choice<bool>("overflow");
  require(!wraps || !is_float(from) || !is_integer(to), "floats cannot wrap");
  const auto convert = wraps ? cast : saturating_cast;
  const Value x = bitcast(call[0], from);
  const int64_t shift = call.integer("shift_bits");
  if (shift == 0) return convert(x, to);

  require(is_integer(from) && is_integer(to) && size_of(from) != size_of(to),
          "a shift needs integers of two widths, not {} and {}", from, to);
  require(shift > 0 && shift < 8, "the shift {} is not from 0 to 7", shift);
  const auto shifted = [&](ops::Binary::Function function, Value y) {
    return binary(function, y, scalar_like(y, static_cast<double>(shift)));
  };
  // A wider type has 8 more bits at least, so the shift loses none.
  return size_of(to) > size_of(from) ? shifted(kShiftLeft, convert(x, to))
                                     : convert(shifted(kShiftRight, x), to);
}

}  // namespace

void add_conversions(Catalogue& catalogue) {
  catalogue.add(
      "cast",
      "Stored numbers as another type. Floats round towards zero. Integers shift left as they "
      "widen, and right as they narrow.",
      "x",
      {element("dtype"), choice("overflow", {"saturate", "wrap"}),
       integer("shift_bits", int64_t{0})},
      cast_to);
  catalogue.add("quantize", "Floats or quantized numbers as the nearest of a quantized type.", "x",
                {element("dtype")}, [](Call call) {
                  require(target(call).is_quantized(), "dtype has no scale; use cast");
                  return quantize(call[0], target(call));
                });
  catalogue.add("dequantize", "Quantized numbers as floats; float32 by default.", "x",
                {element("dtype", kOpen)}, [](Call call) {
                  require(is_float(target(call).dtype()), "{} is not a float type", target(call));
                  return cast(emit(ops::Dequantize{}, {call[0]}), target(call).dtype());
                });
}

}  // namespace twite::catalogue
