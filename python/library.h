// The operator library, which twite.ops wraps.
#pragma once

#include <nanobind/nanobind.h>

namespace twite::python {

void define_library(nanobind::module_& scope);

}  // namespace twite::python
