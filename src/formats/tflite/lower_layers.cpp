// Convolutions, matrix products, pooling, resampling, reductions, normalisations and transforms.
#include <algorithm>

#include "formats/tflite/builders.h"
#include "formats/tflite/circle.h"
#include "ops/arithmetic.h"
#include "ops/layers/normalizations.h"
#include "ops/layers/pooling.h"

namespace twite::tflite {
namespace {

using Reduction = ops::Reduce::Function;

template <class Options>
Padding padding_of(const Options& options) {
  if (options.padding() == schema::Padding::SAME) return Padding::same_upper();
  require(options.padding() == schema::Padding::VALID, "padding {} is unknown",
          static_cast<int>(options.padding()));
  return Padding::valid();
}

template <class Options>
Window window_of(const Options& o) {
  Window window{.strides = {o.stride_h(), o.stride_w()}};
  if constexpr (requires { o.filter_height(); }) {
    window.size = {o.filter_height(), o.filter_width()};
  }
  if constexpr (requires { o.dilation_h_factor(); }) {
    window.dilations = {o.dilation_h_factor(), o.dilation_w_factor()};
  }
  if constexpr (requires { o.stride_d(); }) {
    window.strides.insert(0, o.stride_d());
    window.dilations.insert(0, o.dilation_d_factor());
  }
  return window;
}

Value product(const Op& primitive, Value x, Value weights, Value bias) {
  return emit(primitive, {x, parameter(x, weights), parameter(x, bias)});
}

template <class Options>
Value convolve(const Operation& op, Value weights) {
  const auto& options = op.options<Options>();
  const int64_t groups = op[0].dim(-1) / std::max<int64_t>(weights.dim(-1), 1);
  return product(ops::Conv{window_of(options), padding_of(options), groups,
                           op.activation<Options>(), op.requantized()},
                 op[0], weights, op[2]);
}

Value conv_2d(const Operation& op) { return convolve<schema::Conv2DOptions>(op, op[1]); }

Value conv_3d(const Operation& op) {
  return convolve<schema::Conv3DOptions>(op, move_axis(op[1], -1, 0));
}

// The multiplier follows from the shapes; the option that repeats it is often wrong.
Value depthwise_conv_2d(const Operation& op) {
  require(op[1].dim(0) == 1, "the weights {} do not start with 1", op[1].shape());
  return convolve<schema::DepthwiseConv2DOptions>(op, transpose(op[1], {3, 1, 2, 0}));
}

// (output shape, weights, input, bias if any)
template <class Options>
Value convolve_transposed(const Operation& op, Value weights) {
  const auto& options = op.options<Options>();
  const auto spatial = [](const Shape& shape) { return shape.slice(1, shape.size() - 1); };
  const Dims output = spatial(known_dims(op[0]));
  Window window = window_of(options);
  window.size = spatial(weights.shape());
  const Padding padding = padding_of(options);
  require(resolve(padding, window, output).output() == spatial(op[2].shape()),
          "an output of size {} does not suit the input {}", output, op[2].shape());
  const ops::TransposedConv conv{window,           padding, {output}, 1, op.activation<Options>(),
                                 op.requantized(2)};
  return product(conv, op[2], weights, op[3]);
}

Value transpose_conv(const Operation& op) {
  return convolve_transposed<schema::TransposeConvOptions>(op, op[1]);
}

Value conv_3d_transpose(const Operation& op) {
  return convolve_transposed<schema::Conv3DOptions>(op, move_axis(op[1], 3, 0));
}

// TFLite shuffles weights into tiles of 4 rows and 16 columns, as int8 around zero, and circle into
// tiles of 16 rows and 1 column.
Value unshuffled(Value weights, schema::FullyConnectedOptionsWeightsFormat format) {
  using enum schema::FullyConnectedOptionsWeightsFormat;
  using Circle = circle::FullyConnectedOptionsWeightsFormat;
  if (format == DEFAULT) return weights;
  if (format == SHUFFLED4x16INT8 && weights.dtype() == DType::kU8) {
    weights = bitcast(weights, {DType::kI8, weights.element().scale(), 0});
  } else if (static_cast<Circle>(format) != Circle::SHUFFLED16x1FLOAT32) {
    unsupported("weights of {} in format {}", weights.dtype(), static_cast<int>(format));
  }
  const Shape shape = weights.shape();
  const Shape tile = format == SHUFFLED4x16INT8 ? Shape{4, 16} : Shape{16, 1};
  require(shape[0] % tile[0] == 0 && shape[1] % tile[1] == 0,
          "the shuffled weights {} are not groups of {} rows and {} columns", shape, tile[0],
          tile[1]);
  const Value tiles = reshape(weights, Shape{shape[0] / tile[0], shape[1] / tile[1]}.joined(tile));
  return reshape(transpose(tiles, {0, 2, 1, 3}), shape);
}

// A second result is only LiteRT's working space for shuffled weights.
std::vector<Value> fully_connected(const Operation& op) {
  using Options = schema::FullyConnectedOptions;
  const auto& options = op.options<Options>();
  if (options.quant_spec() != nullptr) unsupported("a quantization spec is not supported");
  require(op[1].rank() == 2, "the weights {} are not a matrix", op[1].shape());
  Value y = product(ops::MatMul{true, op.activation<Options>(), op.requantized()},
                    reshape(op[0], {-1, op[1].dim(1)}), unshuffled(op[1], options.weights_format()),
                    op[2] ? reshape(op[2], {-1}) : Value());
  if (options.keep_num_dims()) y = reshape(y, op[0].shape().with(op[0].rank() - 1, y.dim(1)));
  return op.results.size() == 2 ? std::vector{y, op[0]} : std::vector{y};
}

Value batch_matmul(const Operation& op) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Value a = options.adj_x() ? move_axis(op[0], -1, -2) : op[0];
  if (op.output() == DType::kI32) {  // Sums of the stored numbers, whatever their zero points.
    return emit(ops::MatMul{options.adj_y(), {}, op.output()},
                {bitcast(a, a.dtype()), bitcast(op[1], op[1].dtype())});
  }
  return product(ops::MatMul{options.adj_y(), {}, op.requantized()}, a, op[1], {});
}

template <class Pool>
Pool pool_of(const Operation& op) {
  const auto& options = op.options<schema::Pool2DOptions>();
  return {window_of(options), padding_of(options)};
}

template <class Pool>
Value pool_2d(const Operation& op) {
  return clamp(emit(pool_of<Pool>(op), {op[0]}), op.activation<schema::Pool2DOptions>());
}

Value l2_pool_2d(const Operation& op) {
  return op.in_float([&](Values in) {
    return clamp(l2_pool(pool_of<ops::AveragePool>(op), in[0]),
                 op.activation<schema::Pool2DOptions>());
  });
}

template <ops::Resize::Mode kMode, class Options>
Value resize(const Operation& op) {
  using Axis = ops::Resize::Axis;
  const auto& options = op.options<Options>();
  const Dims sizes = known_dims(op[1]);
  require(op[0].rank() == 4 && sizes.size() == 2, "cannot resize {} to {}", op[0].shape(), sizes);
  ops::Resize resize{.mode = kMode};
  if (options.align_corners()) resize.rounding = ops::Resize::Rounding::kHalfUp;
  for (int index : {1, 2}) {
    const int64_t size = sizes[index - 1];
    const auto line_up =
        options.align_corners() && size > 1 ? Axis::align_corners : Axis::asymmetric;
    Axis& axis = resize.axes.emplace_back(line_up(index, op[0].dim(index), size));
    if (options.half_pixel_centers()) {
      axis.offset =
          (kMode == ops::Resize::Mode::kNearest ? axis.step : axis.step - axis.divisor) / 2;
    }
  }
  return emit(resize, {op[0]});
}

template <Reduction kFunction>
Value reduction(const Operation& op) {
  const Dims axes = op[0].rank() == 0 ? Dims() : known_dims(op[1]);
  return reduce(kFunction, op[0], axes, op.options<schema::ReducerOptions>().keep_dims(),
                op.requantized());
}

template <bool kLargest>
Value arg_reduction(const Operation& op) {
  const int axis = normalize_axis(known_integer(op[1]), op[0].rank());
  const ops::ArgReduce find{.axis = axis, .largest = kLargest, .dtype = op.output().dtype()};
  return squeeze(emit(find, {op[0]}), {axis});
}

Value cumsum(const Operation& op) {
  const auto& options = op.options<schema::CumsumOptions>();
  const RunningTotal total{twite::operator+, 0, options.exclusive(), options.reverse()};
  const int64_t axis = known_integer(op[1]);
  return op.in_float([&](Values in) { return total(in[0], axis); });
}

Value softmax(const Operation& op) {
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  return emit(ops::Softmax{op[0].rank() - 1, beta, false, op.requantized()}, {op[0]});
}

Value log_softmax(const Operation& op) {
  return emit(ops::Softmax{op[0].rank() - 1, 1, true, op.requantized()}, {op[0]});
}

Value l2_normalization(const Operation& op) {
  return op.in_float([&](Values in) {
    return clamp(l2_normalize(in[0], {-1}, 1e-6F), op.activation<schema::L2NormOptions>());
  });
}

Value local_response_normalization(const Operation& op) {
  const auto& options = op.options<schema::LocalResponseNormalizationOptions>();
  const int64_t taps = 2 * std::min<int64_t>(options.radius(), op[0].dim(-1)) + 1;
  const double alpha = options.alpha() * static_cast<double>(taps);
  return LocalResponseNorm{{taps}, -1, alpha, options.beta(), options.bias()}(op[0]);
}

// (x, lengths): transforms the last two axes, which are cut or padded to the lengths.
Value rfft_2d(const Operation& op) {
  const Dims lengths = known_dims(op[1]);
  require(lengths.size() == 2 && lengths[0] > 0 && lengths[1] > 0, "{} are not two lengths",
          lengths);
  const Dims missing{lengths[0] - op[0].dim(-2), lengths[1] - op[0].dim(-1), 1};
  const Dims none = Dims::filled(op[0].rank() + 1, 0);
  const Value pairs = pad(unsqueeze(op[0], {-1}), none, none.slice(3).joined(missing));
  Value y = slice(fourier(pairs, {-1}), -2, 0, lengths[1] / 2 + 1);
  if (lengths[0] > 1) y = fourier(y, {-2});
  return bitcast(y, DType::kC64);
}

constexpr Lowering kLowerings[] = {
    {Code::ARG_MAX, arg_reduction<true>},
    {Code::ARG_MIN, arg_reduction<false>},
    {Code::AVERAGE_POOL_2D, pool_2d<ops::AveragePool>},
    {Code::BATCH_MATMUL, batch_matmul},
    {Code::CONV_2D, conv_2d},
    {Code::CONV_3D, conv_3d},
    {Code::CONV_3D_TRANSPOSE, conv_3d_transpose},
    {Code::CUMSUM, cumsum},
    {Code::DEPTHWISE_CONV_2D, depthwise_conv_2d},
    {Code::FULLY_CONNECTED, fully_connected},
    {Code::L2_NORMALIZATION, l2_normalization},
    {Code::L2_POOL_2D, l2_pool_2d},
    {Code::LOCAL_RESPONSE_NORMALIZATION, local_response_normalization},
    {Code::LOG_SOFTMAX, log_softmax},
    {Code::MAX_POOL_2D, pool_2d<ops::MaxPool>},
    {Code::MEAN, reduction<Reduction::kMean>},
    {Code::REDUCE_ALL, reduction<Reduction::kMin>},
    {Code::REDUCE_ANY, reduction<Reduction::kMax>},
    {Code::REDUCE_MAX, reduction<Reduction::kMax>},
    {Code::REDUCE_MIN, reduction<Reduction::kMin>},
    {Code::REDUCE_PROD, reduction<Reduction::kProduct>},
    {Code::RESIZE_BILINEAR, resize<ops::Resize::Mode::kLinear, schema::ResizeBilinearOptions>},
    {Code::RESIZE_NEAREST_NEIGHBOR,
     resize<ops::Resize::Mode::kNearest, schema::ResizeNearestNeighborOptions>},
    {Code::RFFT2D, rfft_2d},
    {Code::SOFTMAX, softmax},
    {Code::SUM, reduction<Reduction::kSum>},
    {Code::TRANSPOSE_CONV, transpose_conv},
};

}  // namespace

Family layer_family() { return kLowerings; }

}  // namespace twite::tflite
