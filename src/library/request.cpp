#include "library/request.h"

#include <algorithm>

#include "library/layout.h"
#include "ops/strided.h"
#include "runtime/partition.h"
#include "twite/ops/mul.h"
#include "twite/passes.h"

namespace twite {
namespace {

TensorSpec checked(const TensorSpec& spec, bool is_output, size_t index) try {
  return checked_layout(spec, is_output);
} catch (const Error&) {
  rethrow_within(formatted("{} {}", is_output ? "output" : "input", index));
}

Value add_operand(Graph& graph, const TensorSpec& spec, size_t index,
                  std::vector<TensorSpec>& inputs) {
  if (spec.constant) return graph.add_constant(spec.constant);
  if (spec.type == Type::unknown()) return {};
  return graph.add_input(inputs.emplace_back(checked(spec, false, index)).type);
}

TensorSpec output_for(Value result, TensorSpec spec, size_t index) {
  require(!spec.constant, "output {} is a constant", index);
  require(spec.type == Type::unknown() || spec.type == result.type(),
          "output {} is described as {}, but would be {}", index, spec.type, result.type());
  spec.type = result.type();
  return checked(spec, true, index);
}

// A store takes the place of the reshapes before it, so that the step before them can absorb it.
Value stored(Value x, const TensorSpec& spec) {
  Dims strides = spec.strides;
  while (x.type().elements() > 0 && x.producer() != nullptr && x.producer()->as<ops::Reshape>()) {
    const Value source = x.producer()->operand(0);
    const std::optional<Dims> same = reshaped_strides(x.shape(), strides, source.shape());
    if (!same) break;
    strides = *same;
    x = source;
  }
  return emit(ops::StridedStore{stretch_of(spec).end, {spec.offset, strides}}, {x});
}

// The same graph between the caller's layouts.
std::unique_ptr<Graph> with_layouts(const Graph& inner, const CheckedRequest& request) {
  auto graph = std::make_unique<Graph>();
  std::vector<Value> operands;
  for (const TensorSpec& spec : request.inputs) {
    if (is_dense(spec)) {
      operands.push_back(graph->add_input(spec.type));
      continue;
    }
    const Value memory = graph->add_input({spec.type.dtype(), {stretch_of(spec).end}});
    operands.push_back(emit(ops::StridedLoad{spec.type, {spec.offset, spec.strides}}, {memory}));
  }
  std::unordered_set<int> written;
  for (size_t index = 0; const Value result : graph->append(inner, operands)) {
    const TensorSpec& spec = request.outputs[index++];
    const Value root = root_of(result);
    // The caller's memory may not be aligned for a wider type.
    const bool has_own_step = root.producer() != nullptr && !root.constant() &&
                              size_of(root.dtype()) == size_of(result.dtype()) &&
                              written.insert(root.id()).second;
    graph->add_output(is_dense(spec) && has_own_step ? result : stored(result, spec));
  }
  graph->erase_unused();
  return graph;
}

}  // namespace

Computation::Computation(const Op& op)
    : build_([op](Graph& graph, Values operands) {
        return graph.add(op, {operands.begin(), operands.end()});
      }) {}

CheckedRequest check_request(const Request& request, const Backends& backends,
                             BackendKind backend) {
  CheckedRequest result;
  Graph built;
  std::vector<Value> operands;
  for (const TensorSpec& spec : request.inputs) {
    operands.push_back(add_operand(built, spec, operands.size(), result.inputs));
  }
  const std::vector<Value> results = request.computation(built, operands);
  require(request.outputs.empty() || request.outputs.size() == results.size(),
          "{} outputs are described, but there are {}", request.outputs.size(), results.size());
  for (const Value value : results) built.add_output(value);

  // Specialising leaves out the nodes that only made constants.
  std::vector<Type> types;
  for (const TensorSpec& spec : result.inputs) types.push_back(spec.type);
  const std::unique_ptr<Graph> graph = specialize(built, types);
  result.is_elementwise = results.size() == 1;
  for (const Node& node : graph->nodes()) {
    if (!node.is_static()) unsupported("the sizes of {} depend on data", node.op().name());
    // To a caller, a complex number is one element even where an axis holds its parts.
    result.is_elementwise &=
        node.op().traits().elementwise || node.as<ops::ComplexMul>() || node.result().constant();
  }
  for (const Value output : graph->outputs()) {
    const size_t index = result.outputs.size();
    result.outputs.push_back(
        output_for(output, request.outputs.empty() ? TensorSpec() : request.outputs[index], index));
  }

  optimize(*graph);
  backends.of(backend).prepare(*graph);
  result.stage.head = with_layouts(*graph, result);
  result.placement = place(result.stage, backends, backend, {}, false);
  for (const Node& node : result.stage.head->nodes()) {
    const auto reason = result.placement.reasons.find(&node);
    if (reason != result.placement.reasons.end())
      unsupported("OpenCL cannot run it: {}", reason->second);
  }
  return result;
}

}  // namespace twite
