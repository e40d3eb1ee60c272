// Quantization. ONNX passes plain integers around, with scales and zero points as operands. Where
// those are constant they become part of a type, which a bitcast attaches or drops.
#include <cmath>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

// The element type for parameters along `axis`. A null scale is 1, and a null zero point 0.
Element quantized(DType dtype, Value scale, Value zero_point, int axis = 0) {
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

Value attach(Value x, Value scale, Value zero_point, int axis = 0) {
  return bitcast(x, quantized(x.dtype(), scale, zero_point, axis));
}

Value detach(Value x) { return bitcast(x, x.dtype()); }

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

Out dynamic_quantize_linear(In in) {
  const Value x = in[0];
  const Dims axes = Dims::range(0, x.rank());
  const Value low = minimum(reduce(Fold::kMin, x, axes, false), scalar_like(x, 0));
  const Value high = maximum(reduce(Fold::kMax, x, axes, false), scalar_like(x, 0));
  const Value scale =
      select(compare(Relation::kEqual, low, high), scalar_like(x, 1), (high - low) / 255);
  const Value zero = to_stored(-low / scale, {}, DType::kU8);
  return {to_stored(x / scale, zero, DType::kU8), scale, zero};
}

Lowering conv_integer(Call& call) {
  ops::Conv conv = read_conv(call);
  conv.output = DType::kI32;
  return [conv](In in) {
    need({in[2], in[3]});
    return convolve(conv, attach(in[0], {}, in[2]), attach(in[1], {}, in[3]));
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

Value matmul_integer(In in) {
  const auto is_fixed = [](Value zero) {
    return !zero || (zero.constant() && zero.type().elements() == 1);
  };
  if (is_fixed(in[2]) && is_fixed(in[3])) {
    return matmul(attach(in[0], {}, in[2]), attach(in[1], {}, in[3]), DType::kI32);
  }
  const auto centred = [](Value x, Value zero) {
    return zero ? cast(x, DType::kI32) - cast(zero, DType::kI32) : cast(x, DType::kI32);
  };
  const bool per_row = in[2] && in[2].rank() == 1 && in[0].rank() > 1;
  return matmul(centred(in[0], per_row ? unsqueeze(in[2], {1}) : in[2]), centred(in[1], in[3]));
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

void add_quantization(Operators& table) {
  table.add("ConvInteger", 4, conv_integer);
  table.add("DequantizeLinear", 3, dequantize_linear);
  table.add("DynamicQuantizeLinear", {1, 3}, [](Call&) { return dynamic_quantize_linear; });
  table.add("MatMulInteger", 4, matmul_integer);
  table.add("QLinearConv", 9, qlinear_conv);
  table.add("QLinearMatMul", 8, qlinear_matmul);
  table.add("QuantizeLinear", 3, quantize_linear);
}

}  // namespace twite::onnx
