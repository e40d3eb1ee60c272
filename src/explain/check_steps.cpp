// Runs the very plan that a session would, in its own arena. Each result is measured where the step
// left it, and then overwritten with the reference's.
#include <algorithm>

#include "explain/checks.h"

namespace twite::explain {
namespace {

class StepChecker {
 public:
  StepChecker(Checks& checks, const StageRequest& request)
      : checks_(checks),
        inputs_(request.inputs),
        stage_(checks.planner.plan(request)),
        trace_(checks.reference, *stage_.head, inputs_),
        tolerance_(checks.step_tolerance(*stage_.head)),
        values_(stage_.head->num_values()) {
    for (const Value input : stage_.head->inputs()) values_[input.id()] = input;
    for (const Node& node : stage_.head->nodes()) {
      for (const Value result : node.results()) values_[result.id()] = result;
    }
  }

  std::optional<Departure> run() {
    Buffer arena;
    std::vector<ConstView> outputs;
    const auto visit = [&](size_t step, int id, std::span<std::byte> result) {
      if (departure_) return;
      const Tensor want = trace_[values_[id]]->tensor;
      check(step, {want.type, result.data()}, want);
      std::copy_n(want.bytes().data(), result.size(), result.data());
    };
    const Plan& plan = stage_.plan;
    plan.run_stepwise(inputs_, checks_.processors.workspace(plan.info(), arena), visit, outputs);

    // Every result has been set right, so an output is wrong only if it was overwritten since.
    for (size_t i = 0; i < outputs.size() && !departure_; ++i) {
      const Value output = stage_.head->outputs()[i];
      const Difference found = difference(outputs[i], trace_[output]->tensor, {});
      if (found.beyond == 0) continue;
      departure_ = {.backend = "runtime", .kernel = "arena", .difference = found};
      if (output.producer() != nullptr) departure_->layers = output.producer()->origin()->layers;
    }
    return departure_;
  }

  // Gives the departure the fewest nodes that show it: one of the step's, the step, or all.
  void narrow(Departure& departure) {
    const auto shows_it = [&](std::span<const Node* const> nodes) {
      if (nodes.empty()) return false;
      cut_out(departure, nodes, trace_);
      const std::vector<ConstView> inputs = views_of(departure.inputs);
      return StepChecker(checks_, {*departure.model.graph, inputs}).run().has_value();
    };
    for (const Node* const& node : nodes_) {
      if (!shows_it({&node, 1})) continue;
      departure.layers = node->origin()->layers;
      return;
    }
    if (shows_it(nodes_)) return;
    departure.inputs = trace_.tensors(stage_.head->inputs());
    departure.outputs = trace_.tensors(stage_.head->outputs());
    departure.model = Model::of(std::move(stage_.head));
  }

 private:
  void check(size_t step, const ConstView& got, const ConstView& want) {
    nodes_.clear();
    for (const int id : stage_.plan.computed_by(step)) nodes_.push_back(values_[id].producer());
    if (std::exchange(last_step_, step) != step) ++checks_.report.steps;
    const auto is_random = [](const Node* node) { return !node->op().traits().pure; };
    if (std::any_of(nodes_.begin(), nodes_.end(), is_random)) return;

    // A float that a step both computes and rounds may fall on the other side of a tie.
    const bool rounds_its_own = std::any_of(nodes_.begin(), nodes_.end(), [&](const Node* node) {
      return rounds(*node) &&
             std::any_of(node->operands().begin(), node->operands().end(), [&](Value x) {
               return is_float(x.dtype()) &&
                      std::count(nodes_.begin(), nodes_.end(), root_of(x).producer()) > 0;
             });
    });
    const Tolerance tolerance{tolerance_, rounds_its_own && want.type.element.is_quantized(),
                              least_scale(trace_.tensors(boundaries_of(nodes_).inputs))};
    const Difference found = checks_.measure(got, want, tolerance, checks_.report.step_error);
    constexpr int64_t kElementsPerTie = 100;
    if (found.beyond <= (rounds_its_own ? found.elements / kElementsPerTie : 0)) return;
    const StepInfo& info = stage_.plan.info().steps[step];
    departure_ = {
        .layers = info.layers, .backend = info.backend, .kernel = info.kernel, .difference = found};
  }

  Checks& checks_;
  Inputs inputs_;
  PlannedStage stage_;
  Trace trace_;
  double tolerance_;
  std::vector<Value> values_;       // By id.
  std::vector<const Node*> nodes_;  // Of the last step that was checked.
  size_t last_step_ = SIZE_MAX;
  std::optional<Departure> departure_;
};

}  // namespace

std::optional<Departure> check_steps(Checks& checks, const StageRequest& request) {
  StepChecker checker(checks, request);
  std::optional<Departure> departure = checker.run();
  if (!departure) return departure;
  const VerifyReport report = checks.report;  // The trials do not count.
  checker.narrow(*departure);
  checks.report = report;
  return departure;
}

}  // namespace twite::explain
