// Reductions and running totals.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

using Reduction = Value (*)(Value x, const Dims& axes);

template <Fold kFunction>
Value fold(Value x, const Dims& axes) {
  return axes.empty() ? x : reduce(kFunction, x, axes);
}

constexpr Reduction sum = fold<Fold::kSum>;

Value as_real(Value x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::kF64); }

Value sum_of_magnitudes(Value x, const Dims& axes) { return sum(unary(Fn::kAbs, x), axes); }
Value sum_of_squares(Value x, const Dims& axes) { return sum(widen(x) * widen(x), axes); }
Value length(Value x, const Dims& axes) { return sqrt(sum_of_squares(as_real(x), axes)); }
Value log_sum(Value x, const Dims& axes) { return unary(Fn::kLog, sum(as_real(x), axes)); }

// The largest term is taken out first, unless it is infinite.
Value log_sum_exp(Value x, const Dims& axes) {
  x = as_real(x);
  const Value largest = fold<Fold::kMax>(x, axes);
  const Value is_finite = compare(Relation::kLess, unary(Fn::kAbs, largest), Clamp::kInfinity);
  const Value shift = select(is_finite, largest, scalar_like(x, 0));
  return log_sum(exp(x - shift), axes) + shift;
}

Reader reduction(Reduction function, int64_t axes_operand_since = 18) {
  return [=](Call& call) -> Lowering {
    return [=, listed = ListArgument(call, "axes", 1, axes_operand_since),
            keeps_dims = call.flag("keepdims", true),
            none_means_none = call.flag("noop_with_empty_axes")](In in) {
      Dims axes = listed.dims(in);
      if (!axes.empty() || !none_means_none) axes = axes_or_all(axes, in[0].rank());
      const Value y = cast(function(in[0], axes), in[0].dtype());
      return keeps_dims ? y : squeeze(y, axes);
    };
  };
}

Lowering arg_reduction(Call& call, bool largest) {
  return [=, axis = call.integer("axis", 0), keeps_dims = call.flag("keepdims", true),
          last = call.flag("select_last_index")](In in) {
    const Value y =
        emit(ops::ArgReduce{normalize_axis(axis, in[0].rank()), largest, last}, {in[0]});
    return keeps_dims ? y : squeeze(y, {axis});
  };
}

Lowering running_total(Call& call, Value (*combine)(Value, Value), double identity) {
  return [scan = RunningTotal{combine, identity, call.flag("exclusive"), call.flag("reverse")}](
             In in) { return scan(in[0], known_integer(in[1])); };
}

// Equal infinities have no difference to take.
Value log_add_exp(Value a, Value b) {
  const Value gap = select(compare(Relation::kEqual, a, b), scalar_like(a, 0), a - b);
  return maximum(a, b) + unary(Fn::kSoftplus, -unary(Fn::kAbs, gap));
}

Lowering running_log_sum_exp(Call& call) {
  return [axis = call.integer("axis", 0)](In in) {
    return RunningTotal{log_add_exp, -Clamp::kInfinity}(in[0], axis);
  };
}

}  // namespace

void add_reductions(Operators& table) {
  table.add("ArgMax", 1, [](Call& call) { return arg_reduction(call, true); });
  table.add("ArgMin", 1, [](Call& call) { return arg_reduction(call, false); });
  table.add("CumProd", 2, [](Call& call) { return running_total(call, twite::operator*, 1); });
  table.add("CumSum", 2, [](Call& call) { return running_total(call, twite::operator+, 0); });
  table.add("LogCumSumExp", 1, running_log_sum_exp);
  table.add("ReduceL1", 2, reduction(sum_of_magnitudes));
  table.add("ReduceL2", 2, reduction(length));
  table.add("ReduceLogSum", 2, reduction(log_sum));
  table.add("ReduceLogSumExp", 2, reduction(log_sum_exp));
  table.add("ReduceMax", 2, reduction(fold<Fold::kMax>));
  table.add("ReduceMean", 2, reduction(fold<Fold::kMean>));
  table.add("ReduceMin", 2, reduction(fold<Fold::kMin>));
  table.add("ReduceProd", 2, reduction(fold<Fold::kProduct>));
  table.add("ReduceSum", 2, reduction(sum, 13));
  table.add("ReduceSumSquare", 2, reduction(sum_of_squares));
}

}  // namespace twite::onnx
