#include "formats/tflite/write/state.h"

#include <algorithm>

#include "twite/ops.h"

namespace twite::tflite::writer {
namespace {

struct Variable {
  std::string name;
  Tensor initial;
  Value before;  // The run.
  Node* assignment;

  Value after() const { return assignment->operand(1); }
};

std::string name_of(size_t variable) { return formatted("state{}", variable); }

Value add_handle(Subgraph& subgraph, const std::string& name) {
  const Options named{
      schema::BuiltinOptions::VarHandleOptions, [name](Builder& builder) {
        return schema::CreateVarHandleOptionsDirect(builder, "", name.c_str()).Union();
      }};
  const Value handle =
      add_builtin(subgraph.graph(), {Code::VAR_HANDLE, {{DType::kI32, {}}}, named}, {})[0];
  subgraph.note(handle) = {name, schema::TensorType::RESOURCE};
  return handle;
}

Node& assign(Value handle, Value value) {
  add_builtin(handle.graph(), {Code::ASSIGN_VARIABLE}, {handle, value});
  return handle.graph().nodes().back();
}

template <class T>
const T* maker_of(Value value) {
  return value.producer() ? value.producer()->as<T>() : nullptr;
}

bool is_last_step(Value x, Value steps) {
  while (x != steps && maker_of<ops::Reshape>(x)) x = x.producer()->operand(0);
  if (x == steps) return steps.dim(0) == 1;
  const auto* slice = maker_of<ops::Slice>(x);
  return slice && x.producer()->operand(0) == steps && slice->sizes == steps.shape().with(0, 1) &&
         slice->starts == Dims{steps.dim(0) - 1, 0, 0};
}

// The fused operator starts from zeros, and is the only one to see its state.
Variable* private_variable(std::vector<Variable>& variables, Value value) {
  for (Variable& variable : variables) {
    if (variable.before != value || value.uses().size() != 1) continue;
    const std::vector<double> first = to_reals(variable.initial);
    if (std::count(first.begin(), first.end(), 0.0) == std::ssize(first)) return &variable;
  }
  return nullptr;
}

bool fuse_lstm(Subgraph& main, Node& node, std::vector<Variable>& variables) {
  const auto* op = node.as<ops::Lstm>();
  if (!op || !node.is_static() || op->reverse || op->cell_clamp.min != -op->cell_clamp.max ||
      op->cell_clamp.max == 0 || node.result().dtype() != DType::kF32 ||
      !node.operand(1).constant()) {
    return false;
  }
  Variable* hidden = private_variable(variables, node.operand(2));
  Variable* cell = private_variable(variables, node.operand(3));
  if (!hidden || !cell || !is_last_step(hidden->after(), node.result(0)) ||
      cell->after() != node.result(1) || node.result(1).uses().size() != 1) {
    return false;
  }

  // The operator includes the product of its inputs, whose rows may have been rearranged since.
  const Value projected = node.operand(0);
  const auto* order = maker_of<ops::Transpose>(projected);
  const bool batch_first = order && order->order == Dims{1, 0, 2};
  Value rows = batch_first ? projected.producer()->operand(0) : projected;
  const Shape sequence = rows.shape();
  if (maker_of<ops::Reshape>(rows)) rows = rows.producer()->operand(0);
  const auto* product = maker_of<ops::MatMul>(rows);
  if (!product || product->clamp != Clamp() || rows.dim(-1) != sequence.back()) return false;
  const Node& dense = *rows.producer();
  const Value x = dense.operand(0), matrix = dense.operand(1), bias = dense.operand(2);
  if (x.dtype() != DType::kF32 || !matrix.constant() || matrix.rank() != 2) return false;

  Graph& graph = main.graph();
  const Graph::Scope scope(graph, node);
  std::vector<Value> operands(24);
  operands[0] = reshape(x, sequence.with(2, x.dim(-1)));
  const int64_t width = sequence.back() / 4;
  const auto give_gates = [&](size_t first, Value all) {
    for (int gate = 0; gate < 4; ++gate)
      operands[first + gate] = slice(all, 0, gate * width, width);
  };
  give_gates(1, product->transpose_b ? matrix : transpose(matrix, {1, 0}));
  give_gates(5, node.operand(1));
  give_gates(12, bias ? bias : broadcast(scalar_like(x, 0), {4 * width}));
  for (size_t i = 18; Variable * variable : {hidden, cell}) {
    operands[i] = graph.add_constant(variable->initial);
    main.note(operands[i++]) = {.name = variable->name, .is_variable = true};
    graph.erase(*variable->assignment);
  }
  const float clip = op->cell_clamp == Clamp() ? 0 : op->cell_clamp.max;
  const Value hiddens =
      builtin(Code::UNIDIRECTIONAL_SEQUENCE_LSTM, operands, {DType::kF32, sequence.with(2, width)},
              options(schema::CreateUnidirectionalSequenceLSTMOptions, Activation::TANH, clip, 0,
                      !batch_first, false, false));
  graph.replace(node.result(), batch_first ? transpose(hiddens, {1, 0, 2}) : hiddens);
  return true;
}

}  // namespace

std::vector<Value> read_state(Subgraph& main, std::span<const Tensor> initial) {
  std::vector<Value> state;
  for (const Tensor& first : initial) {
    state.push_back(
        builtin(Code::READ_VARIABLE, {add_handle(main, name_of(state.size()))}, first.type));
  }
  return state;
}

void keep_state(Subgraph& main, std::span<const Tensor> initial, Values before, Values after) {
  Graph& graph = main.graph();
  std::vector<Variable> variables;
  for (size_t i = 0; i < initial.size(); ++i) {
    if (initial[i].type.elements() == 0 && before[i].uses().empty()) continue;  // Only scratch.
    Node& assignment = assign(before[i].producer()->operand(0), after[i]);
    variables.push_back({name_of(i), initial[i], before[i], &assignment});
    if (after[i].type().is_static() && after[i].type() != before[i].type()) {
      main.program().block(
          after[i].producer() ? *after[i].producer() : assignment,
          formatted("it changes the state from {} to {}", before[i].type(), after[i].type()));
    }
  }
  for (auto at = graph.nodes().begin(); at != graph.nodes().end(); ++at) {
    if (fuse_lstm(main, *at, variables)) graph.erase(*at--);
  }
  std::erase_if(variables,
                [](const Variable& variable) { return variable.assignment->is_erased(); });
  if (variables.empty()) return;

  Subgraph start(main.program(), "start");
  for (const Variable& variable : variables) {
    assign(add_handle(start, variable.name), start.graph().add_constant(variable.initial));
  }
  const Graph::Scope first(graph, graph.nodes().front());
  add_builtin(graph, {Code::CALL_ONCE, {}, options(schema::CreateCallOnceOptions, start.finish())},
              {});
}

}  // namespace twite::tflite::writer
