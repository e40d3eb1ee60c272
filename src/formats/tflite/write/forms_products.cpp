// Convolutions and matrix products.
#include <algorithm>
#include <utility>

#include "formats/tflite/write/form.h"
#include "ops/layers/pooling.h"

namespace twite::tflite::writer {
namespace {

constexpr auto kUsualBias = schema::TensorType::FLOAT32;  // Leaves the type to the kernel.

bool is_symmetric(const Element& element) {
  const std::vector<int32_t>& zero_points = element.quantization()->zero_points;
  return std::count(zero_points.begin(), zero_points.end(), 0) == std::ssize(zero_points);
}

// The unit of a product's sums and bias, for each channel or for all.
std::vector<float> sum_scales(const Step& in) {
  const Quantization* weights = in[1].element().quantization();
  std::vector<float> scales = weights ? weights->scales : std::vector{1.0F};
  for (float& scale : scales) scale *= in[0].element().scale();
  return scales;
}

Value in_float(const Step& in) {
  if (is_float(in[0].dtype())) return in.widened();
  const auto real = [](Value x) { return convert(x, DType::kF32); };
  const bool gives_sums = is_integer(in.type().dtype()) && !in.output().is_quantized();
  if (gives_sums) unsupported("the format has no {} that gives integer sums", in.node.op().name());
  Value bias = in[2];
  if (bias) {
    const std::vector<float> scales = sum_scales(in);
    bias = cast(bias, DType::kF32) * bias.graph().add_constant(Tensor::from_reals(
                                         {DType::kF32, {std::ssize(scales)}},
                                         std::vector<double>(scales.begin(), scales.end())));
  }
  const Value y = emit(in.with_output(in.node.op(), {}), {real(in[0]), real(in[1]), bias});
  return convert(y, in.output());
}

// The same real values as int8 or uint8.
Value stored_as(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const Element other = twin(x.element());
  if (!other.per_axis()) return quantize(x, other);
  return bitcast(cast(cast(x, DType::kI32) + (dtype == DType::kI8 ? -128 : 128), dtype), other);
}

// The product with its input, weights and result moved to 8-bit types of one sign.
Value in_bytes(const Step& in, DType dtype) {
  const Element output = in.type().dtype() == dtype ? in.output() : twin(in.output());
  return quantize(emit(in.with_output(in.node.op(), output),
                       {stored_as(in[0], dtype), stored_as(in[1], dtype), in[2]}),
                  in.output());
}

bool bias_fits_int32(Value bias) {
  if (!bias || size_of(bias.dtype()) <= 4) return true;
  if (!bias.constant()) return false;
  const std::vector<int64_t> numbers = known_integers(bias);
  return std::all_of(numbers.begin(), numbers.end(),
                     [](int64_t number) { return std::in_range<int32_t>(number); });
}

// Kernels take f32, uint8 with one scale, and int8 or int16 with symmetric int8 weights. Gives null
// if the product is one of those, and otherwise a rewrite that is.
Value in_kernel_types(const Step& in) {
  const Element &x = in[0].element(), &weights = in[1].element();
  if (x == DType::kF32) return {};
  if (!weights.is_quantized() || size_of(weights.dtype()) != 1) return in_float(in);
  const bool is_signed = weights.dtype() == DType::kI8;
  const bool symmetric = is_symmetric(is_signed ? weights : twin(weights));
  if (is_among(x, kQInt16) && is_among(in.output(), kQInt16) && symmetric) {
    return is_signed ? Value() : in.again({in[0], stored_as(in[1], DType::kI8), in[2]});
  }
  if (!is_among(x, kQBytes) || !is_among(in.output(), kQBytes) || !bias_fits_int32(in[2]) ||
      (!symmetric && weights.per_axis())) {
    return in_float(in);
  }
  const auto all_are = [&](DType dtype) {
    return x.dtype() == dtype && weights.dtype() == dtype && in.type().dtype() == dtype;
  };
  if (all_are(DType::kU8) && !weights.per_axis()) return {};
  const DType dtype = symmetric ? DType::kI8 : DType::kU8;
  return all_are(dtype) ? Value() : in_bytes(in, dtype);
}

// Kernels want a bias even if it is zero, and check the scales of an integer one.
Value bias_of(const Step& in) {
  Graph& graph = in.subgraph.graph();
  const DType dtype = in[0].dtype() == DType::kF32   ? DType::kF32
                      : in[0].dtype() == DType::kI16 ? DType::kI64
                                                     : DType::kI32;
  const Type type{dtype, {in.type().shape.back()}};
  const Value given = in[2] ? cast(in[2], dtype) : graph.add_constant(Tensor::zeros(type));
  if (dtype == DType::kF32) return given;
  const Value own = given.constant() ? graph.add_constant(given.constant())
                                     : builtin(Code::BITCAST, {given}, type);
  const std::vector<float> scales = sum_scales(in);
  in.subgraph.note(own).quantization = {scales, std::vector<int32_t>(scales.size())};
  return own;
}

int narrow(int64_t number) { return static_cast<int>(number); }  // Windows are below 2^30.

Value group_by_group(const ops::Conv& op, const Step& in) {
  ops::Conv single = op;
  single.groups = 1;
  std::vector<Value> parts;
  for (int64_t group = 0; group < op.groups; ++group) {
    const auto share = [&](Value x, int axis) {
      const int64_t size = x ? x.dim(axis) / op.groups : 0;
      return x ? slice(x, axis, group * size, size) : x;
    };
    parts.push_back(emit(single, {share(in[0], -1), share(in[1], 0), share(in[2], 0)}));
  }
  return concat(parts, -1);
}

Value conv_3d(const ops::Conv& op, const Step& in, const Geometry& g) {
  if (in[0].dtype() != DType::kF32) return in_float(in);
  if (op.groups > 1) return group_by_group(op, in);
  const Windowed x = windowed(in[0], g);
  const WindowAxis &d = g.depth(), &h = g.height(), &w = g.width();
  return in.activated(Code::CONV_3D, {x.input, move_axis(in[1], 0, -1), bias_of(in)}, op.clamp,
                      [&](Activation activation) {
                        return options(schema::CreateConv3DOptions, x.padding, narrow(d.stride),
                                       narrow(w.stride), narrow(h.stride), activation,
                                       narrow(d.dilation), narrow(w.dilation), narrow(h.dilation));
                      });
}

// A convolution of one axis as one of two.
template <class Conv>
Value lifted(Conv op, const Step& in, const Geometry& geometry) {
  std::tie(op.window, op.padding) = on_two_axes(geometry);
  return squeeze(emit(op, {unsqueeze(in[0], {1}), unsqueeze(in[1], {1}), in[2]}), {1});
}

Value conv(const ops::Conv& op, const Step& in) {
  const Geometry g = op.geometry(in[0].shape(), in[1].shape());
  if (g.rank == 1) return lifted(op, in, g);
  if (g.rank == 3) return conv_3d(op, in, g);
  // onert ignores groups, with no error.
  if (op.groups > 1 && in[1].dim(-1) > 1 && in.is_circle()) return group_by_group(op, in);
  if (const Value y = in_kernel_types(in)) return y;
  const Windowed x = windowed(in[0], g);
  const int stride_w = narrow(g.width().stride), stride_h = narrow(g.height().stride);
  const int gap_w = narrow(g.width().dilation), gap_h = narrow(g.height().dilation);
  if (op.groups > 1 && in[1].dim(-1) == 1) {
    const auto make = [&](Activation activation) {
      return options(schema::CreateDepthwiseConv2DOptions, x.padding, stride_w, stride_h,
                     narrow(in[1].dim(0) / op.groups), activation, gap_w, gap_h);
    };
    return in.activated(Code::DEPTHWISE_CONV_2D,
                        {x.input, transpose(in[1], {3, 1, 2, 0}), bias_of(in)}, op.clamp, make,
                        gap_w > 1 || gap_h > 1 ? 2 : 1);
  }
  const auto make = [&](Activation activation) {
    return options(schema::CreateConv2DOptions, x.padding, stride_w, stride_h, activation, gap_w,
                   gap_h, kUsualBias);
  };
  return in.activated(Code::CONV_2D, {x.input, in[1], bias_of(in)}, op.clamp, make,
                      op.groups > 1 ? 6 : 1);
}

// A plain convolution, by the mirrored weights, of the input with zeros between its pixels.
Value untransposed(const ops::TransposedConv& op, const Step& in, const Geometry& g) {
  Dims spread = Dims::filled(in[0].rank(), 1), before = Dims::filled(in[0].rank(), 0);
  Dims after = before;
  ops::Slice mirror = ops::Slice::whole(in[1].shape());
  for (int i = 0; i < g.rank; ++i) {
    const WindowAxis& a = g.axis(i);
    spread[i + 1] = a.stride;
    before[i + 1] = a.extent() - 1 - a.before;
    after[i + 1] = a.extent() - 1 - a.after;
    mirror.starts[i + 1] = a.size - 1;
    mirror.steps[i + 1] = -1;
  }
  return emit(ops::Conv{{.dilations = op.window.dilations}, {}, op.groups, op.clamp, op.output},
              {pad(dilate(in[0], spread), before, after), emit(mirror, {in[1]}), in[2]});
}

Value transposed_conv(const ops::TransposedConv& op, const Step& in) {
  Geometry g = op.geometry(in[0].shape(), in[1].shape());
  const bool has_kernel = !in.is_circle();  // onert has none for CPUs.
  if (!has_kernel || g.rank == 3 || op.groups > 1 || g.height().dilation > 1 ||
      g.width().dilation > 1) {
    return untransposed(op, in, g);
  }
  if (g.rank == 1) {
    ops::TransposedConv sized = op;
    sized.size = {{1, g.width().output}};
    return lifted(sized, in, g);
  }
  if (const Value y = in_kernel_types(in)) return y;

  // The file gives the padding of the convolution that leads from the output back to the input.
  for (WindowAxis& axis : g.axes) std::swap(axis.input, axis.output);
  if (const auto padding = named_padding(g)) {
    const auto make = [&](Activation activation) {
      return options(schema::CreateTransposeConvOptions, *padding, narrow(g.width().stride),
                     narrow(g.height().stride), activation, kUsualBias);
    };
    return in.activated(Code::TRANSPOSE_CONV,
                        {int32s(in[0], in.type().shape), in[1], in[0], bias_of(in)}, op.clamp, make,
                        op.clamp == Clamp{} ? 3 : 4);
  }
  // Otherwise all of it is computed, from an input that is long enough, and then cropped.
  Dims more{0, 0, 0, 0};
  ops::Slice crop = ops::Slice::whole(in.type().shape);
  for (int i = 0; i < g.rank; ++i) {
    const WindowAxis& a = g.axis(i);
    more[i + 1] = (std::max<int64_t>(-a.after, 0) + a.stride - 1) / a.stride;
    crop.starts[i + 1] = a.before;
  }
  const ops::TransposedConv whole{op.window, {}, {}, 1, op.clamp, op.output};
  return emit(crop, {emit(whole, {pad(in[0], {0, 0, 0, 0}, more), in[1], in[2]})});
}

// Exact, as no kernel of the format is for these types.
Value integer_sums(const ops::MatMul& op, const Step& in) {
  const DType dtype = size_of(in.type().dtype()) > 4 ? DType::kI64 : DType::kI32;
  const auto centred = [&](Value x) {
    if (x.element().per_axis() && !is_symmetric(x.element())) {
      unsupported("integer sums of weights with several zero points cannot be expressed");
    }
    return x.element().zero_point() == 0 ? cast(x, dtype)
                                         : cast(x, dtype) - x.element().zero_point();
  };
  const Value b = centred(op.transpose_b ? in[1] : move_axis(in[1], -1, -2));
  const Value products = unsqueeze(centred(in[0]), {-2}) * unsqueeze(b, {-3});
  const Value sums = reduce(ops::Reduce::Function::kSum, products, {-1}, false);
  return cast(in[2] ? sums + cast(in[2], dtype) : sums, in.type().dtype());
}

Value fully_connected(const ops::MatMul& op, const Step& in) {
  if (const Value y = in_kernel_types(in)) return y;
  const bool keeps_axes = in[0].rank() != 2;
  if (keeps_axes && in.is_circle()) {  // onert flattens the result, whatever the options say.
    return reshape(in.again({reshape(in[0], {-1, in[0].dim(-1)}), in[1], in[2]}), in.type().shape);
  }
  const auto make = [&](Activation activation) {
    return options(schema::CreateFullyConnectedOptions, activation, {}, keeps_axes, false,
                   kUsualBias, {});
  };
  const Value weights = op.transpose_b ? in[1] : transpose(in[1], {1, 0});
  const int version = weights.element().per_axis() ? 12 : keeps_axes ? 5 : 1;
  return in.activated(Code::FULLY_CONNECTED, {in[0], weights, bias_of(in)}, op.clamp, make,
                      version);
}

Value mat_mul(const ops::MatMul& op, const Step& in) {
  constexpr int kMaxRank = 5;
  const Shape& shape = in.type().shape;
  if (is_integer(in.type().dtype()) && !in.output().is_quantized()) return integer_sums(op, in);
  const Shape matrix = in[1].shape().slice(in[1].rank() - 2);
  if (in[1].constant() && matrix.product() == in[1].type().elements()) {
    if (in[1].rank() == 2) return fully_connected(op, in);
    return reshape(in.again({in[0], reshape(in[1], matrix), in[2]}), shape);
  }
  if (shape.size() > kMaxRank) {
    const auto stacked = [&](Value x) {
      const Shape last = x.shape().slice(x.rank() - 2);
      return reshape(broadcast(x, shape.slice(0, shape.size() - 2).joined(last)),
                     Shape{-1}.joined(last));
    };
    return reshape(in.again({stacked(in[0]), stacked(in[1]), in[2]}), shape);
  }
  if (in[0].dtype() != DType::kF32) {
    const auto all_among = [&](unsigned kinds) {
      return !in[2] && is_among(in[0].element(), kinds) && is_among(in[1].element(), kinds) &&
             is_among(in.output(), kinds);
    };
    if (!all_among(kQInt8) && !all_among(kQInt16)) {
      return all_among(kQBytes) ? in_bytes(in, DType::kI8) : in_float(in);
    }
  }
  const Value y = in.as(Code::BATCH_MATMUL, {in[0], in[1]},
                        options(schema::CreateBatchMatMulOptions, false, op.transpose_b, false));
  return in[2] ? emit(ops::Binary{ops::Binary::Function::kAdd, op.clamp}, {y, in[2]})
               : clamp(y, op.clamp);
}

constexpr Form kForms[] = {Form::of<conv>(), Form::of<transposed_conv>(), Form::of<mat_mul>()};

}  // namespace

Family product_family() { return kForms; }

}  // namespace twite::tflite::writer
