// Tensors to and from NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>

#include "twite/operator.h"

namespace twite::python {

namespace nb = nanobind;

void import_numpy();  // Comes before any of the functions below.

// Views anything that numpy.asarray takes, in its own data type, for as long as `owner` is held.
// Data is copied only if it is strided, misaligned or of the other byte order.
ConstView view_of(nb::handle object, nb::object& owner);

// An array as an operator sees it.
struct Array {
  nb::object owner;
  TensorSpec spec;
  void* memory = nullptr;

  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(memory), spec.bytes()}; }
};

// Like view_of, except that strides of whole elements are kept unless it must be `dense`.
Array array_of(nb::handle object, bool dense);
Array new_array(const Type& type);  // Uninitialised.
bool is_array(nb::handle object);
bool is_numpy(nb::handle object);  // An array, or one of NumPy's scalars.
bool is_writable_array(nb::handle object);

nb::object to_array(const ConstView& view);  // A copy.
nb::object to_numpy(DType dtype);
DType from_numpy(nb::handle dtype);  // Anything that numpy.dtype takes.

}  // namespace twite::python
