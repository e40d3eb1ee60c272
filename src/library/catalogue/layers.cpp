#include "library/catalogue/layers.h"

namespace twite::catalogue {

Clamp clamp_of(Call call, std::string_view name) {
  if (!call.has(name)) return {};
  const std::vector<double>& limits = call.reals(name);
  require(limits.size() == 2 && limits[0] <= limits[1], "{} must be a least and a greatest value",
          name);
  return {static_cast<float>(limits[0]), static_cast<float>(limits[1])};
}

float epsilon_of(Call call) {
  require(call.real("epsilon") >= 0, "epsilon is {}", call.real("epsilon"));
  return call.real("epsilon");
}

std::vector<Parameter> with_window(const std::vector<Parameter>& others) {
  std::vector<Parameter> all = {integers("strides", 1), integers("dilations", 1),
                                choice("padding", {"explicit", "same_upper", "same_lower"}),
                                integers("pad_before", 0), integers("pad_after", 0)};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

int spatial_rank(Value x) {
  require(x.rank() >= 3 && x.rank() <= kMaxSpatialRank + 2,
          "{} is not a batch, 1 to {} spatial axes and channels", x.shape(), kMaxSpatialRank);
  return x.rank() - 2;
}

Window window_of(Call call) {
  const int rank = spatial_rank(call[0]);
  return {.strides = call.dims("strides", rank), .dilations = call.dims("dilations", rank)};
}

Padding padding_of(Call call) {
  const int rank = spatial_rank(call[0]);
  const Padding given = Padding::of(call.dims("pad_before", rank), call.dims("pad_after", rank));
  const int kind = call.choice<int>("padding");
  if (kind == 0) return given;
  require(given.before == Dims::filled(rank, 0) && given.after == given.before,
          "pad_before and pad_after need explicit padding");
  return kind == 1 ? Padding::same_upper() : Padding::same_lower();
}

void require_shape(Value operand, std::string_view name, const Shape& shape) {
  if (operand && operand.shape() != shape) {
    fail("the shape of {} is {}, not {}", name, operand.shape(), shape);
  }
}

Value reals_of(Value operand, Value like) {
  if (!operand) return {};
  if (operand.element().is_quantized()) operand = dequantize(operand);
  require(is_float(operand.dtype()), "{} is neither of floats nor quantized", operand.type());
  return like ? cast(operand, like.dtype()) : widen(operand);
}

Value float_layer(Call call, const std::function<Value(Value)>& build) {
  const Element output = call.element("dtype").value_or(call[0].element());
  return through_float(call.operands().first(1), output, [&](Values first) {
    const Value x = reals_of(first[0]);
    require(is_float(output.dtype()) || output.is_quantized(), "it cannot give plain {}", output);
    return build(x);
  });
}

}  // namespace twite::catalogue
