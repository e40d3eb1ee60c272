#include "formats/importer.h"

#include <algorithm>

#include "formats/blocked.h"

namespace twite {

Digest Source::digest_of(std::span<const std::byte> bytes) const {
  return identity.with(bytes.data() - file.bytes.data()).with(std::ssize(bytes));
}

Constant::Ptr Source::constant(Type type, std::span<const std::byte> bytes) const {
  return Constant::borrowed(std::move(type), digest_of(bytes), bytes, file.owner);
}

Importer::Importer(std::string format, LoadOptions options)
    : model_{.format = std::move(format), .graph = std::make_shared<Graph>()},
      options_(std::move(options)) {}

Value Importer::add_input(TensorInfo info) {
  try {
    const bool by_alias = !info.alias.empty() && !options_.shapes.contains(info.name);
    const auto given = options_.shapes.find(by_alias ? info.alias : info.name);
    if (given != options_.shapes.end()) {
      const Shape& shape = given->second;
      require(!info.type.ranked || info.type.rank() == shape.size(),
              "it is {}, so its shape cannot be {}", info.type, shape);
      info.type = info.type.with_shape(shape);
      info.default_shape = shape;
    }
    return graph().add_input(model_.inputs.emplace_back(info).type);
  } catch (const Error&) {
    rethrow_within(formatted("input {}", in_quotes(info.name)));
  }
}

void Importer::add_output(TensorInfo info, Value value) {
  if (value.type().is_static()) {
    info.type = value.type();
    info.default_shape = value.shape();
  }
  model_.outputs.push_back(std::move(info));
  graph().add_output(value);
}

std::vector<Value> Importer::add_layer(Graph& graph, const std::string& type, Layer layer,
                                       std::vector<Value> operands, Types declared,
                                       const std::function<Op()>& make_op) {
  ++model_.operator_counts[type];
  const Graph::Scope scope(graph, std::make_shared<Origin>(Origin{{layer}}));
  const auto earlier = std::ssize(model_.blockers);
  Blocked blocked;
  try {
    const Op op = make_op();  // It may read subgraphs, which have blockers of their own.
    if (std::ssize(model_.blockers) == earlier) return graph.add(op, operands);
  } catch (const Unsupported& error) {
    model_.blockers.push_back({std::move(layer), error.what()});
  } catch (const Error& error) {
    // Past a blocker, types are only as the file declares them, and may mislead.
    if (model_.blockers.empty()) rethrow_within(to_string(layer));
    blocked.blockers.push_back({std::move(layer), error.what()});
  }
  blocked.blockers.insert(blocked.blockers.end(), model_.blockers.begin() + earlier,
                          model_.blockers.end());
  // The model will never run, so inputs can stand in for the results.
  std::vector<Value> results;
  for (const Type& result : declared) results.push_back(graph.add_input(result));
  std::erase(operands, Value());
  blocked.operands = operands.size();
  operands.insert(operands.end(), results.begin(), results.end());
  graph.add(std::move(blocked), std::move(operands));
  return results;
}

Model Importer::finish() && {
  if (!options_.signature.empty() && options_.signature != model_.signature) {
    fail("there is no signature {}; the file has {}", in_quotes(options_.signature),
         comma_separated(model_.signatures, in_quotes));
  }
  for (const auto& given : options_.shapes) {
    require(find_tensor(model_.inputs, given.first).has_value(),
            "a shape is given for {}, but there is no such input", in_quotes(given.first));
  }
  require(!model_.outputs.empty(), "the model has no outputs");
  if (model_.blockers.empty()) graph().erase_unused();  // Or else what leads to them would go.
  return std::move(model_);
}

}  // namespace twite
