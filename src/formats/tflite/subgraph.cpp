#include "formats/tflite/subgraph.h"

#include <algorithm>
#include <utility>

#include "formats/registry.h"
#include "formats/tflite/circle.h"
#include "formats/tflite/custom_layer.h"
#include "formats/tflite/tensors.h"

namespace twite::tflite {
namespace {

const schema::OperatorCode& entry_of(const File& file, const schema::Operator& op) {
  return at(file.model().operator_codes(), op.opcode_index(), "operator code");
}

std::string name_of(Code code) {
  const std::string name = code < Code::ADD
                               ? EnumNameBuiltinOperator(static_cast<circle::BuiltinOperator>(code))
                               : EnumNameBuiltinOperator(code);
  return name.empty() ? formatted("builtin {}", static_cast<int>(code)) : name;
}

std::string name_of(const File& file, const schema::Operator& op) {
  const Code code = file.code_of(op);
  if (code == Code::CUSTOM) {
    const std::string quoted = in_quotes(text(entry_of(file, op).custom_code()));
    return quoted.substr(1, quoted.size() - 2);
  }
  return name_of(code);
}

[[noreturn]] void refuse(Code code, const std::string& custom_name) {
  using enum circle::BuiltinOperator;
  if (code == circle::code(BCQ_FULLY_CONNECTED) || code == circle::code(BCQ_GATHER)) {
    unsupported(
        "binary-coded weights are not supported, as the order of their bits is not published");
  }
  if (code != Code::CUSTOM) unsupported("this operator is not supported");
  if (custom_name == "edgetpu-custom-op") {
    unsupported("the file was compiled for the Edge TPU; Twite runs the uncompiled model");
  }
  if (custom_name.starts_with("Flex")) {
    unsupported("this is a TensorFlow operator; convert the model with TFLite's builtins only");
  }
  unsupported(kUnknownOperator);
}

}  // namespace

SubgraphReader::SubgraphReader(Program& program, int64_t index, Graph& graph,
                               std::vector<Value> state)
    : program_(program),
      subgraph_(at(program.file->model().subgraphs(), index, "subgraph")),
      graph_(graph),
      values_(items(subgraph_.tensors()).size()),
      state_(std::move(state)) {
  require(std::count(program.callers.begin(), program.callers.end(), index) == 0,
          "subgraph {} calls itself", index);
  require(program.callers.size() < Program::kMaxNesting, "subgraphs nest more than {} deep",
          Program::kMaxNesting);
  program.operators += 1 + std::ssize(items(subgraph_.operators()));
  require(program.operators <= Program::kMaxOperators,
          "the model and its calls have more than {} operators", Program::kMaxOperators);
  program.callers.push_back(index);
}

std::vector<Value> SubgraphReader::read(Values arguments) {
  const std::vector<int32_t> inputs = items(subgraph_.inputs());
  require(inputs.size() == arguments.size(), "subgraph {} takes {} inputs, but is given {}",
          program_.callers.back(), inputs.size(), arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    require_plain(tensor(inputs[i]));
    values_[inputs[i]] = arguments[i];
  }

  for (const schema::Operator* op : items(subgraph_.operators())) {
    Call call{*op, items(op->inputs()), items(op->outputs())};
    for (int32_t index : call.inputs) {
      call.operands.push_back(index == -1 ? Value() : value_of(index));
    }
    for (int32_t index : call.outputs) call.declared.push_back(declared_type(tensor(index)));
    const Handler handler = handler_of(program_.file->code_of(*op));
    const std::vector<Value> results = handler ? handler(*this, call) : add_lowered(call);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      values_[call.outputs[i]] = results[i];
      if (&graph_ != &program_.importer.graph()) continue;
      program_.importer.model().tensors.emplace(text(tensor(call.outputs[i]).name()), results[i]);
    }
  }

  std::vector<Value> results;
  for (int32_t index : items(subgraph_.outputs())) {
    if (!results.emplace_back(value_of(index))) require_supported(*program_.file, tensor(index));
  }
  results.insert(results.end(), state_.begin(), state_.end());
  return results;
}

const schema::Tensor& SubgraphReader::tensor(int32_t index) const {
  return at(subgraph_.tensors(), index, "tensor");
}

// Null for a constant that Twite cannot represent, whose users become blockers.
Value SubgraphReader::value_of(int32_t index) {
  const schema::Tensor& stored = tensor(index);
  if (values_[index]) return values_[index];
  if (program_.file->is_variable(stored)) return state_[program_.variables.index_of(stored)];
  try {
    require_supported(*program_.file, stored);
  } catch (const Unsupported&) {
    return {};
  }
  const Constant::Ptr contents = initial_contents(*program_.file, subgraph_, stored);
  require(contents != nullptr, "the file is damaged: tensor {} is read before it has a value",
          in_quotes(text(stored.name())));
  return values_[index] = graph_.add_constant(contents);
}

SubgraphReader::Handler SubgraphReader::handler_of(Code code) {
  if (code == circle::code(circle::BuiltinOperator::RUN_MODEL)) {
    return [](SubgraphReader& self, Call& call) { return self.add_run_model(call); };
  }
  switch (code) {
    case Code::STABLEHLO_COMPOSITE:
      return [](SubgraphReader& self, Call& call) { return self.add_composite(call); };
    case Code::IF:
      return [](SubgraphReader& self, Call& call) { return self.add_if(call); };
    case Code::WHILE:
      return [](SubgraphReader& self, Call& call) { return self.add_while(call); };
    case Code::CALL_ONCE:
      return [](SubgraphReader& self, Call& call) { return self.add_call_once(call); };
    case Code::VAR_HANDLE:
      return [](SubgraphReader& self, Call& call) { return self.add_handle(call); };
    case Code::READ_VARIABLE:
      return [](SubgraphReader& self, Call& call) { return self.add_access(call, false); };
    case Code::ASSIGN_VARIABLE:
      return [](SubgraphReader& self, Call& call) { return self.add_access(call, true); };
    default:
      return nullptr;
  }
}

std::vector<std::string> operator_names(bool of_circle) {
  std::vector<std::string> names =
      of_circle ? std::vector<std::string>() : Lowering::custom_names();
  for (int number = of_circle ? INT8_MIN : 0;
       number < (of_circle ? 0 : 1 + static_cast<int>(Code::MAX)); ++number) {
    const auto code = static_cast<Code>(number);
    if (Lowering::find(code) || SubgraphReader::handler_of(code)) names.push_back(name_of(code));
  }
  return names;
}

std::vector<Value> SubgraphReader::add_layer(const Call& call, const std::function<Op()>& make_op) {
  const std::string type = name_of(*program_.file, call.op);
  const Layer layer{call.outputs.empty() ? "" : text(tensor(call.outputs[0]).name()), type};
  return program_.importer.add_layer(graph_, type, layer, call.operands, call.declared, make_op);
}

std::vector<Value> SubgraphReader::add_lowered(Call& call) {
  const Code code = program_.file->code_of(call.op);
  const std::string custom_name = text(entry_of(*program_.file, call.op).custom_code());
  const Lowering* lowering = Lowering::find(code, custom_name);

  std::vector<int32_t> updated;  // Tensors of state, whose next values follow the results.
  for (size_t operand : lowering ? lowering->state() : std::span<const size_t>()) {
    if (operand >= call.inputs.size() || call.inputs[operand] == -1) break;
    call.declared.push_back(saved_type(tensor(updated.emplace_back(call.inputs[operand]))));
  }

  const std::vector<Value> results = add_layer(call, [&]() -> Op {
    for (int32_t index : call.inputs) {
      if (index != -1) require_supported(*program_.file, tensor(index));
    }
    for (int32_t index : call.outputs) {
      require_supported(*program_.file, tensor(index));
      if (code != Code::DENSIFY) require_plain(tensor(index));
    }
    if (code == Code::CUSTOM) {
      const auto describe = [&] { return custom_layer(call.op, call.declared); };
      if (std::optional<Op> registered = make_registered(custom_name, describe)) return *registered;
    }
    if (lowering == nullptr) refuse(code, custom_name);
    std::vector<Type> intermediates;
    for (int32_t index : items(call.op.intermediates())) {
      intermediates.push_back(saved_type(tensor(index)));
    }
    // Holding the file keeps the operator alive.
    return ops::Composite{
        name_of(*program_.file, call.op), static_cast<int>(call.declared.size()),
        [file = program_.file, lowering, &op = call.op, declared = call.declared, intermediates,
         &subgraph = subgraph_,
         exact = program_.exact.contains(&call.op)](Graph& graph, Values in) {
          const Graph::Scope scope(
              graph,
              exact ? std::make_shared<Origin>(Origin{graph.origin()->layers, true}) : nullptr);
          return (*lowering)({graph, in, declared, op, intermediates, *file, subgraph});
        }};
  });

  for (size_t i = 0; i < updated.size(); ++i) {
    if (!program_.file->is_variable(tensor(updated[i]))) {
      values_[updated[i]] = results[call.outputs.size() + i];
      continue;
    }
    const size_t variable = program_.variables.index_of(tensor(updated[i]));
    state_[variable] = results[call.outputs.size() + i];
    program_.variables.all[variable].written = true;
  }
  return results;
}

}  // namespace twite::tflite
