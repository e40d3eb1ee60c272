// The extension twite._core. The package wraps it, and turns the dicts that it returns into
// classes.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "compiler.h"
#include "explain.h"
#include "library.h"
#include "objects.h"
#include "session.h"
#include "twite/registry.h"
#include "twite/session.h"

namespace twite::python {
namespace {

// Unlike nb::exception, this copes with a message that is not UTF-8, such as one with a path.
template <class Exception>
nb::handle define_exception(nb::module_& scope, const std::string& name, nb::handle base,
                            const char* doc) {
  const nb::handle type =
      PyErr_NewExceptionWithDoc(("twite." + name).c_str(), doc, base.ptr(), nullptr);
  scope.attr(name.c_str()) = type;
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Exception& error) {
      PyErr_SetObject(static_cast<PyObject*>(python_type),
                      to_str(error.what(), "backslashreplace").ptr());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
  return type;
}

}  // namespace
}  // namespace twite::python

NB_MODULE(_core, scope) {
  using namespace twite;
  using namespace twite::python;
  import_numpy();
  const nb::handle error = define_exception<Error>(
      scope, "Error", PyExc_Exception, "A failure that a model, an input or an option caused.");
  define_exception<Unsupported>(scope, "Unsupported", error,
                                "A valid request that Twite cannot serve.");
  define_exception<OutOfMemory>(scope, "OutOfMemory", error,
                                "The memory limit has been reached, or the system has no more.");
  define_exception<Cancelled>(scope, "Cancelled", error, "Session.cancel() stopped the run.");
  scope.def(
      "built_in_operators", &built_in_operators, nb::arg("format"),
      "The operators of \"onnx\" or \"tflite\" that Twite reads, or those that \"circle\" adds.");
  scope.def("version", &version);
  scope.def("instruction_set", &instruction_set);
  define_sessions(scope);
  define_library(scope);
  define_explain(scope);
  define_compiler(scope);
}
