// Builds a graph by hand, looks at it, edits it and runs it.
#include <cstdio>

#include "twite/twite.h"

using namespace twite;

int main() {
  // y = relu(x * weights + 1), for any number of rows.
  const auto graph = std::make_shared<Graph>();
  const Value x = graph->add_input({DType::kF32, {kUnknownDim, 2}});
  const Value weights =
      graph->add_constant(Tensor::from_reals({DType::kF32, {2, 2}}, {{1, -1, 2, -2}}));
  const Value product = emit(ops::MatMul{}, {x, weights});
  graph->add_output(relu(product + scalar_like(weights, 1)));

  // Types are inferred once the input's shape is known.
  const Type three_rows{DType::kF32, {3, 2}};
  std::fputs(to_string(*specialize(*graph, {&three_rows, 1})).c_str(), stdout);

  // Puts a negation between the product and its users.
  for (const Node& node : graph->nodes()) {
    if (node.as<ops::MatMul>() == nullptr) continue;
    const Graph::Scope before_user(*graph, *node.result().uses().front().user);
    graph->replace(node.result(), -node.result());
  }
  verify(*graph);

  Session session(Model::of(graph));
  const std::array<float, 2> row = {3, 4};
  const ConstView y = session.run({{{DType::kF32, {1, 2}}, row.data()}})[0];
  std::printf("y = %g %g\n", y.as<float>()[0], y.as<float>()[1]);
}
