// Branches and loops, whose graphs become subgraphs of the file.
#include "formats/static_control.h"
#include "formats/tflite/write/form.h"

namespace twite::tflite::writer {
namespace {

using List = std::vector<Value>;

// Adds a subgraph that takes values like `arguments` and returns what `build` makes of them.
int add_subgraph(const Step& in, const std::string& name, Values arguments,
                 const std::function<List(Graph&, List)>& build) {
  Subgraph callee(in.subgraph.program(), name);
  const Graph::Scope scope(callee.graph(), in.node.origin());
  for (const Value argument : arguments) callee.add_input(argument.type());
  for (const Value result : build(callee.graph(), callee.graph().inputs())) {
    callee.add_output(result);
  }
  return callee.finish();
}

List branch(const StaticIf& op, const Step& in) {
  const auto add = [&](const std::string& name, const Graph& source) {
    return add_subgraph(in, name, Values(in.node.operands()).subspan(1),
                        [&](Graph& graph, const List& x) { return graph.append(source, x); });
  };
  const int if_true = add("then", *op.if_true), if_false = add("else", *op.if_false);
  return add_builtin(
      in.subgraph.graph(),
      {Code::IF, types_of(in.node.results()), options(schema::CreateIfOptions, if_true, if_false)},
      in.node.operands());
}

// WHILE passes on everything: (condition, trip number, carried..., invariants...).
List loop(const StaticLoop& op, const Step& in) {
  List values = in.node.operands();
  values.insert(values.begin() + 1, cast(scalar_like(in[0], 0), DType::kI32));
  const int condition =
      add_subgraph(in, "condition", values, [](Graph&, const List& x) { return List{x[0]}; });
  const int body = add_subgraph(in, "body", values, [&](Graph& graph, List x) {
    List arguments(x.begin() + 1, x.end());
    arguments[0] = cast(x[1], DType::kI64);
    const List next = graph.append(*op.body, arguments);
    x[0] = next[0];
    x[1] = x[1] + 1;
    std::copy(next.begin() + 1, next.end(), x.begin() + 2);
    return x;
  });
  const List last = add_builtin(
      in.subgraph.graph(),
      {Code::WHILE, types_of(values), options(schema::CreateWhileOptions, condition, body)},
      values);
  return {last.begin() + 2, last.begin() + 2 + op.num_results()};
}

constexpr Form kForms[] = {Form::of<branch>(), Form::of<loop>()};

}  // namespace

Family control_family() { return kForms; }

}  // namespace twite::tflite::writer
