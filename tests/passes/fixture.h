// Builds a graph, optimises it, and holds the result against the plain reference.
#pragma once

#include <map>
#include <string>

#include "support/testing.h"
#include "twite/ops.h"
#include "twite/passes.h"

namespace twite::testing {

inline Value resized(Value x, int axis, int64_t size,
                     ops::Resize::Mode mode = ops::Resize::Mode::kLinear) {
  return emit(ops::Resize{{ops::Resize::Axis::half_pixel(axis, x.dim(axis), size)}, mode}, {x});
}

class Optimizer {
 public:
  explicit Optimizer(uint64_t seed = 1) : random(seed) {}

  Value input(const Shape& shape, const Element& element = DType::kF32) {
    return graph->add_input({element, shape});
  }
  Value constant(const Shape& shape, const Element& element = DType::kF32) {
    return graph->add_constant(random.tensor({element, shape}));
  }

  // Channels last, with "same" padding and a bias.
  Value conv(Value x, int64_t channels, int64_t size = 1) {
    return emit(ops::Conv{.padding = Padding::same_upper()},
                {x, constant({channels, size, size, x.dim(-1)}), constant({channels})});
  }
  // As the ONNX importer writes it.
  Value conv_channels_first(Value x, int64_t channels, int64_t size = 1) {
    return to_channels_first(conv(to_channels_last(x), channels, size));
  }

  // Makes these the outputs, and runs the graph before and after optimising it.
  void run(const std::vector<Value>& outputs) {
    for (Value output : outputs) graph->add_output(output);
    for (Value x : graph->inputs()) {
      inputs.push_back(is_float(x.dtype()) ? random.tensor(x.type(), -4, 4)
                                           : random.tensor(x.type()));
    }
    before = run_plain(graph, inputs);
    original = to_string(*graph);
    options.after_pass = [](std::string_view, const Graph& result) { verify(result); };
    options.on_rewrite = [&](std::string_view rule, const Node&) { ++fired[std::string(rule)]; };
    options.on_decline = [&](std::string_view rule, const Node&, std::string_view why) {
      reasons[std::string(rule)] = why;
    };
    optimize(*graph, options);
    after = run_plain(graph, inputs);
  }

  void check(const std::vector<Value>& outputs, double tolerance = 2e-6) {
    run(outputs);
    EXPECT_TRUE(matches(after, before, tolerance)) << original << to_string(*graph);
  }

  // The names of the operators that are left, in order.
  std::string operators() const {
    std::string names;
    for (const Node& node : graph->nodes()) {
      names.append(names.empty() ? "" : " ").append(node.op().name());
    }
    return names;
  }

  int64_t transposed_bytes() const {
    int64_t bytes = 0;
    for (const Node& node : graph->nodes()) {
      if (node.as<ops::Transpose>() && !node.result().constant()) {
        bytes += static_cast<int64_t>(node.result().type().bytes());
      }
    }
    return bytes;
  }

  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  Random random;
  OptimizeOptions options;
  std::map<std::string, int> fired;
  std::map<std::string, std::string> reasons;
  std::string original;
  std::vector<Tensor> inputs;
  std::vector<Tensor> before;
  std::vector<Tensor> after;
};

}  // namespace twite::testing
