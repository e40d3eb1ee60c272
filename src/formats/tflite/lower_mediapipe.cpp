// MediaPipe's custom operators. Their options are the bytes of a struct from TFLite's C interface.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "formats/tflite/builders.h"

namespace twite::tflite {
namespace {

// The struct is (padding, stride x, stride y), and for pooling then (width, height, activation).
struct Parameters {
  Padding padding;
  Window window;
  Clamp activation;

  Parameters(const Operation& op, bool is_pooling) {
    const std::vector<uint8_t> bytes = items(op.stored.custom_options());
    std::array<int32_t, 6> fields{};
    const size_t size = (is_pooling ? 6 : 3) * sizeof(int32_t);
    require(bytes.size() >= size, "its options have {} bytes, not {}", bytes.size(), size);
    std::memcpy(fields.data(), bytes.data(), size);
    const auto [kind, stride_x, stride_y, width, height, function] = fields;
    require(kind == 1 || kind == 2, "padding {} is unknown", kind);
    require(stride_x > 0 && stride_y > 0, "the strides [{}, {}] are not positive", stride_y,
            stride_x);
    require(op[0].rank() == 4, "the input {} is not a batch of pictures", op[0].shape());
    padding = kind == 1 ? Padding::same_upper() : Padding::valid();
    window = {.size = {height, width}, .strides = {stride_y, stride_x}};
    activation = Operation::clamp_of(static_cast<schema::ActivationFunctionType>(function));
  }
};

// (input, weights, bias). With SAME padding several output sizes suit an input. Delegates take the
// one that the file declares, and MediaPipe's own kernel works one out.
Value transposed_conv_with_bias(const Operation& op) {
  auto [padding, window, activation] = Parameters(op, false);
  const Dims input = op[0].shape().slice(1, 3);
  window.size = op[1].shape().slice(1, 3);
  Transposition size;
  if (padding.kind == Padding::Kind::kSameUpper) {
    for (int i = 0; i < 2; ++i) {
      const int64_t stride = window.strides[i];
      const int64_t last = checked_mul(input[i] - 1, stride);  // Where the last window starts.
      const int64_t declared = op.results[0].rank() == 4 ? op.results[0].shape[i + 1] : 0;
      size.output.push_back(declared > last && declared <= last + stride
                                ? declared
                                : last + std::min(window.size[i], (input[i] - 1) % stride + 1));
    }
  }
  return emit(ops::TransposedConv{window, padding, size}, {op[0], op[1], op[2]});
}

// Gives the maxima, and each one's position in its window as a float, with 0.1 added.
std::vector<Value> max_pool_with_positions(const Operation& op) {
  const auto [padding, window, activation] = Parameters(op, true);
  const ops::MaxPool pool{window, padding};
  const Value maxima = emit(pool, {op[0]});
  const auto [top, bottom, left, right] = pool.geometry(op[0].shape()).padding_2d();
  Value x = pad(op[0], {0, top, left, 0}, {0, bottom, right, 0}, ops::Pad::Mode::kConstant,
                scalar_like(op[0], -HUGE_VAL));
  for (const int i : {1, 0}) x = windows(x, i + 1, window.size[i], window.strides[i]);
  Shape taps = maxima.shape();
  taps.insert(3, window.size.product());
  const Value best = emit(ops::ArgReduce{3}, {reshape(transpose(x, {0, 1, 3, 2, 4, 5}), taps)});
  return {clamp(maxima, activation), cast(squeeze(best, {3}), DType::kF32) + 0.1};
}

// (x, positions): puts each element back where the pooling found it, among zeros.
Value max_unpool(const Operation& op) {
  const Window window = Parameters(op, true).window;
  if (!is_float(op[1].dtype()))
    unsupported("positions of {}; MediaPipe's are floats", op[1].dtype());
  require(op[1].shape() == op[0].shape() && window.size[0] > 0 && window.size[1] > 0,
          "cannot unpool {} by positions {} in windows of {}", op[0].shape(), op[1].shape(),
          window.size);
  const Value tap = cast(op[1], DType::kI32);
  const Value row = tap / static_cast<double>(window.size[1]);
  const std::array offsets{row, tap - row * static_cast<double>(window.size[1])};

  Shape shape = op[0].shape();
  std::vector<Value> coordinates;
  for (int axis = 0; axis < 4; ++axis) {
    Value coordinate = cast(iota(op.graph, shape[axis], axis, 4), DType::kI32);
    if (axis == 1 || axis == 2) {
      const int64_t size = window.size[axis - 1];
      const int64_t stride = window.strides[axis - 1];
      const int64_t before = std::max<int64_t>(checked_mul(shape[axis] - 1, stride - size) / 2, 0);
      coordinate = coordinate * static_cast<double>(stride) - static_cast<double>(before) +
                   offsets[axis - 1];
      shape[axis] = checked_mul(shape[axis], size);
    }
    coordinates.push_back(unsqueeze(broadcast(coordinate, op[0].shape()), {-1}));
  }
  return emit(ops::Scatter{},
              {broadcast(scalar_like(op[0], 0), shape), concat(coordinates, -1), op[0]});
}

constexpr Lowering kLowerings[] = {
    {"Convolution2DTransposeBias", transposed_conv_with_bias},
    {"MaxPoolingWithArgmax2D", max_pool_with_positions},
    {"MaxUnpooling2D", max_unpool},
};

}  // namespace

Family mediapipe_family() { return kLowerings; }

}  // namespace twite::tflite
