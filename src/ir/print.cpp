#include "twite/graph.h"

namespace twite {
namespace {

constexpr int64_t kMaxPrintedElements = 6;

std::string describe_constant(const Constant& constant) {
  std::string text = to_string(constant.type());
  if (constant.type().elements() > kMaxPrintedElements || constant.type().dtype() == DType::kC64) {
    return text;
  }
  const Tensor tensor = constant.load();
  std::string values;
  for (const double value : to_reals(tensor)) {
    values += (values.empty() ? "" : ", ") + formatted("{}", static_cast<float>(value));
  }
  return text + '{' + values + '}';
}

// Values are numbered as they appear, so the text does not depend on the graph's history.
class Printer {
 public:
  Printer(const Graph& graph, std::string indent)
      : graph_(graph), indent_(std::move(indent)), numbers_(graph.num_values(), -1) {}

  std::string run() {
    std::string text = "graph(" + definitions(graph_.inputs()) + ") {\n";
    for (const Node& node : graph_.nodes()) {
      const std::string operands = references(node.operands());
      text +=
          formatted("{}  {} = {}({})", indent_, definitions(node.results()), node.op(), operands);
      if (node.is_exact()) text += " exact";
      if (!node.origin()->layers.empty()) text += "  #";
      for (const Layer& layer : node.origin()->layers) text += ' ' + in_quotes(layer.name);
      text += '\n';
      const Attributes attributes = node.op().attributes();
      for (int index = 0; const Graph* subgraph : attributes.subgraphs()) {
        text += formatted("{}    @{} = {}", indent_, index++,
                          Printer(*subgraph, indent_ + "    ").run());
      }
    }
    return text + indent_ + "  return " + references(graph_.outputs()) + '\n' + indent_ + "}\n";
  }

 private:
  std::string definitions(Values values) {
    std::string text;
    for (const Value value : values) {
      numbers_[value.id()] = count_;
      text += formatted("{}%{}: {}", text.empty() ? "" : ", ", count_++, value.type());
    }
    return text;
  }

  std::string references(Values values) const {
    std::string text;
    for (const Value value : values) {
      if (!text.empty()) text += ", ";
      if (!value) {
        text += "none";
      } else if (value.constant() && value.producer() == nullptr) {
        text += describe_constant(*value.constant());
      } else {
        text += formatted("%{}", numbers_[value.id()]);
      }
    }
    return text;
  }

  const Graph& graph_;
  std::string indent_;
  std::vector<int> numbers_;
  int count_ = 0;
};

}  // namespace

std::string to_string(const Graph& graph) { return Printer(graph, "").run(); }

std::string to_string(const Layer& layer) {
  const std::string op = in_quotes(layer.op);
  return formatted("node {} ({})", in_quotes(layer.name), op.substr(1, op.size() - 2));
}

std::string to_string(const Node& node) {
  const std::vector<Layer>& layers = node.origin()->layers;
  return layers.empty() ? formatted("a {} node", node.op().name()) : to_string(layers.front());
}

}  // namespace twite
