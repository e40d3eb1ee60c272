// Reductions and searches along axes.
#include "library/catalogue/numbers.h"
#include "ops/builders.h"

namespace twite::catalogue {
namespace {

using enum ops::Reduce::Function;

Value fold(ops::Reduce::Function function, Call call, Value x,
           const std::optional<Element>& output) {
  const Dims axes = call.has("axis") ? call.dims("axis") : Dims::range(0, x.rank());
  return reduce(function, x, axes, call.flag("keepdims"), output);
}

// A sum or a product of plain integers is widened first, as NumPy's is.
Value widened(Call call) {
  const DType dtype = call[0].dtype();
  const Element total =
      call.element("dtype").value_or(is_unsigned(dtype) ? DType::kU64 : DType::kI64);
  require(!total.is_quantized() && is_integer(total.dtype()), "a total of {} cannot be {}", dtype,
          total);
  return cast(call[0], total.dtype());
}

bool has_plain_integers(Call call) {
  return is_integer(call[0].dtype()) && !call[0].element().is_quantized();
}

Value position(Call call, bool largest) {
  const int axis = normalize_axis(call.integer("axis"), call[0].rank());
  const Element dtype = call.element("dtype").value_or(DType::kI64);
  require(!dtype.is_quantized(), "positions cannot be {}", dtype);
  const Value found = emit(ops::ArgReduce{axis, largest, false, dtype.dtype()}, {call[0]});
  return call.flag("keepdims") ? found : squeeze(found, {axis});
}

Value in_top_k(Call call) {
  using enum ops::Compare::Relation;
  const Value scores = call[0], targets = call[1];
  require(scores.rank() == 2 && targets.shape() == Shape{scores.dim(0)},
          "scores {} and targets {} are not [N, classes] and [N]", scores.shape(), targets.shape());
  require(call.integer("k") >= 0, "k is negative");
  const Value own = gather(scores, targets, 1, 1);
  const Value is_above = cast(compare(kGreater, scores, unsqueeze(own, {1})), DType::kI32);
  const auto k = static_cast<double>(std::min(call.integer("k"), scores.dim(1)));
  return binary(ops::Binary::Function::kAnd, compare(kEqual, own, own),
                compare(kLess, reduce(kSum, is_above, {1}, false), k));
}

}  // namespace

void add_reductions(Catalogue& catalogue) {
  const Parameter keepdims = flag("keepdims"), dtype = element("dtype", kOpen);
  const std::vector<Parameter> over_axes = {integers("axis", kOpen), keepdims, dtype};
  const auto add = [&](std::string_view name, std::string_view summary,
                       ops::Reduce::Function function) {
    catalogue.add(name, summary, "x", over_axes, [function](Call call) {
      const bool grows = (function == kSum || function == kProduct) && has_plain_integers(call);
      return grows ? fold(function, call, widened(call), {})
                   : fold(function, call, call[0], call.element("dtype"));
    });
  };
  add("sum",
      "The sum over one axis, several or all. Plain integers give 64 bits, or wrap in dtype.",
      kSum);
  add("mean", "The mean over one axis, several or all. Plain integers round towards zero.", kMean);
  add("prod",
      "The product over one axis, several or all. Plain integers give 64 bits, or wrap in dtype.",
      kProduct);
  add("min", "The smallest over one axis, several or all.", kMin);
  add("max", "The largest over one axis, several or all.", kMax);
  catalogue.add("sum_of_squares",
                "The sum of x * x over one axis, several or all. Plain integers give 64 bits, or "
                "wrap in dtype.",
                "x", over_axes, [](Call call) {
                  const auto total = [&](Values in) { return fold(kSum, call, in[0] * in[0], {}); };
                  return has_plain_integers(call) ? total(std::array{widened(call)})
                                                  : in_reals(call, total);
                });

  const Parameter axis = integer("axis", int64_t{-1});
  catalogue.add("argmin", "The first position of the smallest along an axis.", "x",
                {axis, keepdims, dtype}, [](Call call) { return position(call, false); });
  catalogue.add("argmax", "The first position of the largest along an axis.", "x",
                {axis, keepdims, dtype}, [](Call call) { return position(call, true); });
  catalogue.add("top_k",
                "The k largest or smallest along an axis, best first, and their positions.", "x",
                {integer("k"), axis, flag("largest", true)}, [](Call call) {
                  const ops::TopK op{normalize_axis(call.integer("axis"), call[0].rank()),
                                     call.integer("k"), call.flag("largest")};
                  return call.graph().add(op, {call[0]});
                });
  catalogue.add("in_top_k", "Whether fewer than k of each row's scores are above its target's.",
                "scores targets", {integer("k")}, in_top_k);
}

}  // namespace twite::catalogue
