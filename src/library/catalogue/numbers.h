// How entries treat real numbers of any element type.
#pragma once

#include "library/catalogue/entry.h"

namespace twite::catalogue {

// Arithmetic of several steps that rounds once: `build` gets quantized operands and 16-bit floats
// as f32. The result is like the first operand or, if that is quantized, as `dtype` says.
Value in_reals(Call call, const std::function<Value(Values)>& build);

// Throws unless `element` can hold the setting: floats and quantized types round, integers do not.
void require_fits(std::string_view name, double number, const Element& element);

// The setting `name` as a constant of rank 0.
Value scalar(Call call, std::string_view name, const Element& element);

}  // namespace twite::catalogue
