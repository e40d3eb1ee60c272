// The fused operators, attention aside, that ONNX Runtime's optimizers write.
#include "formats/onnx/lower/quantization.h"
#include "ops/layers/normalizations.h"

namespace twite::onnx {
namespace {

Value plus(Value x, Value term) { return term ? x + cast(term, x.dtype()) : x; }

// The activation of a fused product, whose parameters are those of the operator that it names.
std::function<Value(Value)> read_activation(Call& call, std::vector<float> parameters) {
  parameters.resize(3);
  const float a = parameters[0];
  const float b = parameters[1];
  const std::string_view name = call.text("activation", "");
  const std::pair<std::string_view, ops::Unary> simple[] = {
      {"Clip", {Fn::kClamp, a, b}},
      {"Elu", {Fn::kElu, a}},
      {"HardSigmoid", {Fn::kHardSigmoid, a, b}},
      {"HardSwish", {Fn::kHardSwish}},
      {"LeakyRelu", {Fn::kLeakyRelu, a}},
      {"Relu", {Fn::kClamp, 0, Clamp::kInfinity}},
      {"Sigmoid", {Fn::kSigmoid}},
      {"Softplus", {Fn::kSoftplus}},
      {"Tanh", {Fn::kTanh}}};
  for (const auto& entry : simple) {
    if (entry.first == name) return [op = entry.second](Value x) { return emit(op, {x}); };
  }
  if (name.empty()) return [](Value x) { return x; };
  if (name == "Selu") return [a, c = parameters[2]](Value x) { return unary(Fn::kElu, x, a) * c; };
  if (name == "Softsign") return softsign;
  unsupported("activation {} is not supported", in_quotes(name));
}

// (x, weights, bias, what to add before the activation)
Lowering fused_conv(Call& call) {
  return [conv = read_conv(call),
          activate = read_activation(call, call.reals("activation_params"))](In in) {
    return activate(plus(convolve(conv, in[0], in[1], in[2]), in[3]));
  };
}

Lowering fused_gemm(Call& call, Lowering gemm) {
  return [gemm = std::move(gemm),
          activate = read_activation(
              call, {call.real("activation_alpha", 0), call.real("activation_beta", 0),
                     call.real("activation_gamma", 0)})](In in) {
    return activate(gemm(in).values[0]);
  };
}

Lowering fused_matmul(Call& call) {
  const auto arrangement = [&](std::string_view batch, std::string_view matrix) {
    return [batch = call.flag(batch), matrix = call.flag(matrix)](Value x) {
      if (batch) x = move_axis(x, 0, -2);
      return matrix && x.rank() > 1 ? move_axis(x, -1, -2) : x;
    };
  };
  return [a = arrangement("transBatchA", "transA"), b = arrangement("transBatchB", "transB"),
          alpha = call.real("alpha", 1)](In in) { return matmul(a(in[0]), b(in[1])) * alpha; };
}

Value bias_split_gelu(In in) {
  const Value x = plus(in[0], in[1]);
  const int64_t halves[] = {x.dim(-1) / 2, x.dim(-1) / 2};
  const std::vector<Value> parts = split(x, -1, halves);
  return parts[0] * unary(Fn::kGelu, parts[1]);
}

// Softmax over all axes from `axis` on. Rows of the bias repeat one by one, or all together.
Lowering bias_softmax(Call& call) {
  return [listed = call.integer("axis", 1), inner = call.flag("is_inner_broadcast")](In in) {
    const Shape& shape = in[0].shape();
    const int64_t length = shape.slice(normalize_axis(listed, shape.size())).product();
    const Value bias = reshape(in[1], inner ? Shape{-1, 1, length} : Shape{1, -1, length});
    const Value x = reshape(in[0], bias.shape().with(inner ? 1 : 0, -1));
    return reshape(emit(ops::Softmax{.axis = 2}, {x + bias}), shape);
  };
}

// Along the axes from `axis` on. The mean of a simplified normalisation is zero.
Standardized normalize(Value x, int64_t axis, float epsilon, bool simplified) {
  return standardize(x, Dims::range(normalize_axis(axis, x.rank()), x.rank()), epsilon,
                     !simplified);
}

Value scale_and_shift(Value x, Value gamma, Value beta) {
  return plus(x * cast(gamma, x.dtype()), beta);
}

Lowering simplified_layer_norm(Call& call) {
  call.ignore({"stash_type"});
  return [axis = call.integer("axis", -1), epsilon = call.real("epsilon", 1e-5F)](In in) -> Out {
    const Standardized s = normalize(in[0], axis, epsilon, true);
    return {cast(scale_and_shift(s.result, in[1], {}), in[1].dtype()), s.inverse_deviation};
  };
}

// (x, skip, gamma, beta unless simplified, bias)
Lowering skip_layer_norm(Call& call, bool simplified) {
  return [=, epsilon = call.real("epsilon", 1e-12F)](In in) -> Out {
    const Value sum = plus(in[0], in[simplified ? 3 : 4]) + in[1];
    const Standardized s = normalize(sum, -1, epsilon, simplified);
    return {cast(scale_and_shift(s.result, in[2], simplified ? Value() : in[3]), sum.dtype()),
            s.mean, s.inverse_deviation, sum};
  };
}

// (x, gamma, beta, skip, bias)
Lowering group_norm(Call& call) {
  return [groups = call.integer("groups"), swish = call.flag("activation"),
          last = call.flag("channels_last", true),
          epsilon = call.real("epsilon", 1e-5F)](In in) -> Out {
    const auto enter = [&](Value x) { return last || x.rank() == 2 ? x : to_channels_last(x); };
    const auto leave = [&](Value x) { return last ? x : to_channels_first(x); };
    Value x = plus(enter(in[0]), in[4]);
    if (in[3]) x = x + (in[3].rank() == 2 ? unsqueeze(in[3], {1, 2}) : enter(in[3]));
    const Value y = scale_and_shift(standardize_groups(x, groups, epsilon), in[1], in[2]);
    return {leave(cast(swish ? unary(Fn::kSwish, y) : y, x.dtype())), leave(x)};
  };
}

// (tokens, segments, their tables and that of positions, gamma, beta, mask), then the positions
// or, if quantized, five scales and five zero points.
Lowering embed_layer_norm(Call& call, bool is_quantized) {
  call.ignore({"mask_index_type"});
  return [=, epsilon = call.real("epsilon", 1e-12F)](In in) -> Out {
    const auto real = [&](size_t index, Value rows = {}) {
      const Value x = rows ? gather(in[index], rows) : in[index];
      return is_quantized ? dequantize(attach(x, in[index + 6], in[index + 11])) : x;
    };
    const Value positions = !is_quantized && in[8] ? in[8] : iota(in.graph, in[0].dim(1));
    const Value sum = plus(real(2, in[0]) + real(3, positions), in[1] ? real(4, in[1]) : Value());
    const Value y = scale_and_shift(normalize(sum, -1, epsilon, false).result, real(5), real(6));
    const Value lengths =
        in[7]
            ? reduce(Fold::kSum, cast(compare(Relation::kEqual, in[7], 1), DType::kI32), {1}, false)
            : broadcast(scalar_like(in[0], 0), {in[0].dim(0)});
    return {cast(y, sum.dtype()), lengths, sum};
  };
}

}  // namespace

void add_microsoft_fused(Operators& table) {
  table.add("SimplifiedLayerNormalization", {2, 2}, simplified_layer_norm);
  table.add("com.microsoft.BiasAdd", 3, [](In in) { return plus(in[0] + in[1], in[2]); });
  table.add("com.microsoft.BiasGelu", 2, [](In in) { return unary(Fn::kGelu, in[0] + in[1]); });
  table.add("com.microsoft.BiasSoftmax", 2, bias_softmax);
  table.add("com.microsoft.BiasSplitGelu", 2, bias_split_gelu);
  table.add("com.microsoft.EmbedLayerNormalization", {9, 3},
            [](Call& call) { return embed_layer_norm(call, false); });
  table.add("com.microsoft.FastGelu", 2,
            [](In in) { return unary(Fn::kGeluTanh, plus(in[0], in[1])); });
  table.add("com.microsoft.FusedConv", 4, fused_conv);
  table.add("com.microsoft.FusedGemm", 3,
            [gemm = table.reader("Gemm")](Call& call) { return fused_gemm(call, gemm(call)); });
  table.add("com.microsoft.FusedMatMul", 2, fused_matmul);
  table.add("com.microsoft.Gelu", 1, [](In in) { return unary(Fn::kGelu, in[0]); });
  table.add("com.microsoft.GemmFastGelu", 3,
            [](In in) { return unary(Fn::kGeluTanh, plus(matmul(in[0], in[1]), in[2])); });
  table.add("com.microsoft.GroupNorm", 3, group_norm);
  table.add("com.microsoft.NhwcConv", 3, [](Call& call) -> Lowering {
    return [conv = read_conv(call)](In in) { return emit(conv, {in[0], in[1], in[2]}); };
  });
  table.add("com.microsoft.QEmbedLayerNormalization", {18, 2},
            [](Call& call) { return embed_layer_norm(call, true); });
  table.add("com.microsoft.QuickGelu", 1, [](Call& call) -> Lowering {
    return [alpha = call.real("alpha", 1.702F)](In in) { return in[0] * sigmoid(in[0] * alpha); };
  });
  table.add("com.microsoft.SkipGroupNorm", {5, 2}, group_norm);
  table.add("com.microsoft.SkipLayerNormalization", {5, 4},
            [](Call& call) { return skip_layer_norm(call, false); });
  table.add("com.microsoft.SkipSimplifiedLayerNormalization", {4, 4},
            [](Call& call) { return skip_layer_norm(call, true); });
  table.add("com.microsoft.TransposeMatMul", 2, fused_matmul);
}

}  // namespace twite::onnx
