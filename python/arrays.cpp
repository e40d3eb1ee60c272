#include "arrays.h"

#include <cstring>

// NumPy's own interface takes a tenth of the time of DLPack or the buffer protocol.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace twite::python {
namespace {

struct Correspondence {
  DType dtype;
  int number;
};

constexpr Correspondence kBuiltinTypes[] = {
    {DType::kF32, NPY_FLOAT32}, {DType::kI8, NPY_INT8},     {DType::kU8, NPY_UINT8},
    {DType::kI16, NPY_INT16},   {DType::kU16, NPY_UINT16},  {DType::kI32, NPY_INT32},
    {DType::kU32, NPY_UINT32},  {DType::kI64, NPY_INT64},   {DType::kU64, NPY_UINT64},
    {DType::kF16, NPY_FLOAT16}, {DType::kF64, NPY_FLOAT64}, {DType::kC64, NPY_COMPLEX64},
    {DType::kBool, NPY_BOOL},
};

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

DType element_type(PyArrayObject* array) {
  const int actual = PyArray_TYPE(array);
  for (const auto& [dtype, number] : kBuiltinTypes) {
    if (actual == number) return dtype;
  }
  // What remains goes by name: bfloat16, and aliases such as long long.
  const nb::handle descriptor(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
  const nb::str name(descriptor.attr("name"));
  for (const auto& entry : kBuiltinTypes) {
    if (to_string(entry.dtype) == name.c_str()) return entry.dtype;
  }
  require(to_string(DType::kBF16) == name.c_str(), "arrays of {} are not supported", name.c_str());
  return DType::kBF16;
}

nb::object as_dense_array(nb::handle object) {
  if (PyArray_Check(object.ptr()) &&
      PyArray_ISCARRAY_RO(reinterpret_cast<PyArrayObject*>(object.ptr()))) {
    return nb::borrow(object);
  }
  try {
    // The byte order of a buffer is known only once it is an array, hence the two steps.
    const nb::object array = checked(PyArray_FROM_O(object.ptr()));
    return checked(PyArray_FROM_OF(array.ptr(), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
    fail("not an array: {}", nb::str(error.value()).c_str());
  }
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

ConstView view_of(nb::handle object, nb::object& owner) {
  owner = as_dense_array(object);
  auto* array = reinterpret_cast<PyArrayObject*>(owner.ptr());
  ConstView view{{element_type(array)}, PyArray_DATA(array)};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    view.type.shape.push_back(PyArray_DIM(array, axis));
  }
  return view;
}

nb::object to_array(const ConstView& view) {
  npy_intp dims[kMaxRank];
  std::copy(view.shape().begin(), view.shape().end(), dims);
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(to_numpy(view.dtype()).release().ptr());
  nb::object result = checked(PyArray_Empty(view.type.rank(), dims, descriptor, /*fortran=*/0));
  auto* array = reinterpret_cast<PyArrayObject*>(result.ptr());
  if (const size_t size = PyArray_NBYTES(array)) std::memcpy(PyArray_DATA(array), view.data, size);
  return result;
}

nb::object to_numpy(DType dtype) {
  for (const auto& entry : kBuiltinTypes) {
    if (entry.dtype == dtype) {
      return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(entry.number)));
    }
  }
  if (dtype != DType::kBF16) return nb::none();
  try {
    const nb::object scalar_type = nb::module_::import_("ml_dtypes").attr("bfloat16");
    return nb::module_::import_("numpy").attr("dtype")(scalar_type);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    unsupported("NumPy has no bfloat16 of its own: pip install ml_dtypes");
  }
}

}  // namespace twite::python
