// Resizing, two axes to a launch, by tables of taps from the host.
#include "twite/ops/resize.h"

#include <algorithm>

#include "backends/opencl/operators.h"
#include "backends/opencl/tail.h"

namespace twite::opencl {
namespace {

constexpr int64_t kMaxTable = 1 << 24;
constexpr int64_t kMaxPartial = 1 << 30;  // Elements between two launches.
constexpr int64_t kFewTaps = 4;           // With more, a launch for each axis does less work.

// The taps of every output along one axis. By default, of an axis of one that is not there.
struct Sampling {
  int axis = -1;
  int64_t input = 1, output = 1, taps = 1;
  std::vector<ops::Resize::Tap> table = {{0, 1}};

  bool is_identity() const {
    for (int64_t i = 0; i < std::ssize(table); ++i) {
      const auto [index, weight] = table[i];
      if (weight != 0 && (weight != 1 || index != i / taps)) return false;
    }
    const auto counts = [](const ops::Resize::Tap& tap) { return tap.weight != 0; };
    return input == output && std::count_if(table.begin(), table.end(), counts) == output;
  }
};

// The axes that change, from the first to the last.
std::vector<Sampling> samplings_of(const ops::Resize& op, const Shape& shape) {
  std::vector<Sampling> samplings;
  for (const ops::Resize::Axis& axis : op.axes) {
    Sampling sampling{axis.axis, shape[axis.axis], axis.size, op.taps_per_output(axis)};
    sampling.table.resize(axis.size * sampling.taps);
    for (int64_t i = 0; i < axis.size; ++i) {
      op.taps(axis, sampling.input, i,
              std::span(sampling.table).subspan(i * sampling.taps, sampling.taps));
    }
    if (sampling.is_identity()) continue;
    const auto is_later = [&](const Sampling& other) { return other.axis > axis.axis; };
    samplings.insert(std::find_if(samplings.begin(), samplings.end(), is_later),
                     std::move(sampling));
  }
  return samplings;
}

// Takes the last axis, or the one that is not there if `wanted` is false or none is left.
Sampling take(std::vector<Sampling>& samplings, bool wanted = true) {
  if (!wanted || samplings.empty()) return {};
  Sampling last = std::move(samplings.back());
  samplings.pop_back();
  return last;
}

void add_axis(StepBuilder& step, Kernel& kernel, const std::string& name, const Sampling& axis) {
  kernel.read("TABLE_" + name, step.table(DType::kI32, std::as_bytes(std::span(axis.table))));
  kernel.integer("INPUT_" + name, axis.input).divisor("OUTPUT_" + name, axis.output);
  axis.taps <= kFewTaps ? kernel.define("TAPS_" + name, axis.taps)
                        : kernel.integer("TAPS_" + name, axis.taps);
}

bool covers(const Node& node) { return node.as<ops::Resize>() != nullptr; }

Refusal refuse(const Node& node) {
  const auto& op = *node.as<ops::Resize>();
  Shape largest = node.operand(0).shape();
  double partial = 1;
  for (const ops::Resize::Axis& axis : op.axes) {
    if (axis.size > kMaxTable / op.taps_per_output(axis)) return "it has too many taps";
    largest[axis.axis] = std::max(largest[axis.axis], axis.size);
  }
  for (const int64_t size : largest) partial *= static_cast<double>(size);
  if (partial > kMaxPartial) return "it is too large between its axes";
  const DType dtype = node.result().dtype();
  if (op.mode != ops::Resize::Mode::kNearest && (size_of(dtype) > 4 || dtype == DType::kBool)) {
    return formatted("kernels do not blend {}", dtype);
  }
  return {};
}

void configure(StepBuilder& step) {
  const auto& op = *step.node().as<ops::Resize>();
  const bool blends = op.mode != ops::Resize::Mode::kNearest;
  const DType dtype = step.node().result().dtype();
  Shape shape = step.node().operand(0).shape();
  Operand input = step.input(step.node().operand(0));
  std::vector<Sampling> samplings = samplings_of(op, shape);
  do {
    const Sampling x = take(samplings);
    const Sampling y =
        take(samplings, !samplings.empty() && std::max(x.taps, samplings.back().taps) <= kFewTaps);
    for (const Sampling* sampling : {&y, &x}) {
      if (sampling->axis >= 0) shape[sampling->axis] = sampling->output;
    }
    const bool is_last = samplings.empty();
    const DType made = blends && !is_last ? DType::kF32 : dtype;
    const int64_t inner = shape.slice(x.axis + 1).product();
    const int lanes = std::min({widest_lanes(inner, input.dtype), widest_lanes(inner, made), 8});

    Kernel kernel("resize");
    kernel.read("INPUT", input).define("LANES", lanes).define("BLENDS", int{blends});
    add_axis(step, kernel, "Y", y);
    add_axis(step, kernel, "X", x);
    kernel.define("UNROLL_TAPS", x.taps <= kFewTaps ? "UNROLL" : "");
    kernel.divisor("BETWEEN", y.axis < 0 ? 1 : shape.slice(y.axis + 1, x.axis).product());
    kernel.integer("INNER", inner).divisor("GROUPS", inner / lanes);
    kernel.integer("PLACES", shape.product() / inner).define("RESULT_T", working_type(made));
    kernel.define("RESULT",
                  is_float(made) ? "" : formatted("convert_{}_sat_rte", stored_type(made)));
    kernel.over({shape.product() / lanes}, step.plain_group());
    if (is_last) {
      Tail(step).add_to(kernel, lanes, inner);
    } else {
      input = step.temporary(made, shape.product());
      kernel.write("PARTIAL", input);
    }
    step.launch(std::move(kernel));
  } while (!samplings.empty());
}

}  // namespace

const Operator kResize = {covers, refuse, configure};

}  // namespace twite::opencl
