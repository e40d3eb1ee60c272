// Matrix products, and attention.
#include "library/catalogue/layers.h"
#include "ops/layers/attend.h"
#include "ops/layers/products.h"

namespace twite::catalogue {
namespace {

Value product(Call call) {
  const auto factor = [&](size_t index, std::string_view name) {
    return call.flag(name) ? move_axis(call[index], -1, -2) : call[index];
  };
  return matmul(factor(0, "transpose_a"), factor(1, "transpose_b"), call.element("dtype"));
}

Value gemm(Call call) {
  for (const Value x : call.operands()) {
    if (x) require(is_float(x.dtype()), "it takes floats, not {}", x.element());
  }
  const Gemm gemm{call.real("alpha"), call.real("beta"), call.flag("transpose_a"),
                  call.flag("transpose_b")};
  require(call[0].rank() >= 2, "{} is not a matrix", call[0].shape());
  const Value y = gemm(call[0], call[1], call[2]);
  const Shape rows = call[0]
                         .shape()
                         .slice(0, call[0].rank() - 2)
                         .joined({call[0].dim(gemm.transpose_a ? -1 : -2)});
  require(y.shape() == rows.joined({call[1].dim(gemm.transpose_b ? 0 : 1)}),
          "c does not fit the product");
  return clamp(y, clamp_of(call));
}

Value dense_layer(Call call) {
  const Value x = call[0];
  require(x.rank() > 0 && call[1].rank() == 2, "the weights {} do not suit {}", call[1].shape(),
          x.shape());
  const Shape leading = x.shape().slice(0, x.rank() - 1);
  const Value y = emit(ops::MatMul{true, clamp_of(call), call.element("dtype")},
                       {reshape(x, {leading.product(), x.dim(-1)}), call[1], call[2]});
  return reshape(y, leading.joined({y.dim(1)}));
}

Value rescale_sums(Call call) {
  const std::vector<double>& scales = call.reals("scale");
  const Element output = call.element("dtype").value_or(DType::kF32);
  Value sums = call[0];
  require(sums.element() == DType::kI32, "the sums are {}, not int32", sums.element());
  require(scales.size() == 1 || std::ssize(scales) == sums.dim(-1),
          "{} scales do not suit {} columns", scales.size(), sums.dim(-1));
  require(output.is_quantized() || is_float(output.dtype()), "it cannot give plain {}", output);
  require_shape(call[1], "bias", {sums.dim(-1)});
  if (call[1]) sums = sums + call[1];
  const Value factors =
      call.graph().add_constant(Tensor::from_reals({DType::kF32, {std::ssize(scales)}}, scales));
  return convert(clamp(cast(sums, DType::kF32) * factors, clamp_of(call)), output);
}

Value convert_dense_weights(Call call) {
  const Value weights = call[0];
  const int64_t channels = call.integer("channels");
  require(weights.rank() == 2 && channels > 0 && weights.dim(1) % channels == 0,
          "the weights {} do not read {} channels", weights.shape(), channels);
  const int64_t pixels = weights.dim(1) / channels;
  const Shape inputs = call.choice<bool>("to") ? Shape{pixels, channels} : Shape{channels, pixels};
  return reshape(transpose(reshape(weights, Shape{weights.dim(0)}.joined(inputs)), {0, 2, 1}),
                 weights.shape());
}

Value attention(Call call) {
  for (const Value x : {call[0], call[1], call[2]}) {
    require(is_float(x.dtype()) && x.dtype() == call[0].dtype(),
            "queries, keys and values must be floats of one type");
    require(x.dim(0) == call[0].dim(0), "{} and {} are different batches", call[0].shape(),
            x.shape());
  }
  if (const Value mask = call[3]) {
    require(mask.dtype() == DType::kBool || is_float(mask.dtype()),
            "the mask is {}, not bools or floats", mask.element());
  }
  AttentionOptions options{
      .softcap = call.real("softcap"), .mask = call[3], .causal = call.flag("causal")};
  require(options.softcap >= 0, "softcap is {}", options.softcap);
  if (call.has("scale")) options.scale = call.real("scale");
  if (call.has("window")) {
    require(call.integer("window") >= 0, "the window is {}", call.integer("window"));
    options.left_window = options.right_window = call.integer("window");
  }
  const int64_t first = call.integer("first_position");
  require(first >= INT32_MIN && first <= INT32_MAX, "first_position {} is out of range", first);
  options.first_position = twite::integers(call.graph(), {}, Dims{first});
  return attend(call[0], call[1], call[2], options).result;
}

Value rotate(Call call) {
  require(is_float(call[0].dtype()), "it takes floats, not {}", call[0].element());
  require_shape(call[2], "sines", call[1].shape());
  return rotary_embedding(call[0], reals_of(call[1]), reals_of(call[2]), call.flag("interleaved"));
}

}  // namespace

void add_matrix(Catalogue& catalogue) {
  catalogue.add("matmul",
                "NumPy's matrix product, so plain integers wrap. Quantized factors give their "
                "exact sums as int32.",
                "a b", {flag("transpose_a"), flag("transpose_b"), element("dtype", kOpen)},
                product);
  catalogue.add("gemm", "alpha * a b + beta * c, in floats, for a matrix b.", "a b c?",
                {real("alpha", 1), real("beta", 1), flag("transpose_a"), flag("transpose_b"),
                 reals("clamp", kOpen)},
                gemm);
  catalogue.add("dense",
                "A fully connected layer on the last axis, with weights [outputs, inputs].",
                "x #weights #bias?", {reals("clamp", kOpen), element("dtype", kOpen)}, dense_layer);
  catalogue.add("rescale_sums",
                "(sums + bias) * scale for int32 sums, with one scale or one a column, as dtype.",
                "sums #bias?", {reals("scale"), reals("clamp", kOpen), element("dtype", kOpen)},
                rescale_sums);
  catalogue.add(
      "convert_dense_weights",
      "Reorders weights [outputs, inputs] for images that are flattened in the other layout.",
      "weights", {integer("channels"), choice("to", {"channels_last", "channels_first"})},
      convert_dense_weights);
  catalogue.add(
      "attention",
      "Scaled dot-product attention of queries [B, H, S, D] to keys and values [B, G, T, ...].",
      "queries keys values mask?",
      {real("scale", kOpen), flag("causal"), integer("window", kOpen), integer("first_position", 0),
       real("softcap", 0)},
      attention);
  catalogue.add("rotary_embedding", "Turns pairs along the last axis of x by angles [..., pairs].",
                "x cosines sines", {flag("interleaved")}, rotate);
}

}  // namespace twite::catalogue
