// Normalisations, with channels last, and softmax.
#include "library/catalogue/layers.h"
#include "ops/layers/normalizations.h"

namespace twite::catalogue {
namespace {

// An operand with a number for each element of x's axes from `axis` on.
Value weights(Call call, size_t index, std::string_view name, Value x, int64_t axis = -1) {
  require_shape(call[index], name, x.shape().slice(normalize_axis(axis, x.rank())));
  return reals_of(call[index], x);
}

Value scale_and_shift(Call call, Value x, int64_t axis = -1) {
  if (call[1]) x = x * weights(call, 1, "scale", x, axis);
  return call[2] ? x + weights(call, 2, "shift", x, axis) : x;
}

Value batch_norm(Call call, Value x) {
  const BatchNorm norm(weights(call, 1, "mean", x), weights(call, 2, "variance", x),
                       weights(call, 3, "scale", x), weights(call, 4, "shift", x),
                       epsilon_of(call));
  return clamp(x * norm.factor + norm.offset, clamp_of(call));
}

Value normalize_channels(Call call, Value x) {
  return (x - weights(call, 1, "mean", x)) / weights(call, 2, "deviation", x);
}

Value instance_norm(Call call, Value x) {
  return scale_and_shift(
      call, standardize(x, Dims::range(1, 1 + spatial_rank(x)), epsilon_of(call)).result);
}

Value group_norm(Call call, Value x) {
  return scale_and_shift(call, standardize_groups(x, call.integer("groups"), epsilon_of(call)));
}

template <bool kCentred>
Value layer_norm(Call call, Value x) {
  const int axis = normalize_axis(call.integer("axis"), x.rank());
  return scale_and_shift(
      call, standardize(x, Dims::range(axis, x.rank()), epsilon_of(call), kCentred).result, axis);
}

Value l2_norm(Call call, Value x) { return l2_normalize(x, call.dims("axis"), epsilon_of(call)); }

Value local_response_norm(Call call, Value x) {
  return LocalResponseNorm{call.dims("size"), call.integer("axis"), call.real("alpha"),
                           call.real("beta"), call.real("bias")}(x);
}

template <bool kLog>
Value softmax(Call call) {
  const int axis = normalize_axis(call.integer("axis"), call[0].rank());
  return emit(ops::Softmax{axis, call.real("beta"), kLog, call.element("dtype")}, {call[0]});
}

}  // namespace

void add_normalization(Catalogue& catalogue) {
  const auto add = [&](std::string_view name, std::string_view summary, std::string_view operands,
                       std::vector<Parameter> parameters, Value (*build)(Call, Value)) {
    parameters.push_back(element("dtype", kOpen));
    catalogue.add(name, summary, operands, std::move(parameters), [build](Call call) {
      return float_layer(call, [&](Value x) { return build(call, x); });
    });
  };
  const Parameter epsilon = real("epsilon", 1e-5);
  const Parameter axis = integer("axis", -1);
  add("batch_norm", "(x - mean) / sqrt(variance + epsilon) * scale + shift, by channel.",
      "x #mean #variance #scale? #shift?", {epsilon, reals("clamp", kOpen)}, batch_norm);
  add("normalize_channels", "(x - mean) / deviation, by channel.", "x #mean #deviation", {},
      normalize_channels);
  add("instance_norm", "To zero mean and unit variance over the pixels of each channel.",
      "x #scale? #shift?", {epsilon}, instance_norm);
  add("group_norm", "To zero mean and unit variance over the pixels of each group of channels.",
      "x #scale? #shift?", {integer("groups"), epsilon}, group_norm);
  add("layer_norm", "To zero mean and unit variance over the axes from axis on.",
      "x #scale? #shift?", {axis, epsilon}, layer_norm<true>);
  add("rms_norm", "To unit mean square over the axes from axis on.", "x #scale?", {axis, epsilon},
      layer_norm<false>);
  add("l2_normalize", "x / max(its length along axis, epsilon).", "x",
      {integers("axis", -1), real("epsilon", 1e-12)}, l2_norm);
  add("local_response_norm",
      "x / (bias + alpha * mean square) ** beta, in a window along the axes from axis on.", "x",
      {integers("size"), axis, real("alpha", 1e-4), real("beta", 0.75), real("bias", 1)},
      local_response_norm);

  const std::vector<Parameter> settings = {axis, real("beta", 1), element("dtype", kOpen)};
  catalogue.add("softmax", "exp(beta * x) over its sum along axis.", "x", settings, softmax<false>);
  catalogue.add("log_softmax", "The logarithm of softmax.", "x", settings, softmax<true>);
}

}  // namespace twite::catalogue
