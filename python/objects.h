// Text, lists and plans as Python objects.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>

#include "twite/session.h"

namespace twite::python {

namespace nb = nanobind;

// Names from a model need not be UTF-8. They pass through Python as file names do.
inline nb::object to_str(std::string_view text, const char* errors = "surrogateescape") {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), errors);
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline std::string from_str(nb::handle text) {
  const nb::bytes bytes(nb::str(text).attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

inline std::string to_path(const nb::bytes& encoded) {
  std::string path(encoded.c_str(), encoded.size());
  require(path.find('\0') == std::string::npos, "{} is not a path", in_quotes(path));
  return path;
}

inline std::vector<std::string> from_texts(const nb::list& list) {
  std::vector<std::string> names;
  for (const nb::handle name : list) names.push_back(from_str(name));
  return names;
}

template <class T>
std::vector<T> to_vector(nb::handle numbers) {
  std::vector<T> values;
  for (const nb::handle number : numbers) {
    if (nb::try_cast(number, values.emplace_back())) continue;
    fail("{} is of the wrong kind or out of range", nb::repr(number).c_str());
  }
  return values;
}

inline auto to_shapes(const nb::dict& sizes) {
  std::map<std::string, Shape, std::less<>> shapes;
  for (const auto& [name, shape] : sizes) {
    shapes[from_str(name)] = Shape(to_vector<int64_t>(shape));
  }
  return shapes;
}

template <class Range, class Convert>
nb::tuple to_tuple(const Range& range, Convert convert) {
  nb::list items;
  for (const auto& item : range) items.append(convert(item));
  return nb::tuple(items);
}

template <class Range>
nb::tuple to_tuple(const Range& numbers) {
  return to_tuple(numbers, [](auto number) { return number; });
}

inline nb::tuple to_texts(const std::vector<std::string>& texts) {
  return to_tuple(texts, [](const std::string& text) { return to_str(text); });
}

inline nb::tuple to_names(const std::vector<Layer>& layers) {
  return to_tuple(layers, [](const Layer& layer) { return to_str(layer.name); });
}

inline nb::object describe_quantization(const Element& element) {
  const Quantization* quantization = element.quantization();
  if (quantization == nullptr) return nb::none();
  return nb::make_tuple(to_tuple(quantization->scales), to_tuple(quantization->zero_points),
                        quantization->axis);
}

inline nb::dict describe_step(const StepInfo& step) {
  nb::dict fields;
  fields["layers"] = to_names(step.layers);
  fields["operators"] = to_str(step.operators);
  fields["backend"] = to_str(step.backend);
  fields["kernel"] = to_str(step.kernel);
  fields["shape"] = to_tuple(step.output.shape);
  fields["dtype"] = to_str(to_string(step.output.dtype()));
  fields["multiply_adds"] = step.multiply_adds;
  fields["factors"] = to_str(to_string(step.factors));
  fields["bytes"] = step.bytes;
  fields["seconds"] = step.seconds;
  fields["reason"] = step.reason.empty() ? nb::none() : to_str(step.reason);
  return fields;
}

inline nb::dict describe_plan(const PlanInfo& plan) {
  nb::dict fields;
  fields["steps"] = to_tuple(plan.steps, describe_step);
  fields["arena_bytes"] = plan.arena_bytes;
  fields["peak_live_bytes"] = plan.peak_live_bytes;
  fields["device_arena_bytes"] = plan.device_arena_bytes;
  fields["complete"] = plan.complete;
  return fields;
}

}  // namespace twite::python
