// Models, sessions and devices.
#pragma once

#include <nanobind/nanobind.h>

namespace twite::python {

void define_sessions(nanobind::module_& scope);

}  // namespace twite::python
