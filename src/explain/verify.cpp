#include "twite/verify.h"

#include <algorithm>
#include <cmath>

#include "explain/checks.h"
#include "explain/inputs.h"

namespace twite {
namespace explain {
namespace {

// State and what a loop carries often start as zeros, which hide faults, so one visit is too few.
constexpr int kCheckedVisits = 2;
constexpr size_t kMaxCheckedStages = 256;

// Runs graphs on the reference with no rewrites, and checks the stages that it comes through.
class Walk final : public GraphRunner {
 public:
  explicit Walk(Checks& checks) : checks_(checks) {}

  std::span<const ConstView> run(const Graph& graph, Inputs inputs) override {
    Continuation rest;
    Digest path = graph.identity();
    std::vector<Tensor> passed;
    for (const ConstView& input : inputs) passed.push_back(Tensor::copy_of(input));
    for (const Graph* current = &graph; current != nullptr; current = rest.graph.get()) {
      const std::vector<ConstView> views = views_of(passed);
      const StageRequest request{*current, views, rest.needed};
      path = path.with(StageRequest{graph, views, rest.needed}.key);
      std::vector<Type> types;
      for (const ConstView& view : views) types.push_back(view.type);
      SplitGraph stage = split_stage(specialize(*current, types, request.contents()));

      Trace trace(checks_.reference, *stage.head, views);
      std::vector<Tensor> outputs = trace.tensors(stage.head->outputs());
      if (is_due(path)) check(stage, request);
      rest = std::move(stage.rest);
      passed = rest.graph ? continued(rest, outputs) : std::move(outputs);
    }
    Results& results = results_[graph.identity()];
    results.tensors = std::move(passed);
    return results.views = views_of(results.tensors);
  }

  // Whether differences that are allowed could have grown without bound by the end.
  bool is_chaotic() const {
    return is_random_ || checks_.has_moved_integers || (checks_.has_drifted && rounds_);
  }
  bool has_skipped() const { return has_skipped_; }
  double tolerance() const { return tolerance_; }

 private:
  struct Results {
    std::vector<Tensor> tensors;
    std::vector<ConstView> views;
  };

  bool is_due(const Digest& path) {
    const bool is_full = visits_.size() >= kMaxCheckedStages && !visits_.contains(path);
    has_skipped_ |= is_full;
    return !is_full && ++visits_[path] <= kCheckedVisits;
  }

  void check(const SplitGraph& stage, const StageRequest& request) {
    for (const Node& node : stage.head->nodes()) {
      rounds_ |= rounds(node);
      is_random_ |= !node.op().traits().pure;
    }
    for (const DynamicCall& call : stage.rest.calls) {
      rounds_ |= call.op.attributes().subgraphs().empty();
    }
    tolerance_ = std::max(tolerance_, checks_.step_tolerance(*stage.head));
    std::optional<Departure>& first = checks_.report.departure;
    if (!first) first = check_passes(checks_, *stage.head, request.inputs);
    if (!first) first = check_steps(checks_, request);
  }

  std::vector<Tensor> continued(const Continuation& rest, std::span<const Tensor> outputs) {
    std::vector<Tensor> next(outputs.begin(), outputs.begin() + rest.num_passed);
    for (const DynamicCall& call : rest.calls) {
      try {
        const std::vector<Tensor> results = call.op.evaluate(
            views_of(outputs.subspan(call.first_operand, call.num_operands)), *this);
        next.insert(next.end(), results.begin(), results.end());
      } catch (const Error&) {
        rethrow_within(call.label);
      }
    }
    return next;
  }

  Checks& checks_;
  std::unordered_map<Digest, Results, Digest::Hash> results_;
  std::unordered_map<Digest, int, Digest::Hash> visits_;
  double tolerance_ = 0;
  bool rounds_ = false, is_random_ = false, has_skipped_ = false;
};

double tolerance_of(Precision precision) {
  constexpr DType kTypes[] = {DType::kF32, DType::kBF16, DType::kF16};
  return usual_tolerance(kTypes[static_cast<size_t>(precision)]);
}

}  // namespace

VerifyReport verify_with(Planner& planner, const Model& model, Inputs inputs,
                         const VerifyOptions& options) {
  Session session(model, options.session);
  Checks checks(planner, options);
  VerifyReport& report = checks.report;
  Walk walk(checks);
  std::vector<Tensor> state = model.initial_state;
  for (int run = 0; run < (state.empty() ? 1 : kCheckedVisits) && !report.departure; ++run) {
    const Inputs got = session.run(inputs);  // First, since it checks the inputs.
    std::vector<Tensor> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Type type = model.inputs[i].type.with_shape(inputs[i].shape());
      arguments.push_back(Tensor::copy_of({type, inputs[i].data}));
    }
    arguments.insert(arguments.end(), state.begin(), state.end());
    std::vector<Tensor> want;
    try {
      for (const ConstView& result : walk.run(*model.graph, views_of(arguments))) {
        want.push_back(Tensor::copy_of(result));
      }
    } catch (const Error&) {
      rethrow_within(model.name);
    }
    state.assign(want.begin() + std::ssize(got), want.end());

    const double one_step = options.tolerance.value_or(
        std::max(walk.tolerance(), tolerance_of(options.session.precision)));
    report.outputs.clear();
    for (size_t i = 0; i < got.size(); ++i) {
      const Difference found =
          difference(got[i], want[i], {kPiledUp * one_step, 0, least_scale({})});
      report.outputs.push_back({model.outputs[i].name, found});
      if (found.beyond == 0 || report.departure || walk.is_chaotic()) continue;
      report.departure = {.kind = Departure::Kind::kRun,
                          .output = model.outputs[i].name,
                          .difference = found,
                          .model = model,
                          .inputs = {arguments.begin(), arguments.begin() + std::ssize(inputs)},
                          .outputs = {want.begin(), want.begin() + std::ssize(got)}};
    }
  }

  const auto is_out = [](const OutputDifference& output) { return output.difference.beyond > 0; };
  if (!report.departure && std::any_of(report.outputs.begin(), report.outputs.end(), is_out)) {
    report.notes.emplace_back(
        "the whole run differs, though every step agrees: the model magnifies differences that are "
        "allowed, by rounding them, or it draws random numbers");
  }
  if (walk.has_skipped()) {
    report.notes.push_back(formatted("only the first {} plans were checked", kMaxCheckedStages));
  }
  return std::move(report);
}

}  // namespace explain

VerifyReport verify_model(const Model& model, Inputs inputs, const VerifyOptions& options) {
  require_runnable(model);
  require(model.graph != nullptr, "{} has no graph", model.name);
  require(options.tolerance.value_or(0) >= 0, "a tolerance cannot be {}",
          options.tolerance.value_or(0));
  std::vector<Tensor> seeded;
  for (size_t i = 0; inputs.empty() && i < model.inputs.size(); ++i) {
    seeded.push_back(explain::seeded_input(model, i));
  }
  const std::vector<ConstView> views = explain::views_of(seeded);
  Planner planner(model, options.session);
  return explain::verify_with(planner, model, inputs.empty() ? views : inputs, options);
}

}  // namespace twite
