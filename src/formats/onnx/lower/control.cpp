// Operators with subgraphs.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

// Only the branch that is taken becomes part of a plan, so the other's shapes need not work out.
Lowering branch(Call& call) {
  const std::shared_ptr<const Graph> if_true = call.subgraph("then_branch");
  const std::shared_ptr<const Graph> if_false = call.subgraph("else_branch");
  return [=](In in) {
    const Graph& taken = known_integer(in[0]) != 0 ? *if_true : *if_false;
    return in.graph.append(taken, in.values.subspan(1));
  };
}

}  // namespace

void add_control(Operators& table) { table.add("If", {1, Arity::kAny}, branch); }

}  // namespace twite::onnx
