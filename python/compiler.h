// Conversion and quantization, which twite.convert and twite.quantize wrap.
#pragma once

#include <nanobind/nanobind.h>

namespace twite::python {

void define_compiler(nanobind::module_& scope);

}  // namespace twite::python
