#include "twite/model.h"

#include <algorithm>

namespace twite {
namespace {

std::vector<TensorInfo> numbered(std::string_view prefix, Values values) {
  std::vector<TensorInfo> infos;
  for (const Value value : values) {
    infos.push_back({formatted("{}{}", prefix, infos.size()), value.type(), value.type().shape});
  }
  return infos;
}

}  // namespace

Type TensorInfo::type_for(const Shape& shape) const {
  if (!type.accepts(shape)) {
    fail("input {} has shape {}, but the model needs {}", in_quotes(name), shape,
         type.with_element(type.dtype()));
  }
  Type bound = type.with_shape(shape);
  bound.check();
  return bound;
}

Type TensorInfo::example_type() const {
  Shape shape = default_shape;
  std::replace(shape.begin(), shape.end(), kUnknownDim, int64_t{1});
  return type.with_shape(shape);
}

Model Model::of(std::shared_ptr<Graph> graph) {
  Model model{.name = std::string(kUnnamed),
              .format = "graph",
              .inputs = numbered("input", graph->inputs()),
              .outputs = numbered("output", graph->outputs())};
  for (const Node& node : graph->nodes()) ++model.operator_counts[std::string(node.op().name())];
  model.graph = std::move(graph);
  return model;
}

std::optional<size_t> find_tensor(std::span<const TensorInfo> tensors, std::string_view name) {
  std::optional<size_t> found;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].name == name) return i;
    if (!found && !name.empty() && tensors[i].alias == name) found = i;
  }
  return found;
}

std::string names_of(std::span<const TensorInfo> tensors) {
  return comma_separated(tensors, [](const TensorInfo& tensor) { return in_quotes(tensor.name); });
}

void require_runnable(const Model& model) {
  const size_t count = model.blockers.size();
  if (count == 0) return;
  std::string lines;
  for (const Blocker& blocker : model.blockers) {
    lines += formatted("\n  {}: {}", blocker.layer, blocker.reason);
  }
  unsupported("{} cannot run: {} {} not supported{}", model.name, count,
              count == 1 ? "operator is" : "operators are", lines);
}

}  // namespace twite
