#include "compiler.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "feed.h"
#include "twite/files.h"
#include "twite/pages.h"
#include "twite/samples.h"

namespace twite::python {
namespace {

using namespace nb::literals;

// What to make of a model, and where it goes.
struct Conversion {
  Conversion(const nb::bytes& destination, std::optional<std::string_view> format_name,
             const nb::list& inputs, const nb::list& outputs, const nb::dict& shapes,
             bool channels_last, const nb::list& disabled_rules)
      : path(to_path(destination)),
        options{format_name ? parse_format(*format_name) : format_of(path),
                from_texts(inputs),
                from_texts(outputs),
                to_shapes(shapes),
                channels_last,
                from_texts(disabled_rules)} {}

  std::string path;
  ConvertOptions options;
};

// Python runs its handlers, such as that of Ctrl-C, only when asked.
void check_signals() {
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// The arrays are copied, since a generator may fill the same ones again.
Samples collect(const nb::object& items, std::vector<TensorInfo>& inputs, size_t most,
                std::string_view name) {
  if (items.is_none()) return {};
  std::vector<Samples> parts;
  std::vector<std::pair<size_t, size_t>> places;  // An item, and a sample in it.
  for (const nb::handle item : items) {
    check_signals();
    try {
      const Feed feed(inputs, item);
      std::vector<Tensor> arrays;
      for (const ConstView& view : feed.views()) arrays.push_back(Tensor::copy_of(view));
      parts.push_back(samples_in(arrays, inputs));
    } catch (const Error&) {
      rethrow_within(formatted("item {} of {}", parts.size(), name));
    }
    for (size_t i = 0; i < parts.back().count; ++i) places.emplace_back(parts.size() - 1, i);
    if (places.size() >= most) break;
  }
  require(!places.empty(), "{} is empty; a generator can be read only once", name);
  return {std::min(places.size(), most), [parts, places](size_t index) {
            check_signals();
            const auto [item, position] = places.at(index);
            return parts[item].read(position);
          }};
}

nb::dict describe_report(const QuantizeReport& report) {
  nb::dict fields;
  fields["float_bytes"] = report.float_bytes;
  fields["bytes"] = report.bytes;
  fields["float_seconds"] = report.float_seconds;
  fields["seconds"] = report.seconds;
  fields["calibration_samples"] = report.calibration_samples;
  fields["test_samples"] = report.test_samples;
  fields["tested_apart"] = report.tested_apart;
  fields["outputs"] = to_tuple(report.outputs, [](const OutputAccuracy& output) {
    return nb::make_tuple(to_str(output.name), output.error);
  });
  fields["layers"] = to_tuple(report.layers, [](const LayerHarm& layer) {
    return nb::make_tuple(to_names(layer.layers), layer.harm, layer.kept_float);
  });
  fields["meets_max_error"] = report.meets_max_error;
  fields["notes"] = to_texts(report.notes);
  return fields;
}

nb::tuple convert_to_file(const Model& model, const Conversion& conversion) {
  require_separate(model.paths, {conversion.path});
  std::vector<std::string> notes;
  ConvertOptions options = conversion.options;
  options.on_note = [&](const std::string& note) { notes.push_back(note); };
  size_t bytes = 0;
  {
    const nb::gil_scoped_release release;
    const Model converted = convert_model(model, options);
    check_signals();
    bytes = save_model(converted, conversion.path, conversion.options.format);
  }
  return nb::make_tuple(bytes, to_texts(notes));
}

nb::dict quantize_to_file(const Model& model, const Conversion& conversion, const nb::object& data,
                          const nb::object& test_data, size_t samples, std::string_view scheme,
                          std::optional<std::string_view> method, std::optional<double> percentile,
                          bool correct_biases, bool equalize, std::optional<double> max_error,
                          const nb::list& keep_float, bool integer_io, int threads,
                          size_t memory_limit, const nb::object& progress, const nb::bytes& html) {
  QuantizeOptions options{.scheme = parse_scheme(scheme),
                          .convert = conversion.options,
                          .correct_biases = correct_biases,
                          .equalize = equalize,
                          .max_error = max_error,
                          .keep_float = from_texts(keep_float),
                          .integer_io = integer_io,
                          .threads = threads,
                          .memory_limit = memory_limit};
  if (method) options.method = parse_calibration_method(*method);
  if (percentile) options.percentile = *percentile;
  options.progress = [&progress](std::string_view stage, size_t done, size_t total) {
    const nb::gil_scoped_acquire acquire;
    check_signals();
    if (!progress.is_none()) progress(to_str(stage), done, total);
  };
  require(!data.is_none() || !needs_calibration(options.scheme),
          "{} needs data to calibrate on: give real inputs of the model", options.scheme);
  const std::string page = to_path(html);
  require_separate(model.paths, {conversion.path, page});
  require_writable(conversion.path, conversion.options.format);
  if (!page.empty()) require_writable(page);
  std::vector<TensorInfo> inputs = sampled_inputs(model, options.convert);
  const Samples calibration = collect(data, inputs, samples, "data");
  const Samples test = collect(test_data, inputs, samples, "test_data");

  return describe_report([&] {
    const nb::gil_scoped_release release;
    const auto [quantized, report] = quantize_model(model, calibration, options, test);
    PendingFiles files;
    if (!page.empty()) files.add(page, to_html(model, report));
    check_signals();
    if (report.meets_max_error != false)
      save_model(quantized, conversion.path, options.convert.format);
    files.commit();
    return report;
  }());
}

}  // namespace

void define_compiler(nb::module_& scope) {
  nb::class_<Conversion>(scope, "Conversion")
      .def(nb::init<nb::bytes, std::optional<std::string_view>, nb::list, nb::list, nb::dict, bool,
                    nb::list>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  scope.def("convert", &convert_to_file);
  scope.def("quantize", &quantize_to_file, "model"_a, "conversion"_a, "data"_a.none(),
            "test_data"_a.none(), "samples"_a, "scheme"_a, "method"_a.none(), "percentile"_a.none(),
            "correct_biases"_a, "equalize"_a, "max_error"_a.none(), "keep_float"_a, "integer_io"_a,
            "threads"_a, "memory_limit"_a, "progress"_a.none(), "html"_a);
}

}  // namespace twite::python
