// Scaled dot-product attention, in one kernel.
#include "twite/ops/attention.h"

#include "backends/opencl/operators.h"
#include "backends/opencl/tail.h"
#include "base/sizes.h"

namespace twite::opencl {
namespace {

// The template fixes these.
constexpr int64_t kAcross = 8;
constexpr int64_t kChunk = 32;
constexpr int64_t kLargestTileBytes = 36 << 10;  // Of four rows and two chunks. Others fit 32 KB.

Refusal refuse(const Node& node) {
  if (node.operand(0).dim(3) == 0) return "its queries are empty";
  return refuse_arithmetic(node);
}

void configure(StepBuilder& step) {
  const Node& node = step.node();
  const auto& op = *node.as<ops::Attention>();
  const Value q = node.operand(0), k = node.operand(1), v = node.operand(2);
  const int64_t keys = k.shape().picked(op.key_order())[2], depth = q.dim(3), width = v.dim(3);
  const Shape scores = q.shape().picked(op.query_order()).with(3, keys);
  const int64_t heads = scores[1], queries = scores[2];

  const int64_t down = step.device().max_group >= 16 * kAcross ? 16 : 4;
  const int64_t chunks = width > kChunk ? 2 : 1;
  const int64_t slices = ceil_div(width, chunks * kChunk);
  const auto blocks = [&](int64_t rows) { return ceil_div(queries, rows * down); };
  const auto groups = [&](int64_t rows) { return scores[0] * heads * blocks(rows) * slices; };

  // More queries for each work-item save loads, as long as the device stays full.
  const int choices = chunks == 1 || step.device().local_bytes >= kLargestTileBytes ? 3 : 2;
  int doublings = 0;
  while (doublings + 1 < choices && queries > down << doublings &&
         groups(2 << doublings) >= int64_t{2} * step.device().compute_units) {
    ++doublings;
  }
  const int rows = 1 << ((doublings + step.choose(choices)) % choices);
  const int lanes = depth % 4 == 0 && width % 4 == 0 ? 4 : 1;

  Kernel kernel("attention");
  kernel.define("ROWS", rows).define("CHUNKS", chunks).define("LANES", lanes);
  kernel.read("QUERY_ROWS", step.input(q)).read("KEY_ROWS", step.input(k));
  kernel.read("VALUE_ROWS", step.input(v));
  kernel.divisor("HEADS", heads).divisor("BLOCKS", blocks(rows));
  kernel.integer("DEPTH", depth).integer("WIDTH", width);
  kernel.real("SCALE", op.scale).integer("ZERO_IF_NAN", op.zero_if_nan);
  // In rows, of which each position of each head has one.
  const auto lay_out = [&](std::string_view name, int64_t count, bool heads_first) {
    kernel.integer(formatted("{}_COUNT", name), count);
    kernel.integer(formatted("{}_STEP", name), heads_first ? 1 : heads);
    kernel.integer(formatted("{}_HEAD_STEP", name), heads_first ? count : 1);
  };
  lay_out("QUERY", queries, op.query_heads_first);
  lay_out("KEY", keys, op.key_heads_first);
  if (const Value bias = node.operand(3)) {
    kernel.read("BIAS", step.input(bias)).define("BIAS_HIDES", op.bias_hides ? 1 : 0);
    for (int axis = 0; const int64_t stride : broadcast_strides(bias.shape(), scores)) {
      kernel.integer(formatted("BIAS_STEP{}", axis++), stride);
    }
  }
  kernel.over({groups(rows) / slices * kAcross * down, slices}, {kAcross * down});
  Tail(step).add_to(kernel, lanes, width);
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kAttention = {is<ops::Attention>, refuse, configure};

}  // namespace twite::opencl
