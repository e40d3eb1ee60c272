// twite inspect
#include <set>

#include "commands.h"
#include "inputs.h"
#include "sources.h"
#include "terminal.h"
#include "twite/files.h"
#include "twite/pages.h"
#include "twite/passes.h"

namespace twite::cli {
namespace {

std::vector<Shape> input_shapes(const Model& model) {
  std::vector<Shape> shapes;
  for (const TensorInfo& input : model.inputs) shapes.push_back(assumed_type(input).shape);
  return shapes;
}

// As it is after the last time that the pass runs.
std::string graph_after(const Model& model, std::span<const Shape> shapes, const Options& options) {
  std::vector<Type> types;
  for (size_t i = 0; i < shapes.size(); ++i) {
    types.push_back(model.inputs[i].type.with_shape(shapes[i]));
  }
  for (const Tensor& state : model.initial_state) types.push_back(state.type);
  std::string text;
  const auto after_pass = [&](std::string_view pass, const Graph& graph) {
    if (pass == options.after_pass) text = to_string(graph);
  };
  optimize(*specialize(*model.graph, types), {options.session.disabled_rules, after_pass});
  require(!text.empty(), "the pass {} did not run", options.after_pass);
  return text;
}

// The report lists the layers, so this names only their operators.
std::string summary_of_blockers(const Model& model) {
  std::set<std::string> seen;
  std::string operators;
  for (const Blocker& blocker : model.blockers) {
    if (!seen.insert(blocker.layer.op).second) continue;
    operators += (operators.empty() ? "" : "; ") + printable(blocker.layer.op);
  }
  const size_t count = model.blockers.size();
  return formatted("{} cannot run: {} {} not supported ({})", model.name, count,
                   count == 1 ? "layer is" : "layers are", operators);
}

PlacementReport placement_of(const PlanInfo& plan, const DeviceInfo& device) {
  PlacementReport report{.device = device, .complete = plan.complete};
  for (const StepInfo& step : plan.steps) {
    if (is_transfer(step)) {
      report.transfers += 1;
      report.transferred_bytes += step.bytes;
    } else if (step.backend != "runtime") {
      report.steps[step.backend] += 1;
      if (step.backend != "opencl") report.off_device.push_back(step);
    }
  }
  return report;
}

// Some faults show only once the shapes are known, so a plan is made wherever they are.
void compile(InspectReport& report, const Options& options) {
  const Model& model = report.model;
  const Session session(model, options.session);
  const bool is_sized = std::all_of(model.inputs.begin(), model.inputs.end(), has_default_shape);
  if (!is_sized && !options.plan && options.after_pass.empty()) return;
  const std::vector<Shape> shapes = input_shapes(model);
  if (!options.after_pass.empty()) report.graph = graph_after(model, shapes, options);
  PlanInfo plan = session.plan(shapes);
  if (session.device() != nullptr) report.placement = placement_of(plan, *session.device());
  if (options.plan) report.plan = std::move(plan);
}

}  // namespace

InspectReport inspect(const Options& options) {
  InspectReport report{.model = load_protected(options)};
  if (options.graph && report.model.graph) report.graph = to_string(*report.model.graph);
  if (options.dot) report.dot = to_dot(report.model);
  if (!options.html.empty()) write_file(options.html, to_html(report.model));
  if (!report.model.blockers.empty()) {
    report.failure = summary_of_blockers(report.model);
    return report;
  }
  try {
    compile(report, options);
  } catch (const Error& error) {
    report.failure = error.what();
  }
  return report;
}

}  // namespace twite::cli
