// Runs one convolution on the program's own arrays, with no model.
#include <array>
#include <cstdio>
#include <vector>

#include "twite/twite.h"

using namespace twite;

int main() {
  // One filter of 3 x 3 x 1, which finds edges that get brighter to the right.
  const Tensor weights =
      Tensor::from_reals({DType::kF32, {1, 3, 3, 1}}, {{-1, 0, 1, -2, 0, 2, -1, 0, 1}});
  const Request request{ops::Conv{.clamp = Clamp::relu()}, {{DType::kF32, {1, 4, 5, 1}}, weights}};

  const Context context({.threads = 1});
  if (const Status status = Operator::validate(context, request); !status) {
    std::fprintf(stderr, "%s\n", status.reason.c_str());
    return 1;
  }

  // The weights are packed here, once. Runs allocate nothing.
  const Operator conv = Operator::configure(context, request);
  const Type& result = conv.outputs()[0].type;
  std::vector<float> edges(result.elements());
  std::vector<std::byte> scratch(conv.scratch_bytes());

  const std::array<float, 20> picture = {
      0, 0, 9, 9, 0,  //
      0, 0, 9, 9, 0,  //
      0, 0, 9, 9, 0,  //
      0, 0, 0, 0, 0,
  };
  conv.run({picture.data()}, {edges.data()}, scratch.data());

  std::printf("%s:", to_string(result).c_str());
  for (const float edge : edges) std::printf(" %g", edge);
  std::printf("\n");
}
