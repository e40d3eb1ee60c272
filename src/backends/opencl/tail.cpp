#include "backends/opencl/tail.h"

#include "backends/opencl/expressions.h"
#include "ops/strided.h"
#include "twite/ops/convert.h"
#include "twite/ops/gather.h"
#include "twite/ops/scatter.h"
#include "twite/ops/unary.h"

namespace twite::opencl {
namespace {

// A device need take no more than 1 KB of arguments.
constexpr size_t kMaxNodes = 8;

bool only_renames(const Node& node) {
  return node.op().traits().keeps_bytes && node.result().dtype() == node.operand(0).dtype();
}

bool only_copies(const Node& node) {
  const auto* scatter = node.as<ops::Scatter>();
  return node.op().traits().moves_data || node.op().traits().keeps_bytes ||
         node.as<ops::Gather>() || node.as<ops::StridedStore>() ||
         (scatter && scatter->combine == ops::Scatter::Combine::kReplace);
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
  const Node* const next = step.lowering().sole_user(x);
  if (next != nullptr && next->as<ops::StridedStore>()) store_ = next;
  while (store_ == nullptr && !nodes_.empty() && only_renames(*nodes_.back())) nodes_.pop_back();
  for (const Node* node : nodes_) step.absorb(*node);
  if (store_ != nullptr) step.absorb(*store_);
  if (step.node().as<ops::StridedStore>()) store_ = &step.node();
}

Operand Tail::carried(const Operand& operand) const {
  const size_t size = size_of(operand.dtype);
  const bool computes = !std::all_of(nodes_.begin(), nodes_.end(),
                                     [](const Node* node) { return only_renames(*node); });
  if (computes || !only_copies(step_.node()) || size > 4) return operand;
  return operand.as(size == 1 ? DType::kU8 : size == 2 ? DType::kU16 : DType::kU32);
}

void Tail::add_to(Kernel& kernel, int lanes, int64_t columns) const {
  require(lanes >= 1 && columns % lanes == 0, "{} lanes do not divide {} columns", lanes, columns);
  LaneCode code(step_, kernel, lanes, columns);
  add_to(code, code.assign(carried({step_.node().result().dtype()}).dtype, LaneCode::kGiven));
}

void Tail::add_to(LaneCode& code, std::string name) const {
  Value x = step_.node().result();
  for (const Node* node : nodes_) {
    // Other 16-bit results stay unrounded until they are stored.
    if (x.producer()->as<ops::Cast>()) name = code.assign(x.dtype(), narrowed(x.dtype(), name));
    if (!only_renames(*node)) name = express(*node, code, x, name);
    x = node->result();
  }
  code.finish(name, carried(step_.output()), store_);
}

}  // namespace twite::opencl
