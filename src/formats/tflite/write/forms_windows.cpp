// Pooling and resampling.
#include <algorithm>
#include <cmath>

#include "formats/tflite/write/form.h"

namespace twite::tflite::writer {
namespace {

using Resize = ops::Resize;

bool is_dilated(const Geometry& g) {
  return std::any_of(g.axes.begin(), g.axes.end(),
                     [](const WindowAxis& a) { return a.extent() != a.size; });
}

Value pool_2d(Code code, const Step& in, const Geometry& g, const Windowed& x) {
  const auto narrow = [](int64_t number) { return static_cast<int>(number); };
  return in.as(code, {x.input},
               options(schema::CreatePool2DOptions, x.padding, narrow(g.width().stride),
                       narrow(g.height().stride), narrow(g.width().size), narrow(g.height().size),
                       Activation::NONE));
}

// Both maxima and means can be taken along one axis after another.
template <class Pool>
Value axis_by_axis(Pool op, Value x, const Geometry& g) {
  for (int i = 0; i < g.rank; ++i) {
    const WindowAxis& a = g.axis(i);
    std::tie(op.window, op.padding) = on_two_axes({{WindowAxis(), WindowAxis(), a}, 1});
    const Value lines = unsqueeze(reshape(x, around(x.shape(), i + 1)), {1});
    x = reshape(emit(op, {lines}), x.shape().with(i + 1, a.output));
  }
  return x;
}

// What never wins a maximum. Null, for the zeros that more runtimes pad with, where those do not.
Value least(Value x, const Geometry& g) {
  const Builtin* maker = builtin_behind(x);
  const bool has_empty_window = std::any_of(g.axes.begin(), g.axes.end(), [](const WindowAxis& a) {
    return a.before >= a.size || a.position(a.output - 1, 0) >= a.input;
  });
  if (maker && maker->clamp.min >= 0 && !has_empty_window && !is_dilated(g)) return {};
  const double stored = is_float(x.dtype()) ? -HUGE_VAL : static_cast<double>(lowest(x.dtype()));
  return x.graph().add_constant(Tensor::from_reals({x.element(), {}}, {&stored, 1}));
}

// The maximum of one strided slice for each tap.
Value dilated_maximum(Value x, const Geometry& g) {
  Dims before = Dims::filled(x.rank(), 0), after = before;
  for (int i = 0; i < g.rank; ++i) {
    const WindowAxis& a = g.axis(i);
    before[i + 1] = a.before;
    after[i + 1] = a.position(a.output - 1, a.size - 1) + 1 - a.input;
  }
  x = pad(x, before, after, ops::Pad::Mode::kConstant, least(x, g));
  for (int i = 0; i < g.rank; ++i) {
    const WindowAxis& a = g.axis(i);
    const auto tap = [&](int64_t k) { return slice(x, i + 1, k * a.dilation, a.output, a.stride); };
    Value best = tap(0);
    for (int64_t k = 1; k < a.size; ++k) best = maximum(best, tap(k));
    x = best;
  }
  return x;
}

Value max_pool(const ops::MaxPool& op, const Step& in) {
  const Geometry g = op.geometry(in[0].shape());
  if (!in.takes(kFloat | kQuantized)) {
    if (in.takes(kInt32)) return dilated_maximum(in[0], g);
    return in.widened();
  }
  if (is_dilated(g)) return dilated_maximum(in[0], g);
  if (g.rank != 2) return axis_by_axis(op, in[0], g);
  return pool_2d(Code::MAX_POOL_2D, in, g, windowed(in[0], g, least(in[0], g)));
}

// What turns a mean over all of a window's taps into one over those that count, as f32
// [height, width, 1]. Null if they all do.
Value divisor_correction(const ops::AveragePool& op, Value x, const Geometry& g) {
  std::vector<double> factors;
  for (int64_t row = 0; row < g.height().output; ++row) {
    for (int64_t column = 0; column < g.width().output; ++column) {
      const int64_t count = op.counted_taps(g.height(), row) * op.counted_taps(g.width(), column);
      factors.push_back(static_cast<double>(g.taps()) /
                        static_cast<double>(std::max<int64_t>(count, 1)));
    }
  }
  if (std::count(factors.begin(), factors.end(), 1) == std::ssize(factors)) return {};
  return x.graph().add_constant(
      Tensor::from_reals({DType::kF32, {g.height().output, g.width().output, 1}}, factors));
}

Value average_pool(const ops::AveragePool& op, const Step& in) {
  const Geometry g = op.geometry(in[0].shape());
  const bool is_real = in.takes(kFloat);
  if (!in.keeps_among(kFloat | kQuantized) || (g.rank == 3 && !is_real)) return in.widened();
  const bool is_global = std::all_of(g.axes.begin(), g.axes.end(), [](const WindowAxis& a) {
    return a.size == a.input && a.extent() == a.input && a.before == 0 && a.output == 1;
  });
  const bool rescales = in[0].element() != in.output();
  if (is_global && (rescales || g.rank != 2)) {
    return reduce(ops::Reduce::Function::kMean, in[0], Dims::range(1, g.rank + 1), true, op.output);
  }
  if (g.rank != 2) return axis_by_axis(op, in[0], g);

  const bool has_kernel = !rescales && !is_dilated(g);
  const auto padding = named_padding(g);
  if (has_kernel && padding &&
      (padding == schema::Padding::VALID || op.divisor == ops::AveragePool::Divisor::kInside)) {
    return pool_2d(Code::AVERAGE_POOL_2D, in, g, {in[0], *padding});
  }
  const Value correction = divisor_correction(op, in[0], g);
  if (correction && !is_real) return in.widened();
  const Value y = has_kernel && !padding ? pool_2d(Code::AVERAGE_POOL_2D, in, g, windowed(in[0], g))
                                         : mean_of_all_taps(op, in[0], g);
  return correction ? y * correction : y;
}

// Tap k of output i is at [i * taps_per_output + k].
std::vector<Resize::Tap> taps_of(const Resize& op, const Resize::Axis& axis, int64_t input) {
  const auto count = static_cast<size_t>(op.taps_per_output(axis));
  std::vector<Resize::Tap> taps(count * axis.size);
  for (int64_t i = 0; i < axis.size; ++i) op.taps(axis, input, i, {&taps[i * count], count});
  return taps;
}

// Whether the builtin with these options samples an axis where `op` does.
bool samples_alike(const Resize& op, const Resize::Axis& axis, int64_t input, bool align_corners,
                   bool half_pixel) {
  const bool is_nearest = op.mode == Resize::Mode::kNearest;
  const Resize own{
      .mode = is_nearest ? op.mode : Resize::Mode::kLinear,
      .rounding = align_corners ? Resize::Rounding::kHalfUp : Resize::Rounding::kFloor};
  Resize::Axis line = align_corners && axis.size > 1
                          ? Resize::Axis::align_corners(0, input, axis.size)
                          : Resize::Axis::asymmetric(0, input, axis.size);
  if (half_pixel) line.offset = (is_nearest ? line.step : line.step - line.divisor) / 2;
  const std::vector<Resize::Tap> wanted = taps_of(op, axis, input), got = taps_of(own, line, input);
  if (wanted.size() != got.size()) return false;
  const auto count = static_cast<size_t>(own.taps_per_output(line));
  for (size_t first = 0; first < got.size(); first += count) {
    double apart = 0;  // Two neighbouring taps are known by their centre of weight.
    for (size_t k = first; k < first + count; ++k) {
      apart += double{wanted[k].weight} * (wanted[k].index - got[first].index) -
               double{got[k].weight} * (got[k].index - got[first].index);
    }
    if (std::abs(apart) > 1e-6) return false;
  }
  return true;
}

// Null unless a builtin does it: to one axis, or to two neighbours.
Value resize_builtin(const Resize& op, const Step& in) {
  const Shape &from = in[0].shape(), &to = in.type().shape;
  const int first = op.axes.front().axis, last = op.axes.back().axis;
  if (last - first > 1 || !in.takes(kFloat | kQuantized)) return {};
  if (in.is_circle() && op.mode == Resize::Mode::kNearest) return {};  // onert has no kernel.
  const auto as_picture = [&](const Shape& shape) {
    return Shape{shape.slice(0, first).product(), shape[first], last > first ? shape[last] : 1,
                 shape.slice(last + 1).product()};
  };
  for (const auto& [corners, half] : {std::pair{false, false}, {false, true}, {true, false}}) {
    bool alike = true;
    for (const Resize::Axis& axis : op.axes) {
      alike = alike && samples_alike(op, axis, from[axis.axis], corners, half);
    }
    if (!alike) continue;
    const bool is_nearest = op.mode == Resize::Mode::kNearest;
    const Builtin resize{is_nearest ? Code::RESIZE_NEAREST_NEIGHBOR : Code::RESIZE_BILINEAR,
                         {in.type().with_shape(as_picture(to))},
                         is_nearest
                             ? options(schema::CreateResizeNearestNeighborOptions, corners, half)
                             : options(schema::CreateResizeBilinearOptions, corners, half),
                         half || (corners && is_nearest) ? 3 : 1};
    const std::vector operands{reshape(in[0], as_picture(from)),
                               int32s(in[0], as_picture(to).slice(1, 3))};
    return reshape(add_builtin(in.subgraph.graph(), resize, operands)[0], to);
  }
  return {};
}

// Gathers each output's taps, and sums them by their weights.
Value resampled(const Resize& op, const Resize::Axis& axis, Value x) {
  std::vector<int64_t> positions;
  std::vector<double> weights;
  for (const Resize::Tap& tap : taps_of(op, axis, x.dim(axis.axis))) {
    positions.push_back(tap.index);
    weights.push_back(tap.weight);
  }
  if (op.mode == Resize::Mode::kNearest) {
    return emit(ops::Gather{axis.axis}, {x, int32s(x, positions, {axis.size})});
  }
  const Shape table{axis.size, op.taps_per_output(axis)};
  const Value lines = reshape(x, around(x.shape(), axis.axis));
  const Value terms =
      emit(ops::Gather{1}, {lines, int32s(x, positions, table)}) *
      x.graph().add_constant(Tensor::from_reals({x.element(), table.joined({1})}, weights));
  return reshape(reduce(ops::Reduce::Function::kSum, terms, {2}),
                 x.shape().with(axis.axis, axis.size));
}

Value resize(const Resize& given, const Step& in) {
  Resize op = given;
  std::erase_if(op.axes, [&](const Resize::Axis& axis) {
    return axis.size == in[0].dim(axis.axis) && samples_alike(op, axis, axis.size, false, false);
  });
  if (op.axes.empty()) return in[0];
  std::sort(op.axes.begin(), op.axes.end(),
            [](const Resize::Axis& a, const Resize::Axis& b) { return a.axis < b.axis; });
  if (const Value y = resize_builtin(op, in)) return y;
  if (op.mode != Resize::Mode::kNearest && !in.takes(kFloat)) {
    if (is_float(in[0].dtype())) return in.widened();
    const Value y = unary(ops::Unary::Function::kRound, emit(op, {cast(in[0], DType::kF32)}));
    return bitcast(cast(y, in[0].dtype()), in.output());
  }
  Value y = in[0];
  for (auto axis = op.axes.rbegin(); axis != op.axes.rend(); ++axis) y = resampled(op, *axis, y);
  return y;
}

constexpr Form kForms[] = {Form::of<average_pool>(), Form::of<max_pool>(), Form::of<resize>()};

}  // namespace

Family window_family() { return kForms; }

}  // namespace twite::tflite::writer
