#include "twite/op.h"

namespace twite {

Attributes& Attributes::append(std::string_view name, std::string_view value) {
  if (!text_.empty()) text_ += ' ';
  text_.append(name).append("=").append(value);
  return *this;
}

Attributes& Attributes::subgraph(std::string_view name, const Graph& graph) {
  subgraphs_.push_back(&graph);
  return append(name, formatted("@{}", subgraphs_.size() - 1));
}

Op::Op(std::unique_ptr<const Interface> self) : self_(std::move(self)) {}

Attributes Op::attributes() const {
  Attributes attributes;
  self_->describe(attributes);
  return attributes;
}

std::string to_string(const Op& op) {
  const Attributes attributes = op.attributes();
  std::string text(op.name());
  return attributes.text().empty() ? text : text + '{' + attributes.text() + '}';
}

}  // namespace twite
