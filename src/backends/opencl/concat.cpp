// Concatenations. Each part is a band of the result's columns.
#include <numeric>

#include "backends/opencl/operators.h"
#include "backends/opencl/tail.h"

namespace twite::opencl {
namespace {

constexpr size_t kMaxParts = 12;  // Of one launch, whose arguments must fit 1 KB.

bool covers(const Node& node) { return node.as<ops::Concat>(); }

void configure(StepBuilder& step) {
  const Node& node = step.node();
  const Tail tail(step);
  const int64_t rows = node.result().shape().slice(0, node.as<ops::Concat>()->axis).product();
  const auto width = [&](Value x) { return x.type().elements() / rows; };
  std::vector<Value> parts = node.operands();
  std::erase_if(parts, [&](Value part) { return width(part) == 0; });
  int64_t unit = 0;
  for (const Value part : parts) unit = std::gcd(unit, width(part));
  const int lanes = widest_lanes(unit, node.result().dtype());

  int64_t column = 0;
  for (size_t first = 0; first < parts.size(); first += kMaxParts) {
    const size_t count = std::min(kMaxParts, parts.size() - first);
    const int64_t start = column;
    Kernel kernel("concat");
    for (size_t i = 0; i < count; ++i) {
      const Value part = parts[first + i];
      kernel.read(formatted("PART{}", i), tail.source(part));
      kernel.integer(formatted("START{}", i), column).integer(formatted("WIDTH{}", i), width(part));
      column += width(part);
    }
    const int64_t groups = (column - start) / lanes;
    kernel.define("LANES", lanes).repeat("EACH_PART", count);
    kernel.integer("ROWS", rows).divisor("GROUPS", groups);
    tail.add_to(kernel.over({rows * groups}, step.plain_group()), lanes, width(node.result()));
    step.launch(std::move(kernel));
  }
}

}  // namespace

const Operator kConcat = {covers, refuse_nothing, configure};

}  // namespace twite::opencl
