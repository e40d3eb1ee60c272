#include "formats/onnx/functions.h"

#include <algorithm>
#include <unordered_set>

#include "formats/onnx/order.h"
#include "twite/error.h"

namespace twite::onnx {
namespace {

using proto::Attribute;

constexpr int64_t kMaxCopiedNodes = 250'000;

// Nodes count before they are copied, since a graph that is passed on may double at each call.
void count_nodes(const proto::Graph& graph, int64_t& total) {
  total += std::ssize(graph.nodes);
  require(total <= kMaxCopiedNodes, "functions expand to more than {} nodes", kMaxCopiedNodes);
  for (const proto::Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      for (const proto::Graph& inner : attribute.graphs) count_nodes(inner, total);
    }
  }
}

struct Arguments {
  void fill_in(proto::Graph& graph) const {
    for (proto::Node& node : graph.nodes) {
      for (std::string_view& input : node.inputs) {
        if (absent.contains(input)) input = {};
      }
      while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();

      for (Attribute& attribute : std::exchange(node.attributes, {})) {
        if (attribute.reference.empty()) {
          for (proto::Graph& inner : attribute.graphs) fill_in(inner);
          node.attributes.push_back(std::move(attribute));
        } else if (const auto given = attributes.find(attribute.reference);
                   given != attributes.end()) {
          for (const proto::Graph& inner : given->second->graphs) count_nodes(inner, copied_nodes);
          node.attributes.emplace_back(*given->second).name = attribute.name;
        }
      }
    }
  }

  int64_t& copied_nodes;
  std::map<std::string_view, const Attribute*> attributes;
  std::unordered_set<std::string_view> absent;
};

}  // namespace

Functions::Functions(std::span<const proto::Function> functions) {
  for (const proto::Function& f : functions) {
    require(functions_.emplace(Key{f.domain, f.name, f.overload}, &f).second,
            "function {} is defined twice", in_quotes(f.name));
  }
}

const proto::Function* Functions::called_by(const proto::Node& node) const {
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found != functions_.end() ? found->second : nullptr;
}

proto::Graph Functions::instantiate(const proto::Function& function, const proto::Node& caller) {
  count_nodes(function.body, copied_nodes_);
  proto::Graph body = function.body;
  require(
      caller.inputs.size() <= body.inputs.size() && caller.outputs.size() <= body.outputs.size(),
      "the function has only {} inputs and {} outputs", body.inputs.size(), body.outputs.size());
  if (!captured_names(caller).empty()) {
    unsupported("a graph that is passed to a function may not read the caller's values");
  }

  Arguments arguments{copied_nodes_};
  for (const Attribute& a : function.defaults) arguments.attributes[a.name] = &a;
  for (const Attribute& a : caller.attributes) arguments.attributes[a.name] = &a;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (i >= caller.inputs.size() || caller.inputs[i].empty()) {
      arguments.absent.insert(body.inputs[i].name);
    }
  }
  arguments.fill_in(body);
  return body;
}

}  // namespace twite::onnx
