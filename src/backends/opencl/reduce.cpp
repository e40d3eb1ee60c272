// Reductions, and the position of the largest or smallest element.
#include "twite/ops/reduce.h"

#include "backends/opencl/lines.h"
#include "backends/opencl/operators.h"

namespace twite::opencl {
namespace {

using enum ops::Reduce::Function;

// How a kernel combines elements into a total.
struct Fold {
  static Fold extreme(DType dtype, bool largest) {
    if (is_float(dtype)) {
      return {DType::kF32, largest ? "FLOAT_max" : "FLOAT_min", largest ? "-INFINITY" : "INFINITY"};
    }
    return {
        size_of(dtype) < 4 ? DType::kI32 : dtype, largest ? "max" : "min",
        formatted("convert_{}_sat({})", stored_type(dtype), largest ? "LONG_MIN" : "ULONG_MAX")};
  }

  static Fold of(ops::Reduce::Function function, const Element& element, int64_t count) {
    const DType dtype = element.dtype();
    if (function == kMin || function == kMax) {
      return extreme(element.is_quantized() ? DType::kF32 : dtype, function == kMax);
    }
    if (function == kProduct) {
      return is_float(dtype) ? Fold{DType::kF32, "FLOAT_mul", "1"}
                             : Fold{DType::kI64, "WRAPPING_TIMES", "1"};
    }
    if (is_float(dtype)) return {DType::kF32, "PLUS", "0"};
    const bool fits = size_of(dtype) <= 2 && count <= INT32_MAX >> (8 * size_of(dtype));
    return fits ? Fold{DType::kI32, "PLUS", "0"} : Fold{DType::kI64, "WRAPPING_PLUS", "0"};
  }

  void define_in(Kernel& kernel) const {
    kernel.define("TOTAL", working_type(total)).define("COMBINE", combine);
    kernel.define("IDENTITY", identity);
  }

  DType total;
  std::string_view combine;
  std::string identity;
};

// The longest run of neighbouring axes that are still to be reduced, as its first and its end.
std::pair<int, int> longest_run(const Shape& shape, const Shape& result) {
  std::pair<int, int> longest = {0, 0};
  for (int first = 0, last = 0; first < shape.size(); first = ++last) {
    while (last < shape.size() && result[last] == 1) ++last;
    if (shape.slice(first, last).product() > shape.slice(longest.first, longest.second).product()) {
      longest = {first, last};
    }
  }
  return longest;
}

// Defines RESULT(total), the element that a total of `count` elements gives.
void define_result(Kernel& kernel, const Node& node, int64_t count) {
  const Element &from = node.operand(0).element(), &to = node.result().element();
  const int64_t divisor = node.as<ops::Reduce>()->function == kMean ? count : 1;
  kernel.define("RESULT_T", working_type(to.dtype()));
  if (from.is_quantized()) {
    kernel.real("MULTIPLIER", rescale_multiplier(from, to, std::max<int64_t>(divisor, 1)));
    kernel.quantizer("OUTPUT", Quantizer(to));
    kernel.define("RESULT(total)", "QUANTIZE(OUTPUT, convert_float(total) * MULTIPLIER)");
  } else if (is_float(to.dtype())) {
    kernel.real("DIVISOR", static_cast<float>(divisor)).define("RESULT(total)", "total / DIVISOR");
  } else {
    const std::string_view type = to.dtype() == DType::kBool ? "bool" : stored_type(to.dtype());
    kernel.integer("DIVISOR", std::max<int64_t>(divisor, 1));
    const char* total = to.dtype() == DType::kU64 ? "(ulong)total" : "total";
    kernel.define("RESULT(total)", formatted("({})({} / DIVISOR)", type, total));
  }
}

Refusal refuse_reduce(const Node& node) {
  if (node.as<ops::Reduce>()->function == kProduct && node.operand(0).element().is_quantized()) {
    return "a quantized product is defined in f64";
  }
  return refuse_arithmetic(node);
}

// Each pass reduces one run of axes, or cuts a long one down to the totals of its parts.
void configure_reduce(StepBuilder& step) {
  const Node& node = step.node();
  const auto& op = *node.as<ops::Reduce>();
  const Value x = node.operand(0);
  const int64_t count = x.shape().picked(op.axes).product();
  const Fold fold = Fold::of(op.function, x.element(), count);
  const int variant = step.choose(LinePlan::kVariants);
  const Tail tail(step);
  const int64_t results = node.result().type().elements();

  Shape shape = x.shape();
  Operand input = step.input(x);
  for (bool is_centred = !x.element().is_quantized();; is_centred = true) {
    const auto [first, last] = longest_run(shape, node.result().shape());
    const LineShape lines =
        count == 0 ? LineShape{1, 0, results} : LineShape::of(shape, first, last);
    const LinePlan plan(step.device(), lines, input.dtype, variant, true);
    Kernel kernel = plan.kernel("reduce", input);
    fold.define_in(kernel);
    kernel.define("TERM(x)", is_centred ? "x" : "x - INPUT_ZERO");
    if (!is_centred) kernel.integer("INPUT_ZERO", x.element().zero_point());

    const int64_t totals = lines.outer * plan.parts() * lines.inner;
    if (totals == results) {
      define_result(kernel, node, count);
      plan.finish_lines(tail, kernel);
      return step.launch(std::move(kernel));
    }
    input = step.temporary(fold.total, totals);
    kernel.write("TOTALS", input);
    step.launch(std::move(kernel));
    for (int axis = first; axis < last; ++axis) shape[axis] = axis == first ? plan.parts() : 1;
  }
}

// Only the order of stored numbers matters, so any quantization will do.
Refusal refuse_arg_reduce(const Node& node) {
  return is_float(node.operand(0).dtype()) ? refuse_arithmetic(node) : Refusal();
}

void configure_arg_reduce(StepBuilder& step) {
  const auto& op = *step.node().as<ops::ArgReduce>();
  const Value x = step.node().operand(0);
  const LinePlan plan(step.device(), LineShape::of(x.shape(), op.axis, op.axis + 1), x.dtype(),
                      step.choose(LinePlan::kVariants), false);
  Kernel kernel = plan.kernel("arg_reduce", step.input(x));
  Fold::extreme(x.dtype(), op.largest).define_in(kernel);
  kernel.integer("DIRECTION", op.last_of_ties ? -1 : 1);
  plan.finish_lines(Tail(step), kernel);
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kReduce = {is<ops::Reduce>, refuse_reduce, configure_reduce};
const Operator kArgReduce = {is<ops::ArgReduce>, refuse_arg_reduce, configure_arg_reduce};

}  // namespace twite::opencl
