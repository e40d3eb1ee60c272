#include "backends/opencl/lines.h"

#include <bit>

#include "base/sizes.h"

namespace twite::opencl {
namespace {

constexpr int64_t kItemsPerUnit = 512;  // Enough to hide the latency of memory.

// Numbers of loads by one work-item.
constexpr int64_t kBatch = 4;        // In flight together.
constexpr int64_t kManyLoads = 32;   // They take about as long as another launch.
constexpr int64_t kMostLoads = 256;  // A longer sum would lose accuracy.

}  // namespace

LineShape LineShape::of(const Shape& shape, int first, int last) {
  return {shape.slice(0, first).product(), shape.slice(first, last).product(),
          shape.slice(last).product()};
}

LinePlan::LinePlan(const Device& device, const LineShape& shape, DType dtype, int variant,
                   bool may_split)
    : shape_(shape),
      lanes_(std::min(4, widest_lanes(along() ? shape.length : shape.inner, dtype))),
      group_(device.max_group),
      span_(shape.length) {
  const int step = along() ? lanes_ : 1;
  const int64_t loads = shape.length / step;
  const int64_t bundles = shape.outer * (along() ? 1 : shape.inner / lanes_);
  const int64_t wanted = kItemsPerUnit * device.compute_units;

  // Neighbouring work-items should read neighbouring bytes. Along a line that takes many sharers,
  // and across lines it takes room for several bundles in a group.
  const auto gains_from_more = [&] {
    if (bundles * sharers_ < wanted) {
      return loads > kBatch / 2 * sharers_ && sharers_ < (along() ? group_ : group_ / 2);
    }
    if (loads <= kBatch * sharers_) return false;
    const bool is_long = loads > kManyLoads * sharers_;
    return along() ? sharers_ < (is_long ? group_ : group_ / 8) : is_long && sharers_ < group_ / 8;
  };
  while (gains_from_more()) sharers_ *= 2;
  constexpr std::array<int64_t, kVariants> kQuarters = {4, 8, 2, 16, 1};
  sharers_ = std::clamp<int64_t>(sharers_ * kQuarters.at(variant) / 4, 1, group_);

  const int64_t each = ceil_div(loads, sharers_);
  if (!may_split || each <= kManyLoads) return;
  const int64_t parts = ceil_div(2 * wanted, bundles * sharers_);
  span_ = std::min(round_up(ceil_div(each, parts), kBatch), kMostLoads) * sharers_ * step;
  parts_ = ceil_div(shape.length, span_);
}

Kernel LinePlan::kernel(std::string_view name, const Operand& input) const {
  const int64_t columns = along() ? 1 : shape_.inner / lanes_;
  const int64_t bundles = shape_.outer * parts_ * columns;
  Kernel kernel(name);
  kernel.include("functions").include("lines").read("INPUT", input);
  kernel.define("LANES", lanes_).define("ALONG", along()).define("BATCH", kBatch);
  kernel.integer("LENGTH", shape_.length).integer("BUNDLES", bundles);
  if (!along()) kernel.divisor("COLUMNS", columns);
  if (parts_ > 1) kernel.define("IN_PARTS", 1).divisor("PARTS", parts_).integer("SPAN", span_);
  kernel.integer("SHARER_BITS", std::countr_zero<uint64_t>(sharers_));
  kernel.over({bundles * sharers_}, {group_});
  return kernel;
}

void LinePlan::finish_lines(const Tail& tail, Kernel& kernel) const {
  tail.add_to(kernel, along() ? 1 : lanes_, shape_.inner);
}

void LinePlan::finish_elements(const Tail& tail, Kernel& kernel) const {
  tail.add_to(kernel, lanes_, along() ? shape_.length : shape_.inner);
}

}  // namespace twite::opencl
