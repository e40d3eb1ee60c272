#include "backends/opencl/tail.h"

#include "backends/opencl/expressions.h"
#include "twite/ops/unary.h"

namespace twite::opencl {
namespace {

// A device need take no more than 1 KB of arguments.
constexpr size_t kMaxNodes = 8;

bool only_renames(const Node& node) {
  return node.op().traits().keeps_bytes && node.result().dtype() == node.operand(0).dtype();
}

bool continues(const Node& node, Value x) {
  return is_elementwise(node) && !refuse_expression(node) &&
         node.result().type().elements() == x.type().elements() &&
         (node.operand(0) == x || !node.as<ops::Lookup>());
}

}  // namespace

Tail::Tail(StepBuilder& step) : step_(step) {
  Value x = step.node().result();
  while (const Node* user = step.lowering().sole_user(x)) {
    if (nodes_.size() == kMaxNodes || !(only_renames(*user) || continues(*user, x))) break;
    nodes_.push_back(user);
    x = user->result();
  }
  while (!nodes_.empty() && only_renames(*nodes_.back())) nodes_.pop_back();
  for (const Node* node : nodes_) step.absorb(*node);
}

void Tail::add_to(Kernel& kernel, int lanes, int64_t columns) const {
  LaneCode code(step_, kernel, lanes, columns);
  add_to(code, code.assign(step_.node().result().dtype(), LaneCode::kGiven));
}

void Tail::add_to(LaneCode& code, std::string name) const {
  Value x = step_.node().result();
  for (const Node* node : nodes_) {
    if (!only_renames(*node)) name = express(*node, code, x, name);
    x = node->result();
  }
  code.finish(name);
}

}  // namespace twite::opencl
