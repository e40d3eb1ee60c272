// twite convert
#include "convert.h"

#include "commands.h"
#include "load.h"
#include "sources.h"
#include "terminal.h"
#include "twite/ops/movement.h"

namespace twite::cli {
namespace {

// As opposed to one that the importer has put around a layer.
bool is_written_transpose(const Node& node) {
  if (!node.as<ops::Transpose>() || node.origin()->layers.empty()) return false;
  const std::string& op = node.origin()->layers[0].op;
  return op == "TRANSPOSE" || op.starts_with("Transpose,");
}

}  // namespace

FileFormat output_format(const Options& options) {
  return options.format ? *options.format : format_of(options.output_model);
}

Model load_source(const Options& options, ConvertOptions& convert) {
  convert = options.convert;
  convert.format = output_format(options);
  convert.disabled_rules = options.session.disabled_rules;
  LoadOptions load = options.load;  // The shape of a tensor that starts the cut is not for it.
  for (const std::string& name : convert.inputs) convert.shapes.insert(load.shapes.extract(name));
  return load_protected(options, load);
}

ConvertReport convert(const Options& options) {
  ConvertReport report;
  ConvertOptions settings;
  const Model source = load_source(options, settings);
  settings.on_note = [&](const std::string& text) { note(report.notes.emplace_back(text)); };
  const Model converted = convert_model(source, settings);
  report.bytes = save_model(converted, options.output_model, settings.format);
  report.model = zip::load_model(options.output_model, {});
  for (const Node& node : report.model.graph->nodes()) {
    if (!is_written_transpose(node)) continue;
    report.transposes.emplace_back(node.origin()->layers[0], node.result().type());
  }
  return report;
}

}  // namespace twite::cli
