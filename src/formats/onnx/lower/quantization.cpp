// The standard operators on quantized tensors.
#include "formats/onnx/lower/quantization.h"

#include <cmath>

namespace twite::onnx {
namespace {

// Which elements share a scale: all, those at one index of an axis, or blocks along it.
struct Granularity {
  explicit Granularity(Call& call)
      : axis(call.integer("axis", 1)), block_size(call.integer("block_size", 0)) {
    require(block_size >= 0, "the block size is {}", block_size);
  }

  // Whether a quantized type can hold these parameters.
  bool fits_type(Value scale, Value zero_point) const {
    if (block_size > 0 || scale.dtype() != DType::kF32 || !scale.constant()) return false;
    if (zero_point && !zero_point.constant()) return false;
    const std::vector<double> scales = to_reals(known(scale));
    return std::all_of(scales.begin(), scales.end(),
                       [](double s) { return s > 0 && std::isnormal(static_cast<float>(s)); });
  }

  int axis_of(Value x, Value parameter) const {
    return parameter.type().elements() == 1 ? 0 : normalize_axis(axis, x.rank());
  }

  // Makes a parameter broadcast against `x`.
  Value spread(Value parameter, Value x) const {
    if (parameter.type().elements() == 1) return reshape(parameter, {});
    const int along = axis_of(x, parameter);
    if (block_size == 0)
      return reshape(parameter, Dims::filled(x.rank(), 1).with(along, x.dim(along)));
    return gather(parameter, iota(x.graph(), x.dim(along)) / static_cast<double>(block_size),
                  along);
  }

  int64_t axis;
  int64_t block_size;
};

// Rounds to nearest even, adds the zero point and saturates.
Value to_stored(Value scaled, Value zero_point, DType dtype) {
  const Value rounded = unary(Fn::kRound, widen(scaled));
  return cast(zero_point ? rounded + cast(zero_point, rounded.dtype()) : rounded, dtype);
}

Lowering quantize_linear(Call& call) {
  call.ignore({"saturate"});  // It concerns 8-bit floats.
  return [grain = Granularity(call), output = call.dtype("output_dtype"),
          precision = call.dtype("precision")](In in) {
    const Value scale = in[1];
    const Value zero = in[2];
    const DType dtype = zero ? zero.dtype() : first_known(output, DType::kU8);
    const DType real =
        first_known(precision, is_float(scale.dtype()) ? scale.dtype() : DType::kF32);
    require(is_integer(dtype), "cannot quantize to {}", dtype);
    const Value x = cast(in[0], real);
    if (real == DType::kF32 && grain.fits_type(scale, zero)) {
      return detach(quantize(x, quantized(dtype, scale, zero, grain.axis_of(x, scale))));
    }
    return to_stored(x / grain.spread(cast(scale, real), x), zero ? grain.spread(zero, x) : zero,
                     dtype);
  };
}

Lowering dequantize_linear(Call& call) {
  return [grain = Granularity(call), output = call.dtype("output_dtype")](In in) {
    const Value x = in[0];
    const Value scale = in[1];
    const Value zero = in[2];
    const DType dtype = first_known(output, scale.dtype());
    if (is_integer(x.dtype()) && grain.fits_type(scale, zero)) {
      return cast(dequantize(attach(x, scale, zero, grain.axis_of(x, scale))), dtype);
    }
    const auto real = [&](Value parameter) {
      return grain.spread(cast(parameter, DType::kF32), x);
    };
    const Value stored = cast(x, DType::kF32);
    return cast((zero ? stored - real(zero) : stored) * real(scale), dtype);
  };
}

Value ones(Graph& graph, const Shape& shape) {
  constexpr int64_t kOne[] = {1};
  return broadcast(graph.add_constant(Tensor::from_integers({DType::kU8, {}}, kOne)), shape);
}

// What to add to stored values, in int32, to take a zero point off them.
Value offset_of(Value zero_point) { return -cast(zero_point, DType::kI32); }

Lowering conv_integer(Call& call) {
  ops::Conv op = read_conv(call);
  op.output = DType::kI32;
  return [op](In in) {
    const Value weights = attach(in[1], {}, in[3]);
    if (!in[2] || in[2].constant()) return convolve(op, attach(in[0], {}, in[2]), weights);

    // Padded with its zero point, every window is off by that times the sum of its weights.
    const Value zero = reshape(in[2], {});
    const Value x = to_channels_last(in[0]);
    const Value filters = to_channels_last(weights);
    const Padding padding = op.geometry(x.shape(), filters.shape()).padding();
    const auto on_pixels = [](const Dims& sizes) { return Dims{0}.joined(sizes).joined({0}); };
    const Value padded = pad(x, on_pixels(padding.before), on_pixels(padding.after),
                             ops::Pad::Mode::kConstant, zero);
    const Value rows = attach(reshape(in[1], {in[1].dim(0), -1}), {}, in[3]);
    const Value correction =
        offset_of(zero) * emit(ops::MatMul{.transpose_b = true, .output = DType::kI32},
                               {ones(in.graph, {1, rows.dim(1)}), rows});
    ops::Conv conv = op;
    conv.padding = Padding::valid();
    return to_channels_first(emit(conv, {attach(padded, {}, {}), filters}) + correction);
  };
}

Lowering qlinear_conv(Call& call) {
  return [op = read_conv(call)](In in) {
    need({in[1], in[2], in[4], in[5], in[6], in[7]});
    ops::Conv conv = op;
    conv.output = quantized(in[7].dtype(), in[6], in[7]);
    return detach(
        convolve(conv, attach(in[0], in[1], in[2]), attach(in[3], in[4], in[5], 0), in[8]));
  };
}

Value qlinear_matmul(In in) {
  if (in[1].type().elements() > 1 || in[6].type().elements() > 1 ||
      in[4].type().elements() > in[3].dim(-1)) {
    unsupported("scales may vary only along the columns of the second factor");
  }
  need({in[1], in[2], in[4], in[5], in[6], in[7]});
  return detach(matmul(attach(in[0], in[1], in[2]), attach(in[3], in[4], in[5], in[3].rank() - 1),
                       quantized(in[7].dtype(), in[6], in[7])));
}

}  // namespace

Element quantized(DType dtype, Value scale, Value zero_point, int axis) {
  need({scale, zero_point});
  const std::vector<double> scales = scale ? to_reals(known(scale)) : std::vector{1.0};
  const std::vector<int64_t> zeros =
      zero_point ? known_integers(zero_point) : std::vector<int64_t>{0};
  Quantization q{{scales.begin(), scales.end()}, {zeros.begin(), zeros.end()}};
  if (scales.size() == 1) q.scales.resize(zeros.size(), static_cast<float>(scales[0]));
  if (zeros.size() == 1) q.zero_points.resize(scales.size(), static_cast<int32_t>(zeros[0]));
  if (q.per_axis()) q.axis = axis;
  return {dtype, std::move(q)};
}

Value attach(Value x, Value scale, Value zero_point, int axis) {
  return bitcast(x, quantized(x.dtype(), scale, zero_point, axis));
}

std::vector<Value> quantize_dynamically(Value x) {
  const Dims axes = Dims::range(0, x.rank());
  const Value low = minimum(reduce(Fold::kMin, x, axes, false), scalar_like(x, 0));
  const Value high = maximum(reduce(Fold::kMax, x, axes, false), scalar_like(x, 0));
  const Value scale =
      select(compare(Relation::kEqual, low, high), scalar_like(x, 1), (high - low) / 255);
  const Value zero = to_stored(-low / scale, {}, DType::kU8);
  return {to_stored(x / scale, zero, DType::kU8), scale, zero};
}

// A zero point that no type can hold is taken off afterwards, so that the factors stay bytes.
Value integer_product(Value a, Value b, Value a_zero, Value b_zero) {
  if (a.rank() == 1) return squeeze(integer_product(unsqueeze(a, {0}), b, a_zero, b_zero), {-2});
  if (b.rank() == 1) return squeeze(integer_product(a, unsqueeze(b, {1}), a_zero, b_zero), {-1});
  const bool a_fits = !a_zero || (a_zero.constant() && a_zero.type().elements() == 1);
  const bool b_fits = !b_zero || (b_zero.constant() && b_zero.rank() <= 1);
  a = attach(a, {}, a_fits ? a_zero : Value());
  b = attach(b, {}, b_fits ? b_zero : Value(), b.rank() - 1);
  const int64_t depth = a.dim(-1);

  // These come before the product, so that a back end can add them as it goes.
  Value a_offset;
  Value for_a;
  Value for_b;
  if (!a_fits) {
    a_offset = offset_of(a_zero.rank() == 1 ? unsqueeze(a_zero, {1}) : a_zero);
    for_a = a_offset * matmul(ones(a.graph(), {1, depth}), b, DType::kI32);
  }
  if (!b_fits) {
    const Value rows = matmul(a, ones(a.graph(), {depth, 1}), DType::kI32);
    for_b = (a_fits ? rows : rows + a_offset * static_cast<double>(depth)) * offset_of(b_zero);
  }
  Value sums = matmul(a, b, DType::kI32);
  if (for_a) sums = sums + for_a;
  return for_b ? sums + for_b : sums;
}

Value real_product(Value a, Value b, Value a_scale, Value b_scale, Value a_zero, Value b_zero,
                   Value bias) {
  const Value scales = widen(a_scale) * widen(b_scale);
  const Value y = cast(integer_product(a, b, a_zero, b_zero), DType::kF32) * scales;
  return cast(bias ? y + widen(bias) : y, a_scale.dtype());
}

void add_quantization(Operators& table) {
  table.add("ConvInteger", 4, conv_integer);
  table.add("DequantizeLinear", 3, dequantize_linear);
  table.add("DynamicQuantizeLinear", {1, 3},
            [](Call&) { return [](In in) { return quantize_dynamically(in[0]); }; });
  table.add("MatMulInteger", 4, [](In in) { return integer_product(in[0], in[1], in[2], in[3]); });
  table.add("QLinearConv", 9, qlinear_conv);
  table.add("QLinearMatMul", 8, qlinear_matmul);
  table.add("QuantizeLinear", 3, quantize_linear);
}

}  // namespace twite::onnx
