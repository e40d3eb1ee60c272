// Tensors to and from NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>

#include "twite/tensor.h"

namespace twite::python {

namespace nb = nanobind;

void import_numpy();  // Comes before any of the functions below.

// Views anything that numpy.asarray takes, in its own data type, for as long as `owner` is held.
// Data is copied only if it is strided, misaligned or of the other byte order.
ConstView view_of(nb::handle object, nb::object& owner);

nb::object to_array(const ConstView& view);  // A copy.
nb::object to_numpy(DType dtype);

}  // namespace twite::python
