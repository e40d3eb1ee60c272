// What the families of neural-network layers share.
#pragma once

#include "library/catalogue/entry.h"
#include "ops/builders.h"
#include "twite/ops.h"

namespace twite::catalogue {

// The least and the greatest real value, from a setting of two numbers that may be left open.
Clamp clamp_of(Call call, std::string_view name = "clamp");
float epsilon_of(Call call);

// `others`, after the settings that place a window: strides, dilations and padding.
std::vector<Parameter> with_window(const std::vector<Parameter>& others);
int spatial_rank(Value x);  // Of [N, spatial..., C].
Window window_of(Call call);
Padding padding_of(Call call);

// Throws unless the operand is absent or has the shape.
void require_shape(Value operand, std::string_view name, const Shape& shape);

// The real values of an operand, if it is there, as floats of at least 32 bits or as `like`'s.
Value reals_of(Value operand, Value like = {});

// Builds a layer from the reals of its first operand. The result is like that, or as `dtype` says.
Value float_layer(Call call, const std::function<Value(Value)>& build);

}  // namespace twite::catalogue
