#include "explain.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "feed.h"
#include "twite/files.h"
#include "twite/pages.h"
#include "twite/verify.h"

namespace twite::python {
namespace {

// Calls `work` on the views of `inputs`, which may be None, without the GIL.
template <class Work>
auto with_inputs(const Model& model, nb::handle inputs, const Work& work) {
  std::optional<Feed> feed;
  if (!inputs.is_none()) feed.emplace(model.inputs, inputs);
  const nb::gil_scoped_release release;
  return work(feed ? feed->views() : Inputs());
}

nb::tuple describe(const Difference& difference) {
  return nb::make_tuple(difference.error, difference.tolerance, difference.is_integer,
                        difference.beyond, difference.elements);
}

nb::dict describe(const Departure& departure) {
  const auto optional = [](const std::string& text) {
    return text.empty() ? nb::none() : to_str(text);
  };
  nb::dict fields;
  fields["kind"] = to_str(to_string(departure.kind));
  fields["message"] = to_str(to_string(departure));
  fields["layers"] = to_names(departure.layers);
  fields["pass_name"] = optional(departure.pass);
  fields["rule"] = optional(departure.rule);
  fields["backend"] = optional(departure.backend);
  fields["kernel"] = optional(departure.kernel);
  fields["output"] = optional(departure.output);
  fields["difference"] = describe(departure.difference);
  fields["inputs"] = to_tuple(departure.inputs, to_array);
  fields["outputs"] = to_tuple(departure.outputs, to_array);
  fields["_native"] = departure;
  return fields;
}

nb::tuple describe_match(const LayerMatch& match) {
  return nb::make_tuple(to_str(match.layer.name), to_str(match.other.name), match.error,
                        match.transposed);
}

nb::dict verify_on(const Model& model, nb::handle inputs, const SessionOptions& session,
                   std::optional<double> tolerance) {
  const VerifyReport report = with_inputs(model, inputs, [&](Inputs views) {
    return verify_model(model, views, {session, tolerance});
  });
  nb::dict fields;
  fields["passes"] = report.passes;
  fields["rewrites"] = report.rewrites;
  fields["steps"] = report.steps;
  fields["pass_error"] = report.pass_error;
  fields["step_error"] = report.step_error;
  fields["outputs"] = to_tuple(report.outputs, [](const OutputDifference& output) {
    return nb::make_tuple(to_str(output.name), describe(output.difference));
  });
  fields["departure"] = report.departure ? nb::object(describe(*report.departure)) : nb::none();
  fields["notes"] = to_texts(report.notes);
  return fields;
}

nb::dict compare_on(const Model& model, const Model& other, nb::handle inputs,
                    const SessionOptions& session, std::optional<double> tolerance) {
  const CompareReport report = with_inputs(model, inputs, [&](Inputs views) {
    return compare_models(model, other, views, {session, tolerance});
  });
  nb::dict fields;
  fields["layers"] = to_tuple(report.layers, describe_match);
  fields["outputs"] = to_tuple(report.outputs, describe_match);
  fields["unmatched"] = to_names(report.unmatched);
  fields["unmatched_in_other"] = to_names(report.unmatched_in_other);
  fields["tolerance"] = report.tolerance;
  fields["departure"] =
      report.departure ? nb::object(describe_match(*report.departure)) : nb::none();
  return fields;
}

void write_files(const nb::dict& contents) {
  PendingFiles files;
  for (const auto& [path, data] : contents) {
    const auto bytes = nb::cast<nb::bytes>(data);
    files.add(to_path(nb::cast<nb::bytes>(path)), {bytes.c_str(), bytes.size()});
  }
  files.commit();
}

}  // namespace

void define_explain(nb::module_& scope) {
  nb::class_<Departure>(scope, "Departure").def("serialize", [](const Departure& departure) {
    const auto [format, bytes] = serialize_departure(departure);
    return nb::make_tuple(to_str(to_string(format)), nb::bytes(bytes.data(), bytes.size()));
  });
  scope.def("verify", &verify_on, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
  scope.def("compare", &compare_on, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
            nb::arg().none());
  scope.def("to_dot", &to_dot);
  scope.def("to_html", [](const Model& model) { return to_html(model); });
  scope.def("write_files", &write_files);
}

}  // namespace twite::python
