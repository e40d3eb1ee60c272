#include "runtime/executor.h"

#include <algorithm>

#include "twite/ops/control.h"

namespace twite {

const std::shared_ptr<const Stage>& Executor::Visit::stage_for(const StageRequest& request) {
  if (!stage_ || request.key != key_) {
    stage_ = context_.planner->stage(request);
    key_ = request.key;
    children_.clear();
  }
  return stage_;
}

std::span<const ConstView> Executor::Visit::run(const Graph& graph, Inputs inputs) {
  require(++context_.trips <= ops::Loop::kMaxTrips,
          "the run's loops have not ended after the limit of {} trips", ops::Loop::kMaxTrips);
  std::unique_ptr<Executor>& child = children_[graph.identity()];
  if (!child) child = std::make_unique<Executor>(context_);
  return child->run(graph, inputs);
}

std::span<const ConstView> Executor::run(const Graph& graph, Inputs inputs) {
  take_inputs(inputs);
  const Graph* current = &graph;
  std::span<const size_t> needed;
  for (size_t depth = 0;; ++depth) {
    Visit& visit = depth < trail_.size() ? trail_[depth] : trail_.emplace_back(context_);
    const std::shared_ptr<const Stage>& stage = visit.stage_for({*current, inputs_, needed});
    const std::span<double> seconds =
        context_.profiler != nullptr ? context_.profiler->seconds_for(stage) : std::span<double>();
    stage->plan.run(inputs_, context_.processors.workspace(stage->plan.info(), arenas_[depth % 2]),
                    {seconds, context_.seconds_on_device, &context_.cancelled}, outputs_);
    if (!stage->rest.graph) return outputs_;

    continue_with(stage->rest, visit);
    current = stage->rest.graph.get();
    needed = stage->rest.needed;
  }
}

void Executor::take_inputs(Inputs inputs) {
  inputs_.assign(inputs.begin(), inputs.end());
  rescued_.resize(std::max(rescued_.size(), inputs_.size()));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    ConstView& input = inputs_[i];
    if (!arenas_[0].contains(input.data)) continue;
    const std::span<const std::byte> bytes = input.bytes();
    rescued_[i].reserve(bytes.size());
    std::copy(bytes.begin(), bytes.end(), rescued_[i].data());
    input.data = rescued_[i].data();
  }
}

void Executor::continue_with(const Continuation& rest, GraphRunner& runner) {
  const Inputs outputs = outputs_;
  const Inputs passed = outputs.first(rest.num_passed);
  inputs_.assign(passed.begin(), passed.end());
  dynamic_results_.clear();
  for (const DynamicCall& call : rest.calls) {
    try {
      std::vector<Tensor> results =
          call.op.evaluate(outputs.subspan(call.first_operand, call.num_operands), runner);
      require(std::ssize(results) == call.op.num_results(), "it gave {} results, not {}",
              results.size(), call.op.num_results());
      for (Tensor& result : results)
        inputs_.push_back(dynamic_results_.emplace_back(std::move(result)));
    } catch (const Error&) {
      rethrow_within(call.label);
    }
  }
}

}  // namespace twite
