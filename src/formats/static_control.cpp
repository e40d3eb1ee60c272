#include "formats/static_control.h"

#include <algorithm>
#include <optional>

#include "ops/builders.h"
#include "ops/rearrange.h"

namespace twite {
namespace {

using List = std::vector<Value>;
using Finish = std::function<void(Graph&)>;

constexpr int64_t kMaxCountedTrips = 100'000;

bool are_static(Values values) {
  return std::all_of(values.begin(), values.end(),
                     [](Value value) { return value && value.type().is_static(); });
}

void require_arguments(const Graph& graph, Types given, size_t skipped) {
  const std::vector<Type> wanted = types_of(Values(graph.inputs()).subspan(skipped));
  require(std::equal(given.begin(), given.end(), wanted.begin(), wanted.end()),
          "its operands do not suit its subgraph");
}

Value as_flag(Value x) {
  return once_sized({x}, [](Values in) { return cast(reshape(in[0], {}), DType::kBool); });
}

// What stands for `outer` in a subgraph: the same constant, or an input, which is then `passed`.
Value capture(Graph& graph, Value outer, List& passed) {
  if (outer.constant()) return graph.add_constant(outer.constant());
  passed.push_back(outer);
  return graph.add_input(outer.type());
}

// Each of these gives nothing if the results' types depend on data.
std::optional<List> make_static(const ops::If& op, Values in, const Finish& finish) {
  List operands;
  std::shared_ptr<const Graph> branches[2];
  for (const bool taken : {false, true}) {
    Graph branch;
    operands = {as_flag(in[0])};
    List arguments;
    for (const Value outer : in.subspan(1)) arguments.push_back(capture(branch, outer, operands));
    try {
      for (const Value result : branch.append(taken ? *op.if_true : *op.if_false, arguments)) {
        branch.add_output(result);
      }
      branches[taken] = with_static_control(branch, finish);
    } catch (const Unsupported&) {
      throw;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error&) {
      if (taken && !branches[0]) throw;
    }
  }

  Graph& graph = in[0].graph();
  if (!branches[0] || !branches[1]) {
    const bool taken = branches[1] != nullptr;
    const Value flag = cast(operands[0], DType::kI32);
    const Value index = taken ? 1 - flag : flag;  // Out of range for the other branch.
    List results = graph.append(*branches[taken], Values(operands).subspan(1));
    for (Value& result : results) {
      result = once_sized({result, reshape(index, {1})}, [](Values x) {
        return reshape(gather(reshape(x[0], {1, x[0].type().elements()}), x[1]), x[0].shape());
      });
    }
    return results;
  }
  const List& results = branches[0]->outputs();
  if (!are_static(results) || types_of(results) != types_of(branches[1]->outputs())) return {};
  return graph.add(StaticIf{{}, branches[1], branches[0]}, operands);
}

// Widens a choice among a body's outputs by the carried values that those depend on.
std::vector<bool> with_sources(const Graph& body, int carried, std::vector<bool> chosen) {
  for (std::vector<bool> before; before != chosen;) {
    before = chosen;
    std::vector<bool> read(body.num_values());
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (chosen[i]) read[body.outputs()[i].id()] = true;
    }
    for (auto node = body.nodes().rbegin(); node != body.nodes().rend(); ++node) {
      const List& results = node->results();
      if (std::none_of(results.begin(), results.end(), [&](Value v) { return read[v.id()]; })) {
        continue;
      }
      for (const Value operand : node->operands()) {
        if (operand) read[operand.id()] = true;
      }
    }
    for (int i = 1; i <= carried; ++i) chosen[i] = chosen[i] || read[body.inputs()[i].id()];
  }
  return chosen;
}

// Follows the loop's condition on constants alone.
std::optional<int64_t> count_trips(const Graph& body, int carried, Values operands) {
  std::vector<bool> steers(carried + 1);
  steers[0] = true;
  steers = with_sources(body, carried, steers);
  List outputs;
  for (int i = 0; i <= carried; ++i) {
    outputs.push_back(steers[i] ? body.outputs()[i] : body.inputs()[i]);
  }
  const std::unique_ptr<Graph> steering = extract(body, body.inputs(), outputs);
  const std::vector<Type> types = types_of(body.inputs());
  std::vector<Constant::Ptr> state;
  for (const Value operand : operands) state.push_back(operand.constant());
  for (int64_t trip = 0; state[0] && trip <= kMaxCountedTrips; ++trip) {
    if (to_integers(state[0]->load())[0] == 0) return trip;
    state[0] = Constant::of(Tensor::from_integers(types[0], {&trip, 1}));
    const std::unique_ptr<Graph> next = specialize(*steering, types, state);
    for (int i = 0; i <= carried; ++i) state[i] = next->outputs()[i].constant();
  }
  return {};
}

// Only the body's `wanted` outputs are kept. What it collects is carried instead, in full size.
std::optional<List> make_static(const ops::Loop& op, Values in, std::vector<bool> wanted,
                                const Finish& finish) {
  wanted = with_sources(*op.body, op.carried, std::move(wanted));
  Graph trip;
  List operands = {as_flag(in[0])};
  List arguments(in.size());
  arguments[0] = trip.add_input({DType::kI64, {}});
  for (int i = 1; i <= op.carried; ++i) {
    if (!wanted[i]) continue;
    operands.push_back(in[i]);
    arguments[i] = trip.add_input(in[i].type());
  }
  const int carried = static_cast<int>(operands.size()) - 1;
  for (size_t i = 1; i < in.size(); ++i) {
    if (!arguments[i]) arguments[i] = capture(trip, in[i], operands);
  }
  for (size_t i = 0; const Value result : trip.append(*op.body, arguments)) {
    if (wanted[i]) trip.add_output(i == 0 ? as_flag(result) : result);
    ++i;
  }
  const std::unique_ptr<Graph> step = with_static_control(trip);
  const Values next = Values(step->outputs()).subspan(1);
  if (!are_static(step->outputs()) ||
      types_of(next.first(carried)) != types_of(Values(operands).subspan(1, carried))) {
    return {};
  }
  const std::optional<int64_t> trips =
      std::ssize(next) > carried ? count_trips(*step, carried, operands) : 0;
  if (!trips) return {};

  Graph& graph = in[0].graph();
  for (int i = carried; i < std::ssize(next); ++i) {
    const Type rows = next[i].type().with_shape(Shape{*trips}.joined(next[i].shape()));
    operands.insert(operands.begin() + 1 + i, graph.add_constant(Tensor::zeros(rows)));
  }
  Graph body;
  const Graph::Scope scope(body, graph.origin());
  arguments = {body.add_input({DType::kI64, {}})};
  for (const Value operand : Values(operands).subspan(1)) {
    arguments.push_back(body.add_input(operand.type()));
  }
  arguments.erase(arguments.begin() + 1 + carried, arguments.begin() + 1 + std::ssize(next));
  for (int i = 0; Value result : body.append(trip, arguments)) {
    if (i > carried) {
      result = emit(ops::Scatter{}, {body.inputs()[i], reshape(arguments[0], {1}), result});
    }
    body.add_output(result);
    ++i;
  }

  const List last = graph.add(StaticLoop{{}, with_static_control(body, finish)}, operands);
  List results;
  for (size_t i = 1, k = 0; i < wanted.size(); ++i)
    results.push_back(wanted[i] ? last[k++] : Value());
  return results;
}

std::optional<List> make_static(const Node& node, const Finish& finish) {
  if (const auto* op = node.as<ops::If>()) return make_static(*op, node.operands(), finish);
  std::vector<bool> wanted = {true};
  for (const Value result : node.results()) wanted.push_back(!result.uses().empty());
  return make_static(*node.as<ops::Loop>(), node.operands(), wanted, finish);
}

// A copy in which `rebuild` has replaced the nodes that it gives results for, until it gives none.
std::unique_ptr<Graph> rebuilt(const Graph& source,
                               const std::function<std::optional<List>(const Node&)>& rebuild) {
  std::unique_ptr<Graph> graph = specialize(source, types_of(source.inputs()));
  for (bool changed = true; changed;) {
    changed = false;
    for (Node& node : graph->nodes()) {
      const Graph::Scope scope(*graph, node);
      try {
        const std::optional<List> results = rebuild(node);
        for (size_t i = 0; results && i < results->size(); ++i) {
          if (!node.result(i).uses().empty()) graph->replace(node.result(i), (*results)[i]);
        }
        changed |= results.has_value();
      } catch (const Error&) {
        rethrow_within(to_string(node));
      }
    }
    if (changed) graph = specialize(*graph, types_of(source.inputs()));
  }
  graph->erase_unused();
  return graph;
}

}  // namespace

std::vector<Type> types_of(Values values) {
  std::vector<Type> types;
  for (const Value value : values) types.push_back(value.type());
  return types;
}

void StaticControl::reference(Inputs /*in*/, Outputs /*out*/) { fail("it can only be written"); }

void StaticIf::describe(Attributes& attributes) const {
  attributes.subgraph("if_true", *if_true).subgraph("if_false", *if_false);
}

std::vector<Type> StaticIf::infer(Types in) const {
  require_arguments(*if_true, in.subspan(1), 0);
  return types_of(if_true->outputs());
}

void StaticLoop::describe(Attributes& attributes) const { attributes.subgraph("body", *body); }

std::vector<Type> StaticLoop::infer(Types in) const {
  require_arguments(*body, in.subspan(1), 1);
  return types_of(Values(body->outputs()).subspan(1));
}

std::unique_ptr<Graph> with_static_control(const Graph& source, const Finish& finish) {
  std::unique_ptr<Graph> graph = rebuilt(source, [&](const Node& node) {
    const bool is_ready =
        (node.as<ops::If>() || node.as<ops::Loop>()) && are_static(node.operands());
    return is_ready ? make_static(node, finish) : std::nullopt;
  });
  if (finish) finish(*graph);
  return graph;
}

std::unique_ptr<Graph> with_dynamic_control(const Graph& source) {
  return rebuilt(source, [](const Node& node) -> std::optional<List> {
    const auto add = [&](const Op& op) { return node.operand(0).graph().add(op, node.operands()); };
    if (const auto* op = node.as<StaticIf>()) {
      return add(ops::If{with_dynamic_control(*op->if_true), with_dynamic_control(*op->if_false)});
    }
    if (const auto* op = node.as<StaticLoop>()) {
      return add(ops::Loop{with_dynamic_control(*op->body), op->num_results()});
    }
    return {};
  });
}

std::vector<Value> loop_over_steps(const Op& recurrent, Values operands) {
  const auto* lstm = recurrent.as<ops::Lstm>();
  const bool reverse = lstm ? lstm->reverse : recurrent.as<ops::Gru>()->reverse;
  const Value projected = reverse ? flip(operands[0], {0}) : operands[0];

  // The loop carries the hidden state and, if that is a cell, the last operand.
  const List in = {cast(scalar_like(projected, 1), DType::kBool), operands[2], operands[3],
                   projected, operands[1]};
  const auto body = std::make_shared<Graph>();
  const Value trip = body->add_input({DType::kI64, {}});
  for (const Value operand : Values(in).subspan(1)) body->add_input(operand.type());
  const List& x = body->inputs();
  const List next = body->add(recurrent, {gather(x[3], reshape(trip, {1})), x[4], x[1], x[2]});
  const Value hidden = squeeze(next[0], {0});
  body->add_output(
      compare(ops::Compare::Relation::kLess, trip + 1, static_cast<double>(projected.dim(0))));
  body->add_output(hidden);
  if (lstm) body->add_output(next[1]);
  body->add_output(hidden);

  const std::optional<List> last =
      make_static(ops::Loop{body, lstm ? 2 : 1}, in, std::vector(body->outputs().size(), true), {});
  if (!last)
    unsupported("it has {} steps, and the limit is {}", projected.dim(0), kMaxCountedTrips);
  List results = {reverse ? flip(last->back(), {0}) : last->back()};
  if (lstm) results.push_back((*last)[1]);
  return results;
}

}  // namespace twite
