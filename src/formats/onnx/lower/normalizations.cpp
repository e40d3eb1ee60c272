// Normalisations, softmax and the losses built on it.
#include "ops/layers/normalizations.h"

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Value mean(Value x, const Dims& axes) { return reduce(Fold::kMean, x, axes); }
Dims axes_from(int64_t axis, Value x) {
  return Dims::range(normalize_axis(axis, x.rank()), x.rank());
}

// Statistics are kept in f32 at least, whatever `stash_type` allows.
float read_epsilon(Call& call) {
  call.ignore({"stash_type"});
  return call.real("epsilon", 1e-5F);
}

Value scale_channels(Value x, Value scale, Value bias) {
  return x * per_channel(cast(scale, x.dtype()), x) + per_channel(cast(bias, x.dtype()), x);
}

// (x, scale, bias, mean, variance). Training mode uses the batch's own statistics, and also gives
// the running ones moved towards them.
Lowering batch_norm(Call& call) {
  const bool trains = call.flag("training_mode");
  if (!trains && call.num_outputs() > 1) unsupported("statistics are given only in training mode");
  call.ignore({"spatial"});  // Without it, the statistics have more axes.
  return [=, epsilon = read_epsilon(call), momentum = call.real("momentum", 0.9F)](In in) -> Out {
    const Value x = widen(in[0]);
    const DType dtype = x.dtype();
    const auto normalize = [&](Value average, Value variance) {
      const BatchNorm norm(average, variance, cast(in[1], dtype), cast(in[2], dtype), epsilon);
      return cast(scale_channels(x, norm.factor, norm.offset), in[0].dtype());
    };
    if (!trains) return normalize(cast(in[3], dtype), cast(in[4], dtype));

    const Dims axes = Dims{0}.joined(Dims::range(2, std::max(x.rank(), 2)));
    const Value average = reshape(mean(x, axes), {-1});
    const Value centred = x - per_channel(average, x);
    const Value variance = reshape(mean(centred * centred, axes), {-1});
    const auto moved = [&](Value running, Value current) {
      return cast(cast(running, dtype) * momentum + current * (1 - momentum), running.dtype());
    };
    return {normalize(average, variance), moved(in[3], average), moved(in[4], variance)};
  };
}

Lowering instance_norm(Call& call) {
  return [epsilon = read_epsilon(call)](In in) {
    const Value y = standardize(in[0], axes_from(2, in[0]), epsilon).result;
    return cast(scale_channels(y, in[1], in[2]), in[0].dtype());
  };
}

Lowering group_norm(Call& call) {
  const int64_t groups = call.integer("num_groups");
  return [=, epsilon = read_epsilon(call), scales_groups = call.opset() < 21](In in) {
    const Value x = in[0];
    require(groups > 0 && x.dim(1) % groups == 0, "{} channels do not form {} groups", x.dim(1),
            groups);
    const Shape grouped = {x.dim(0), groups, x.shape().slice(1).product() / groups};
    Value y = standardize(reshape(x, grouped), {2}, epsilon).result;
    y = scale_channels(scales_groups ? y : reshape(y, x.shape()), in[1], in[2]);
    return cast(reshape(y, x.shape()), x.dtype());
  };
}

Lowering layer_norm(Call& call) {
  const DType stash = call.has("stash_type") ? call.dtype("stash_type") : DType::kF32;
  return [=, axis = call.integer("axis", -1), epsilon = read_epsilon(call)](In in) -> Out {
    const Standardized s = standardize(in[0], axes_from(axis, in[0]), epsilon);
    const Value y = s.result * widen(in[1]);
    return {cast(in[2] ? y + widen(in[2]) : y, in[0].dtype()), cast(s.mean, stash),
            cast(s.inverse_deviation, stash)};
  };
}

Lowering rms_norm(Call& call) {
  return [axis = call.integer("axis", -1), epsilon = read_epsilon(call)](In in) {
    const Value y = standardize(in[0], axes_from(axis, in[0]), epsilon, false).result;
    return cast(y * cast(in[1], y.dtype()), in[1].dtype());
  };
}

Lowering mean_variance_norm(Call& call) {
  const Dims axes = call.has("axes") ? call.dims("axes") : Dims{0, 2, 3};
  return [=, epsilon = call.real("epsilon", 1e-9F)](In in) {
    const Value x = widen(in[0]);
    const Dims over = axes_or_all(axes, x.rank());
    const Value centred = x - mean(x, over);
    return cast(centred / (sqrt(mean(centred * centred, over)) + epsilon), in[0].dtype());
  };
}

Lowering lp_norm(Call& call) {
  const int64_t p = call.integer("p", 2);
  require(p == 1 || p == 2, "p is {}, not 1 or 2", p);
  return [=, axis = call.integer("axis", -1)](In in) {
    const Value x = widen(in[0]);
    const Value sum = reduce(Fold::kSum, p == 1 ? unary(Fn::kAbs, x) : x * x, {axis});
    const Value norm = p == 1 ? sum : sqrt(sum);
    return cast(x / select(compare(Relation::kEqual, norm, 0), scalar_like(x, 1), norm),
                in[0].dtype());
  };
}

Lowering local_response_norm(Call& call) {
  const LocalResponseNorm norm{{call.integer("size")},
                               1,
                               call.real("alpha", 1e-4F),
                               call.real("beta", 0.75F),
                               call.real("bias", 1)};
  return [norm](In in) { return norm(in[0]); };
}

Value softmax(Value x, int axis) { return emit(ops::Softmax{.axis = axis}, {x}); }
Value log_softmax(Value x, int axis) { return emit(ops::Softmax{.axis = axis, .log = true}, {x}); }

Value hardmax(Value x, int axis) {
  const Value positions = iota(x.graph(), x.dim(axis), axis, x.rank());
  return cast(compare(Relation::kEqual, emit(ops::ArgReduce{axis}, {x}), positions), x.dtype());
}

// Before opset 13, these treat all axes from `axis` on as one.
Reader softmax_like(Value (*function)(Value, int)) {
  return [=](Call& call) -> Lowering {
    const bool merges = call.opset() < 13;
    return [=, listed = call.integer("axis", merges ? 1 : -1)](In in) {
      const Shape& shape = in[0].shape();
      const int axis = normalize_axis(listed, shape.size());
      const Shape rows =
          merges ? shape.slice(0, axis).joined({shape.slice(axis).product()}) : shape;
      return reshape(function(reshape(in[0], rows), axis), shape);
    };
  };
}

// (scores [N, C, ...], classes [N, ...], weights [C] if any)
Lowering likelihood_loss(Call& call, bool takes_logits) {
  enum class Reduction : uint8_t { kMean, kSum, kNone };
  const auto reduction = call.choice<Reduction>("reduction", {"mean", "sum", "none"});
  const bool ignores = call.has("ignore_index");
  return [=, ignored = call.integer("ignore_index", 0)](In in) -> Out {
    const Value scores = takes_logits ? log_softmax(widen(in[0]), 1) : widen(in[0]);
    const Value zero = scalar_like(scores, 0);
    const auto unless_ignored = [&](Value x, Value otherwise) {
      if (!ignores) return x;
      return select(compare(Relation::kEqual, in[1], static_cast<double>(ignored)), otherwise, x);
    };
    const Value classes = unless_ignored(in[1], scalar_like(in[1], 0));
    const Value weights =
        in[2] ? gather(widen(in[2]), classes) : broadcast(scalar_like(scores, 1), classes.shape());
    const Value picked = squeeze(gather_elements(scores, unsqueeze(classes, {1}), 1), {1});
    const auto total = [](Value x) {
      return reduce(Fold::kSum, x, Dims::range(0, x.rank()), false);
    };
    Value loss = unless_ignored(-picked * weights, zero);
    if (reduction != Reduction::kNone) loss = total(loss);
    if (reduction == Reduction::kMean) loss = loss / total(unless_ignored(weights, zero));
    return {cast(loss, in[0].dtype()), cast(scores, in[0].dtype())};
  };
}

}  // namespace

void add_normalizations(Operators& table) {
  table.add("BatchNormalization", {5, 3}, batch_norm);
  table.add("GroupNormalization", 3, group_norm);
  table.add("Hardmax", 1, softmax_like(hardmax));
  table.add("InstanceNormalization", 3, instance_norm);
  table.add("LayerNormalization", {3, 3}, layer_norm);
  table.add("LogSoftmax", 1, softmax_like(log_softmax));
  table.add("LpNormalization", 1, lp_norm);
  table.add("LRN", 1, local_response_norm);
  table.add("MeanVarianceNormalization", 1, mean_variance_norm);
  table.add("NegativeLogLikelihoodLoss", 3, [](Call& c) { return likelihood_loss(c, false); });
  table.add("RMSNormalization", 2, rms_norm);
  table.add("Softmax", 1, softmax_like(softmax));
  table.add("SoftmaxCrossEntropyLoss", {3, 2}, [](Call& c) { return likelihood_loss(c, true); });
}

}  // namespace twite::onnx
