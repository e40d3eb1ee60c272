#include "formats/tflite/write/varying.h"

#include <algorithm>
#include <utility>

namespace twite::tflite::writer {
namespace {

using enum Code;

constexpr Code kElementwise[] = {
    ABS,        ADD,      CAST,          DEQUANTIZE, DIV,        EQUAL, EXP,         FLOOR_DIV,
    FLOOR_MOD,  GREATER,  GREATER_EQUAL, LESS,       LESS_EQUAL, LOG,   LOGICAL_AND, LOGICAL_NOT,
    LOGICAL_OR, LOGISTIC, MAXIMUM,       MINIMUM,    MUL,        NEG,   NOT_EQUAL,   QUANTIZE,
    RELU,       RELU6,    SELECT_V2,     SQRT,       SUB,        TANH};

[[noreturn]] void refuse() { unsupported("it needs a size that depends on data"); }

bool reads_varying(Subgraph& subgraph, const Node& node) {
  return std::any_of(node.operands().begin(), node.operands().end(),
                     [&](Value x) { return x && subgraph.note(x).varying_axis; });
}

// Has operand `index`, a list of sizes, say -1 for `axis`.
void leave_open(Node& node, int index, int axis) {
  Graph& graph = node.result().graph();
  graph.set_operand(node, index, int32s(node.result(), node.result().shape().with(axis, -1)));
}

// The axis, counted from the last, along which every operand varies or broadcasts.
int common_axis(Subgraph& subgraph, const Node& node, bool broadcasts) {
  int from_end = 0;
  for (const Value x : node.operands()) {
    if (const auto axis = subgraph.note(x).varying_axis) from_end = x.rank() - *axis;
  }
  for (const Value x : node.operands()) {
    const int axis = x.rank() - from_end;
    const auto own = subgraph.note(x).varying_axis;
    if (own ? *own != axis : !broadcasts || (axis >= 0 && x.dim(axis) != 1)) refuse();
  }
  return node.result().rank() - from_end;
}

int varying_axis(Subgraph& subgraph, Node& node) {
  const Builtin& op = *node.as<Builtin>();
  if (std::count(std::begin(kElementwise), std::end(kElementwise), op.code) > 0) {
    return common_axis(subgraph, node, true);
  }
  if (op.results.size() != 1) refuse();
  const Shape &from = node.operand(0).shape(), &to = node.result().shape();
  if (op.code == CONCATENATION) {
    const int axis = common_axis(subgraph, node, false);
    if (from[axis] != to[axis]) refuse();
    return axis;
  }
  const std::optional<int> axis = subgraph.note(node.operand(0)).varying_axis;
  if (op.code == GATHER && !axis) {
    // Without shared axes, the indices take the place of one of the data's.
    const Shape& indices = node.operand(1).shape();
    int found = -1;
    for (int at = 0; at < from.size(); ++at) {
      if (from.slice(0, at).joined(indices).joined(from.slice(at + 1)) != to) continue;
      if (std::exchange(found, at) >= 0) refuse();
    }
    if (found < 0) refuse();
    return found + *subgraph.note(node.operand(1)).varying_axis;
  }
  if (!axis) refuse();
  if (op.code == BITCAST && from == to) return *axis;
  if (op.code == TRANSPOSE) {
    return static_cast<int>(inverse_permutation(known_dims(node.operand(1)))[*axis]);
  }
  if (op.code == SLICE && from[*axis] == to[*axis]) {
    leave_open(node, 2, *axis);
    return *axis;
  }
  for (int at = 0; op.code == RESHAPE && at < to.size(); ++at) {
    if (to[at] == from[*axis] && to.slice(0, at).product() == from.slice(0, *axis).product()) {
      leave_open(node, 1, at);
      return at;
    }
  }
  refuse();
}

}  // namespace

void follow_varying_axis(Subgraph& subgraph, Node& node) {
  if (!reads_varying(subgraph, node) || subgraph.note(node.result()).varying_axis) return;
  subgraph.note(node.result()).varying_axis = varying_axis(subgraph, node);
}

void require_size_unread(Subgraph& subgraph, const Node& node, Values results) {
  const auto is_constant = [](Value result) { return result.constant() != nullptr; };
  if (reads_varying(subgraph, node) && std::any_of(results.begin(), results.end(), is_constant)) {
    refuse();
  }
}

}  // namespace twite::tflite::writer
