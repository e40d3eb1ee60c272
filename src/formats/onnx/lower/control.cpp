// Operators with subgraphs.
#include "twite/ops/control.h"

#include <limits>

#include "formats/onnx/lower/common.h"
#include "formats/onnx/tensors.h"
#include "ops/rearrange.h"

namespace twite::onnx {
namespace {

using List = std::vector<Value>;
using Body = std::function<List(Graph&, Values)>;

// Written out, a loop's trips share one plan and their shape arithmetic folds. Past this many
// values, planning would cost more than that saves.
constexpr int kMaxUnrolledValues = 4096;

List joined(std::initializer_list<Values> lists) {
  List all;
  for (const Values list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// A loop in the terms of ops::Loop, but with a function for its body.
struct Repetition {
  List add_to(Graph& graph) const {
    std::optional<List> results = unrolled(graph);
    return results ? *std::move(results) : rolled(graph);
  }

  // Gives up if data decides the number of trips. The nodes that it leaves then are unused.
  std::optional<List> unrolled(Graph& graph) const {
    const int limit = graph.num_values() + kMaxUnrolledValues;
    List state = joined({{&condition, 1}, carried});
    std::vector<List> rows(collected.size());
    int64_t trip = 0;
    for (; state[0].constant() && known_integer(state[0]) != 0; ++trip) {
      if (graph.num_values() > limit) return {};
      const List number = {integers(graph, {}, {&trip, 1})};
      const List results =
          graph.add(step(), joined({number, Values(state).subspan(1), invariants}));
      std::copy_n(results.begin(), state.size(), state.begin());
      for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(results[state.size() + i]);
    }
    if (!state[0].constant() || (trip == 0 && !rows.empty())) return {};
    state.erase(state.begin());
    const auto stacked = [](Values parts) { return stack(parts); };
    for (List& row : rows) state.push_back(once_sized(std::move(row), stacked));
    return state;
  }

  // Constants move into the body, where weights can be packed and shapes folded.
  List rolled(Graph& graph) const {
    const auto inner = std::make_shared<Graph>();
    List operands = joined({{&condition, 1}, carried});
    List inputs;
    while (inputs.size() < operands.size()) inputs.push_back(inner->add_input(Type::unknown()));
    for (const Value value : invariants) {
      inputs.push_back(value.constant() ? inner->add_constant(value.constant())
                                        : inner->add_input(Type::unknown()));
      if (!value.constant()) operands.push_back(value);
    }
    for (const Value result : inner->add(step(), inputs)) inner->add_output(result);
    return graph.add(ops::Loop{inner, static_cast<int>(carried.size()), collected}, operands);
  }

  Op step() const {
    return ops::Composite{"trip", static_cast<int>(1 + carried.size() + collected.size()), body};
  }

  Body body;
  Value condition;
  List carried;
  List invariants;
  std::vector<Type> collected;
};

std::vector<Type> declared_types(std::span<const proto::ValueInfo> values) {
  std::vector<Type> types;
  for (const proto::ValueInfo& value : values) {
    types.push_back(value.data_type != 0 ? to_type(value) : Type::unknown());
  }
  return types;
}

Lowering branch(Call& call) {
  const ops::If op{call.subgraph("then_branch"), call.subgraph("else_branch")};
  require(op.if_true->outputs().size() == op.if_false->outputs().size(),
          "the branches have different numbers of outputs");
  return [op](In in) { return in.graph.add(op, joined({in.values})); };
}

Value as_flag(Value x) { return cast(reshape(x, {}), DType::kBool); }

// (limit, the body's condition, the number of the next trip)
Value continues(Values in) {
  return binary(Fn2::kAnd, compare(Relation::kLess, in[2], in[0]), as_flag(in[1]));
}

// The body's condition is carried as a value of its own, and the limit is the first invariant.
Lowering loop(Call& call) {
  const proto::Graph& declared = call.graph("body");
  const size_t given = call.num_inputs();
  const size_t carried = std::max<size_t>(given, 2) - 2;
  require(declared.inputs.size() == carried + 2 && declared.outputs.size() > carried,
          "a body of {} inputs and {} outputs cannot carry {} values", declared.inputs.size(),
          declared.outputs.size(), carried);
  const auto shape_of = [&](size_t input) {
    const auto& dims = declared.inputs[input].dims;
    return dims && dims->size() == 1 ? Shape{1} : Shape{};
  };

  const Body body = [=, source = call.subgraph("body"), obeys = call.has_input(1),
                     trip_shape = shape_of(0), flag_shape = shape_of(1)](Graph& graph, Values in) {
    const List counters = {reshape(in[0], trip_shape), reshape(in[1], flag_shape)};
    const Value limit = in[2 + carried];
    const List results =
        graph.append(*source, joined({counters, in.subspan(2, carried), in.subspan(3 + carried)}));
    const Value next = in[0] + 1;
    const Value goes_on = obeys ? once_sized({limit, results[0], next}, continues)
                                : compare(Relation::kLess, next, limit);
    return joined({{&goes_on, 1}, results});
  };
  return [=, collected = declared_types(std::span(declared.outputs).subspan(1 + carried))](In in) {
    const auto number = [&](int64_t value) { return integers(in.graph, {}, {&value, 1}); };
    const In own{in.graph, in.values.first(std::min(given, in.values.size()))};
    const List limit = {own[0] ? reshape(own[0], {}) : number(std::numeric_limits<int64_t>::max())};
    List state = {as_flag(own[1] ? own[1] : number(1))};
    for (size_t i = 0; i < carried; ++i) state.push_back(own[2 + i]);
    const Value starts = continues(List{limit[0], state[0], number(0)});
    const Values captured = in.values.subspan(own.values.size());
    List results =
        Repetition{body, starts, state, joined({limit, captured}), collected}.add_to(in.graph);
    results.erase(results.begin());
    return results;
  };
}

// Takes (states..., scanned..., captured...) and gives (last states..., collected...).
struct Scan {
  struct Axis {
    int64_t axis = 0;
    bool reverse = false;
  };

  List operator()(Graph& graph, Values in) const {
    require(in.size() >= states + scanned.size(), "an input is missing");
    const int64_t length = in[states].dim(scanned[0].axis);
    for (size_t i = states; const Axis& along : scanned) {
      require(in[i++].dim(along.axis) == length, "the scanned inputs differ in length");
    }
    const Body step = [*this, length](Graph& inner, Values operands) {
      const Value trip = operands[0];
      List arguments = joined({operands.subspan(1)});
      for (size_t i = states; const auto& [axis, reverse] : scanned) {
        Value& x = arguments[i++];
        x = gather(x, reverse ? -1.0 - trip : trip, normalize_axis(axis, x.rank()));
      }
      const Value goes_on = compare(Relation::kLess, trip, static_cast<double>(length - 1));
      return joined({{&goes_on, 1}, body(inner, arguments)});
    };
    List results = Repetition{step, as_flag(integers(graph, {}, {&length, 1})),
                              joined({in.first(states)}), joined({in.subspan(states)}), types}
                       .add_to(graph);
    for (size_t i = states; const Axis& along : collected) {
      Value& result = results[i++];
      result = once_sized({result}, [along](Values rows) {
        const int64_t size = rows[0].dim(0);
        const bool flips = along.reverse && size > 0;
        return move_axis(flips ? slice(rows[0], 0, size - 1, size, -1) : rows[0], 0, along.axis);
      });
    }
    return results;
  }

  Body body;
  size_t states;
  std::vector<Axis> scanned;
  std::vector<Axis> collected;
  std::vector<Type> types;  // Of what is collected.
};

std::vector<Scan::Axis> read_axes(Call& call, size_t count, std::string_view axes_name,
                                  std::string_view directions_name) {
  const auto read = [&](std::string_view name) {
    const std::vector<int64_t> values =
        call.has(name) ? call.integers(name) : std::vector<int64_t>(count);
    require(values.size() == count, "attribute {} must hold {} values", in_quotes(name), count);
    return values;
  };
  const std::vector<int64_t> axes = read(axes_name);
  const std::vector<int64_t> directions = read(directions_name);
  std::vector<Scan::Axis> result(count);
  for (size_t i = 0; i < count; ++i) result[i] = {axes[i], directions[i] != 0};
  return result;
}

Lowering scan(Call& call) {
  const bool batched = call.opset() < 9;
  const proto::Graph& declared = call.graph("body");
  const int64_t scanned = call.integer("num_scan_inputs");
  const int64_t given = call.num_inputs() - (batched ? 1 : 0);
  require(scanned > 0 && scanned <= given && std::ssize(declared.inputs) == given &&
              std::ssize(declared.outputs) >= given - scanned,
          "a body of {} inputs and {} outputs cannot scan {} of {} inputs", declared.inputs.size(),
          declared.outputs.size(), scanned, given);
  const auto states = static_cast<size_t>(given - scanned);
  const size_t outputs = declared.outputs.size();
  const Scan op{
      [source = call.subgraph("body")](Graph& graph, Values in) {
        return graph.append(*source, in);
      },
      states,
      read_axes(call, scanned, "scan_input_axes", batched ? "directions" : "scan_input_directions"),
      read_axes(call, outputs - states, "scan_output_axes", "scan_output_directions"),
      declared_types(std::span(declared.outputs).subspan(states))};
  if (!batched) return [op](In in) { return op(in.graph, in.values); };

  // Opset 8 puts a batch axis in front of everything: that is a scan of scans.
  if (call.has_input(0)) unsupported("sequence_lens is not supported");
  const Scan batch{op, 0, std::vector<Scan::Axis>(given), std::vector<Scan::Axis>(outputs),
                   std::vector(outputs, Type::unknown())};
  return [batch](In in) { return batch(in.graph, in.values.subspan(1)); };
}

}  // namespace

void add_control(Operators& table) {
  table.add("If", {1, Arity::kAny}, branch);
  table.add("Loop", {Arity::kAny, Arity::kAny}, loop);
  table.add("Scan", {Arity::kAny, Arity::kAny}, scan);
}

}  // namespace twite::onnx
