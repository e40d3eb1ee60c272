// Checks and pictures of models, which twite._explain wraps.
#pragma once

#include <nanobind/nanobind.h>

namespace twite::python {

void define_explain(nanobind::module_& scope);

}  // namespace twite::python
