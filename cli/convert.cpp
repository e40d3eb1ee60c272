// twite convert
#include "convert.h"

#include "commands.h"
#include "load.h"
#include "terminal.h"
#include "twite/ops/movement.h"

namespace twite::cli {
namespace {

// A shape for a tensor inside the model is for the cut there. The others are for the importer.
Model load_for_cut(const Options& options, ConvertOptions& convert) {
  LoadOptions load = options.load;
  for (const std::string& name : convert.inputs) convert.shapes.insert(load.shapes.extract(name));
  Model model = zip::load_model(options.model, load);
  const size_t given = load.shapes.size();
  for (const std::string& name : convert.inputs) {
    if (find_tensor(model.inputs, name)) load.shapes.insert(convert.shapes.extract(name));
  }
  return load.shapes.size() == given ? std::move(model) : zip::load_model(options.model, load);
}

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
  return load_for_cut(options, convert);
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
    report.transposes.emplace_back(node.origin()->layers[0].name, node.result().type());
  }
  return report;
}

}  // namespace twite::cli
