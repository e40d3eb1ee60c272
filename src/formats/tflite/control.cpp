// The operators that call subgraphs or use resource variables. A variable's handle is its number,
// as a constant, and a call takes and returns the values of all variables.
#include "twite/ops/control.h"

#include <algorithm>
#include <utility>

#include "formats/tflite/subgraph.h"
#include "formats/tflite/tensors.h"

namespace twite::tflite {
namespace {

bool is_handle(const schema::Tensor& tensor) {
  return tensor.type() == schema::TensorType::RESOURCE;
}

// Runs `body` while `condition` holds. Both take all operands.
struct While {
  static constexpr std::string_view kName = "while";
  static constexpr Traits kTraits = {.min_operands = 0, .max_operands = Traits::kAny};

  // Trips that constants decide on are written out, up to these limits. The counter is then a
  // constant in each, so a recurrent layer that slices by it becomes part of one static plan.
  static constexpr int kMaxWrittenTrips = 512;
  static constexpr int kMaxValues = 30'000;

  std::shared_ptr<const Graph> condition;
  std::shared_ptr<const Graph> body;
  std::vector<size_t> carried;  // The operands that the body changes.

  void describe(Attributes& attributes) const {
    attributes.subgraph("condition", *condition).subgraph("body", *body);
  }
  int num_results() const { return static_cast<int>(body->outputs().size()); }

  std::vector<Value> expand(Graph& graph, Values operands) const {
    std::vector<Value> values(operands.begin(), operands.end());
    Value goes_on = graph.append(*condition, values)[0];
    for (int trip = 0; goes_on.constant(); ++trip) {
      if (known_real(goes_on) == 0) return values;
      if (trip == kMaxWrittenTrips || graph.num_values() > kMaxValues) break;
      const std::vector<Value> next = graph.append(*body, values);
      for (size_t i : carried) values[i] = next[i];
      goes_on = graph.append(*condition, values)[0];
    }
    return add_loop(goes_on, std::move(values));
  }

  std::vector<Value> add_loop(Value goes_on, std::vector<Value> values) const {
    const auto trip = std::make_shared<Graph>();
    trip->add_input({DType::kI64, {}});
    std::vector<Value> operands{goes_on};
    std::vector<Value> arguments(values.size());
    const auto pass = [&](size_t i) {
      operands.push_back(values[i]);
      return trip->add_input(Type::unknown());
    };
    for (size_t i : carried) arguments[i] = pass(i);
    for (size_t i = 0; i < values.size(); ++i) {
      if (arguments[i]) continue;
      arguments[i] = values[i].constant() ? trip->add_constant(values[i].constant()) : pass(i);
    }
    const std::vector<Value> next = trip->append(*body, arguments);
    trip->add_output(trip->append(*condition, next)[0]);
    for (size_t i : carried) trip->add_output(next[i]);

    const std::vector<Value> last =
        goes_on.graph().add(ops::Loop{trip, static_cast<int>(carried.size())}, operands);
    for (size_t i = 0; i < carried.size(); ++i) values[carried[i]] = last[i];
    return values;
  }
};

}  // namespace

SubgraphReader::Function SubgraphReader::function(int64_t index, Values arguments, size_t results) {
  const auto graph = std::make_shared<Graph>();
  const schema::SubGraph& callee = at(program_.file->model().subgraphs(), index, "subgraph");
  const std::vector<int32_t> parameters = items(callee.inputs());
  std::vector<Value> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    inputs.push_back(graph->add_input(Type::unknown()));
    if (i < parameters.size() && is_handle(at(callee.tensors(), parameters[i], "tensor")) &&
        arguments[i].constant()) {
      inputs[i] = graph->add_constant(arguments[i].constant());
    }
  }

  const auto state = inputs.end() - std::ssize(state_);
  const std::vector<Value> outputs =
      SubgraphReader(program_, index, *graph, {state, inputs.end()}).read({inputs.begin(), state});
  require(outputs.size() == results + state_.size(), "subgraph {} has {} outputs, not {}", index,
          outputs.size() - state_.size(), results);

  std::vector<int> source_by_id(graph->num_values(), -1);
  for (int i = 0; const Value input : inputs) source_by_id[input.id()] = i++;
  Function function{graph};
  for (const Value output : outputs) {
    graph->add_output(output);
    function.sources.push_back(source_by_id[output.id()]);
  }
  graph->erase_unused();
  return function;
}

// `make_op` also tells which results are just operands. Those keep their types and contents.
std::vector<Value> SubgraphReader::add_caller(
    Call& call, const std::function<Op(std::vector<int>& sources)>& make_op) {
  for (const Value variable : state_) {
    call.operands.push_back(variable);
    call.declared.push_back(variable.type());
  }
  std::vector<int> sources;
  std::vector<Value> results = add_layer(call, [&] {
    for (int32_t index : call.inputs) {
      if (!is_handle(tensor(index))) require_supported(*program_.file, tensor(index));
    }
    return make_op(sources);
  });
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] >= 0) results[i] = call.operands[sources[i]];
  }
  std::copy(results.end() - std::ssize(state_), results.end(), state_.begin());
  return results;
}

std::vector<Value> SubgraphReader::add_composite(Call& call) {
  return add_caller(call, [&](std::vector<int>& sources) -> Op {
    const auto* options = call.op.builtin_options_2_as_StableHLOCompositeOptions();
    require(options != nullptr, "it has no decomposition");
    const Function callee =
        function(options->decomposition_subgraph_index(), call.operands, call.outputs.size());
    sources = callee.sources;
    return ops::Composite{
        text(options->name()), static_cast<int>(sources.size()),
        [body = callee.graph](Graph& graph, Values in) { return graph.append(*body, in); }};
  });
}

std::vector<Value> SubgraphReader::add_if(Call& call) {
  return add_caller(call, [&](std::vector<int>& sources) -> Op {
    require(!call.inputs.empty(), "it has no condition");
    const auto& options = options_of<schema::IfOptions>(call.op);
    const Values arguments = Values(call.operands).subspan(1);
    const Function a = function(options.then_subgraph_index(), arguments, call.outputs.size());
    const Function b = function(options.else_subgraph_index(), arguments, call.outputs.size());
    for (size_t i = 0; i < a.sources.size(); ++i) {
      sources.push_back(a.sources[i] >= 0 && a.sources[i] == b.sources[i] ? a.sources[i] + 1 : -1);
    }
    return ops::If{a.graph, b.graph};
  });
}

std::vector<Value> SubgraphReader::add_while(Call& call) {
  return add_caller(call, [&](std::vector<int>& sources) -> Op {
    const size_t count = call.inputs.size();
    require(call.outputs.size() == count, "it has {} inputs and {} outputs", count,
            call.outputs.size());
    const auto& options = options_of<schema::WhileOptions>(call.op);
    const Function condition = function(options.cond_subgraph_index(), call.operands, 1);
    const Function body = function(options.body_subgraph_index(), call.operands, count);
    While loop{condition.graph, body.graph};
    for (size_t i = 0; i < body.sources.size(); ++i) {
      const bool invariant = std::cmp_equal(body.sources[i], i);
      sources.push_back(invariant ? body.sources[i] : -1);
      if (!invariant) loop.carried.push_back(i);
      if (i < count && !invariant && is_handle(tensor(call.inputs[i]))) {
        unsupported("a loop that changes a variable's handle is not supported");
      }
      if (i >= count && std::cmp_not_equal(condition.sources[1 + i - count], i)) {
        unsupported("a condition that assigns a variable is not supported");
      }
    }
    return loop;
  });
}

std::vector<Value> SubgraphReader::add_call_once(const Call& call) {
  return add_layer(call, [&]() -> Op {
    require(call.outputs.empty(), "it cannot have outputs");
    const int64_t index = options_of<schema::CallOnceOptions>(call.op).init_subgraph_index();
    if (std::count(program_.initializers.begin(), program_.initializers.end(), index) == 0) {
      unsupported("it must come first, and set variables only to constants");
    }
    return ops::Composite{"CALL_ONCE", 0, [](Graph&, Values) { return std::vector<Value>(); }};
  });
}

std::vector<Value> SubgraphReader::add_handle(const Call& call) {
  return add_layer(call, [&]() -> Op {
    require(call.inputs.empty() && call.outputs.size() == 1 && is_handle(tensor(call.outputs[0])),
            "it must only give a handle");
    const auto variable = static_cast<int64_t>(program_.variables.index_of(call.op));
    return ops::Composite{"VAR_HANDLE", 1, [variable](Graph& graph, Values) {
                            return std::vector{graph.add_constant(
                                Tensor::from_integers({DType::kI64, {}}, {&variable, 1}))};
                          }};
  });
}

// A variable holds plain numbers, to which each read gives its own quantization.
std::vector<Value> SubgraphReader::add_access(Call& call, bool assigns) {
  const Value handle = call.operands.empty() ? Value() : call.operands[0];
  const bool resolved = handle && is_handle(tensor(call.inputs[0])) && handle.constant() &&
                        handle.type() == Type{DType::kI64, {}};
  const size_t variable = resolved ? known_integer(handle) : state_.size();
  const bool valid = variable < state_.size();
  if (valid && !assigns) call.operands.push_back(state_[variable]);
  if (assigns) call.declared.push_back(Type::unknown());

  const std::vector<Value> results = add_layer(call, [&]() -> Op {
    if (!valid) unsupported("a handle that depends on data is not supported");
    require(call.operands.size() == 2 && call.declared.size() == 1,
            "it has {} inputs and {} outputs", call.inputs.size(), call.outputs.size());
    const schema::Tensor& data = tensor(assigns ? call.inputs[1] : call.outputs[0]);
    require_supported(*program_.file, data);
    const Element element = saved_type(data).element;
    return ops::Composite{assigns ? "ASSIGN_VARIABLE" : "READ_VARIABLE", 1,
                          [element, assigns](Graph&, Values in) {
                            require(in.size() == 2 && in[1].type() != Variables::unassigned(),
                                    "the variable is read before it is assigned");
                            return std::vector{relabel(in[1], assigns ? element.dtype() : element)};
                          }};
  });
  if (valid && assigns) {
    state_[variable] = results.back();
    program_.variables.all[variable].written = true;
  }
  return results;
}

}  // namespace twite::tflite
