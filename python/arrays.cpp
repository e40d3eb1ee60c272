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

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

DType element_type(PyArray_Descr* type) {
  for (const auto& [dtype, number] : kBuiltinTypes) {
    if (type->type_num == number) return dtype;
  }
  // What remains goes by name: bfloat16, and aliases such as long long.
  const nb::handle descriptor(reinterpret_cast<PyObject*>(type));
  const nb::str name(descriptor.attr("name"));
  for (const auto& entry : kBuiltinTypes) {
    if (to_string(entry.dtype) == name.c_str()) return entry.dtype;
  }
  require(to_string(DType::kBF16) == name.c_str(), "arrays of {} are not supported", name.c_str());
  return DType::kBF16;
}

Type type_of(PyArrayObject* array) {
  Type type{element_type(PyArray_DESCR(array))};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    type.shape.push_back(PyArray_DIM(array, axis));
  }
  return type;
}

bool has_element_strides(PyArrayObject* array) {
  const npy_intp size = PyArray_ITEMSIZE(array);
  return size > 0 && PyArray_ISBEHAVED_RO(array) &&
         std::all_of(PyArray_STRIDES(array), PyArray_STRIDES(array) + PyArray_NDIM(array),
                     [&](npy_intp stride) { return stride % size == 0; });
}

nb::object as_dense_array(nb::handle object) {
  if (is_array(object) && PyArray_ISCARRAY_RO(as_array(object))) return nb::borrow(object);
  try {
    // The byte order of a buffer is known only once it is an array, hence the two steps.
    const nb::object array = !is_array(object) && nb::hasattr(object, "__dlpack__")
                                 ? nb::module_::import_("numpy").attr("from_dlpack")(object)
                                 : checked(PyArray_FROM_O(object.ptr()));
    return checked(PyArray_FROM_OF(array.ptr(), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED));
  } catch (const nb::python_error& error) {
    const auto is_thrown = [&](PyObject* type) { return error.matches(type); };
    const std::array refusals{PyExc_BufferError, PyExc_RuntimeError, PyExc_TypeError,
                              PyExc_ValueError};
    if (std::ranges::none_of(refusals, is_thrown)) throw;
    fail("not an array: {}", nb::str(error.value()).c_str());
  }
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

ConstView view_of(nb::handle object, nb::object& owner) {
  owner = as_dense_array(object);
  return {type_of(as_array(owner)), PyArray_DATA(as_array(owner))};
}

Array array_of(nb::handle object, bool dense) {
  const bool stays = !dense && is_array(object) && has_element_strides(as_array(object));
  Array result{stays ? nb::borrow(object) : as_dense_array(object)};
  PyArrayObject* array = as_array(result.owner);
  TensorSpec& spec = result.spec = type_of(array);
  const npy_intp size = PyArray_ITEMSIZE(array);
  for (int axis = 0; !PyArray_IS_C_CONTIGUOUS(array) && axis < spec.type.rank(); ++axis) {
    const int64_t stride = PyArray_STRIDE(array, axis) / size;
    spec.strides.push_back(stride);
    if (stride < 0) spec.offset -= stride * (spec.type.shape[axis] - 1);
  }
  result.memory = PyArray_BYTES(array) - spec.offset * size;
  return result;
}

Array new_array(const Type& type) {
  npy_intp dims[kMaxRank];
  std::copy(type.shape.begin(), type.shape.end(), dims);
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(to_numpy(type.dtype()).release().ptr());
  const nb::object array = checked(PyArray_Empty(type.rank(), dims, descriptor, /*fortran=*/0));
  return {array, type, PyArray_DATA(as_array(array))};
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

bool is_numpy(nb::handle object) {
  return is_array(object) || PyArray_IsScalar(object.ptr(), Generic);
}

bool is_writable_array(nb::handle object) {
  return is_array(object) && PyArray_ISWRITEABLE(as_array(object));
}

nb::object to_array(const ConstView& view) {
  const Array array = new_array(view.type);
  if (const size_t size = view.type.bytes()) std::memcpy(array.memory, view.data, size);
  return array.owner;
}

DType from_numpy(nb::handle dtype) {
  PyArray_Descr* type = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &type) == NPY_FAIL) {
    PyErr_Clear();
    fail("{} is not a data type", nb::repr(dtype).c_str());
  }
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(type));
  return element_type(type);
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
