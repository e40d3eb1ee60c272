// Convolutions, pools, matrix products, reductions, normalisation and recurrent layers.
#include <algorithm>
#include <cmath>

#include "formats/onnx/write/writer.h"
#include "ops/builders.h"

namespace twite::onnx {
namespace {

using namespace ops;
using enum DType;

// What a unit of each channel's sum of products is worth.
Name units_of_sums(Writer& w, const Node& n) {
  const Element& weights = n.operand(1).element();
  std::vector<double> units(weights.per_axis() ? weights.quantization()->scales.size() : 1);
  for (int64_t i = 0; double& unit : units) {
    unit = double{n.operand(0).element().scale()} * weights.scale(i++);
  }
  return w.constant(
      Tensor::from_reals({kF32, weights.per_axis() ? Shape{std::ssize(units)} : Shape()}, units));
}

// ONNX dequantizes no integers wider than 32 bits, so a bias that needs more is written as floats.
Name real_bias(Writer& w, const Node& n) {
  const Value bias = n.operand(2);
  if (!bias || is_float(bias.dtype())) return w.stored(bias);
  const Value plain = bitcast(bias, bias.dtype());
  const Value narrow = cast(plain, kI32);
  if (bias.dtype() == kI32 ||
      (bias.constant() && known_integers(narrow) == known_integers(plain))) {
    return w.node("DequantizeLinear", {w.stored(narrow), units_of_sums(w, n)}, {{"axis", 0}});
  }
  return w.node("Mul", {w.real(plain), units_of_sums(w, n)});
}

bool gives_sums_of_bytes(const Node& n) {
  return size_of(n.operand(0).dtype()) == 1 && size_of(n.operand(1).dtype()) == 1 &&
         !n.result().element().is_quantized();
}

// ConvInteger and MatMulInteger. `bias_shape` makes the bias broadcast against the sums.
Name integer_sums(Writer& w, const Node& n, std::string_view type, Value weights,
                  std::vector<Setting> settings, const Shape& bias_shape) {
  const Value x = n.operand(0);
  const Name sums = w.node(type,
                           {w.stored(x), w.stored(weights), w.zero_points(x.element()),
                            w.zero_points(weights.element())},
                           std::move(settings));
  if (!n.operand(2)) return sums;
  return w.node("Add", {sums, w.stored(reshape(cast(n.operand(2), kI32), bias_shape))});
}

void require_real_result(const Node& n) {
  if (arithmetic_type(n.result()) != kF32 && !is_float(n.result().dtype())) {
    unsupported("ONNX has no form of it from {} to {}", n.operand(0).dtype(), n.result().dtype());
  }
}

template <class Field>
Dims each_axis(const Geometry& geometry, const Field& field) {
  Dims values;
  for (int i = 0; i < geometry.rank; ++i) values.push_back(std::invoke(field, geometry.axis(i)));
  return values;
}

// The trailing padding that gives the axis its output without ceil mode.
int64_t trailing(const WindowAxis& a) {
  return std::max(a.after, a.position(a.output - 1, a.size - 1) + 1 - a.input);
}

std::vector<Setting> window_settings(const Geometry& g, const Dims& after) {
  const Dims pads = each_axis(g, &WindowAxis::before).joined(after);
  if (*std::min_element(pads.begin(), pads.end()) < 0) unsupported("its padding is negative");
  std::vector<Setting> settings = {{"kernel_shape", each_axis(g, &WindowAxis::size)},
                                   {"strides", each_axis(g, &WindowAxis::stride)},
                                   {"pads", pads}};
  const Dims dilations = each_axis(g, &WindowAxis::dilation);
  if (dilations.product() != 1) settings.push_back({"dilations", dilations});
  return settings;
}

Shape image_of(const Node& n) { return ChannelsFirst::channels_last(n.operand(0).shape()); }

void write(Writer& w, const Node& n, const Conv& op) {
  const Geometry geometry = op.geometry(image_of(n), n.operand(1).shape());
  std::vector<Setting> settings = window_settings(geometry, each_axis(geometry, trailing));
  settings.push_back({"group", op.groups});
  const Value weights = to_channels_first(n.operand(1));
  if (gives_sums_of_bytes(n) && n.result().dtype() == kI32) {
    const Shape per_channel = Shape::filled(geometry.rank + 1, 1).with(0, -1);
    return w.set_stored(n.result(),
                        integer_sums(w, n, "ConvInteger", weights, settings, per_channel));
  }
  require_real_result(n);
  const Name y =
      w.node("Conv", {w.real(n.operand(0)), w.weights(weights), real_bias(w, n)}, settings);
  w.set_number(n.result(), y, op.clamp);
}

// [O, size..., C / groups] as [C, O / groups, size...].
Value scattering_weights(Value weights, int64_t groups) {
  const Shape split = Shape{groups, weights.dim(0) / groups}.joined(weights.shape().slice(1));
  const Value moved = move_axis(reshape(weights, split), -1, 1);
  return reshape(moved, moved.shape().slice(1).with(0, -1));
}

void write(Writer& w, const Node& n, const TransposedConv& op) {
  require_real_result(n);
  const Geometry g = op.geometry(image_of(n), n.operand(1).shape());
  const auto excess = [](const WindowAxis& a) {
    return a.position(a.input - 1, a.size - 1) + 1 - a.output;
  };
  const auto cropped = [&](const WindowAxis& a) { return std::max<int64_t>(excess(a), 0); };
  const auto added = [&](const WindowAxis& a) { return cropped(a) - excess(a); };
  std::vector<Setting> settings = window_settings(g, each_axis(g, cropped));
  settings.push_back({"output_padding", each_axis(g, added)});
  settings.push_back({"group", op.groups});
  const Name x = w.real(n.operand(0));
  const Name weights = w.weights(scattering_weights(n.operand(1), op.groups));
  w.set_number(n.result(), w.node("ConvTranspose", {x, weights, real_bias(w, n)}, settings),
               op.clamp);
}

void write(Writer& w, const Node& n, const MaxPool& op) {
  const Geometry g = op.geometry(image_of(n));
  w.set_moved(n.result(), w.node("MaxPool", {w.moved(n.operand(0))},
                                 window_settings(g, each_axis(g, trailing))));
}

void write(Writer& w, const Node& n, const AveragePool& op) {
  require_real_result(n);
  const Geometry g = op.geometry(image_of(n));
  const Padding padding = g.padding();
  const Dims after = each_axis(g, trailing);
  const bool counts_padding = op.divisor == AveragePool::Divisor::kWithPadding;
  if (counts_padding && after != padding.after) {  // The padding counts, but not the overhang.
    const Dims none = {0, 0};
    const Value padded = pad(n.operand(0), none.joined(padding.before), none.joined(padding.after));
    Padding overhang = Padding::of(Dims::filled(g.rank, 0), after);
    for (int i = 0; i < g.rank; ++i) overhang.after[i] -= padding.after[i];
    const AveragePool inside{.window = op.window, .padding = overhang, .output = op.output};
    return w.set_same(n.result(), emit(ChannelsFirst{inside}, {padded}));
  }
  if (each_axis(g, &WindowAxis::dilation).product() != 1) w.need_opset(19);
  std::vector<Setting> settings = window_settings(g, after);
  settings.push_back({"count_include_pad", counts_padding});
  w.set_number(n.result(), w.node("AveragePool", {w.real(n.operand(0))}, settings));
}

void write(Writer& w, const Node& n, const ChannelsFirst& wrapped) {
  visit<Conv, TransposedConv, MaxPool, AveragePool>(wrapped.op,
                                                    [&](const auto& op) { write(w, n, op); });
}

void write(Writer& w, const Node& n, const MatMul& op) {
  const Value a = n.operand(0);
  const Value b = n.operand(1);
  const Value bias = n.operand(2);
  const Value y = n.result();
  const auto columns = [&] { return op.transpose_b ? move_axis(b, -1, -2) : b; };
  if (gives_sums_of_bytes(n)) {
    const Name sums = integer_sums(w, n, "MatMulInteger", columns(), {}, {-1});
    if (y.dtype() != kF32)
      return w.set_stored(y, y.dtype() == kI32 ? sums : w.cast(sums, y.dtype()));
    return w.set_number(y, w.node("Mul", {w.cast(sums, kF32), units_of_sums(w, n)}), op.clamp);
  }
  if (!is_float(arithmetic_type(y))) {
    if (a.element().is_quantized() || b.element().is_quantized()) require_real_result(n);
    const auto term = [&](Value x) { return w.stored(cast(x, arithmetic_type(y))); };
    const Name product = w.node("MatMul", {term(a), term(columns())});
    return w.set_number(y, bias ? w.node("Add", {product, term(bias)}) : product);
  }
  if (bias && b.rank() == 2 && a.rank() == 2) {
    const Name product =
        w.node("Gemm", {w.real(a), w.weights(b), real_bias(w, n)}, {{"transB", op.transpose_b}});
    return w.set_number(y, product, op.clamp);
  }
  if (bias && b.rank() == 2 && y.element().is_quantized()) {  // Only Gemm fuses an integer bias.
    return w.set_same(y, reshape(emit(op, {reshape(a, {-1, a.dim(-1)}), b, bias}), y.shape()));
  }
  const Name product = w.node("MatMul", {w.real(a), w.weights(columns())});
  w.set_number(y, bias ? w.node("Add", {product, real_bias(w, n)}) : product, op.clamp);
}

void write(Writer& w, const Node& n, const Softmax& op) {
  Name x = w.real(n.operand(0));
  if (op.beta != 1) x = w.node("Mul", {x, w.scalar(arithmetic_type(n.result()), op.beta)});
  w.set_number(n.result(), w.node(op.log ? "LogSoftmax" : "Softmax", {x}, {{"axis", op.axis}}));
}

void write(Writer& w, const Node& n, const Reduce& op) {
  constexpr std::string_view kTypes[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin",
                                         "ReduceMax"};
  const Value x = n.operand(0);
  Name y = w.number(x);
  if (op.function == Reduce::Function::kMean && arithmetic_type(x) == kF32 && x.rank() == 4 &&
      op.axes == Dims{2, 3}) {
    y = w.node("GlobalAveragePool", {y});  // Runtimes have an integer kernel for this one.
  } else if (!op.axes.empty()) {
    y = w.node(kTypes[static_cast<size_t>(op.function)], {y}, {{"axes", op.axes}});
  }
  w.set_number(n.result(), y);
}

void write(Writer& w, const Node& n, const ArgReduce& op) {
  const Name y = w.node(op.largest ? "ArgMax" : "ArgMin", {w.number(n.operand(0))},
                        {{"axis", op.axis}, {"select_last_index", op.last_of_ties}});
  w.set_stored(n.result(), op.dtype == kI64 ? y : w.cast(y, op.dtype));
}

// Only a layer norm comes this far.
void write(Writer& w, const Node& n, const Normalize& op) {
  const Value x = n.operand(0);
  const Shape channels = x.shape().slice(op.first);
  const auto parameter = [&](Value given) {
    return given ? w.stored(reshape(broadcast(given, {channels.product()}), channels)) : Name();
  };
  const Name scale = parameter(n.operand(1) ? n.operand(1) : scalar_like(x, 1));
  w.set_stored(n.result(),
               w.node("LayerNormalization", {w.stored(x), scale, parameter(n.operand(2))},
                      {{"axis", op.first}, {"epsilon", op.epsilon}}));
}

// The default axis changed in opset 20, but with three axes it is the same one.
void write(Writer& w, const Node& n, const Fourier& op) {
  const Value x = n.operand(0);
  const Name y =
      w.node("DFT", {w.stored(reshape(x, {-1, x.dim(-2), 2}))}, {{"inverse", op.inverse}});
  w.set_stored(n.result(), w.node("Reshape", {y, w.integers(x.shape())}));
}

// ONNX's recurrent layers project their input themselves: this is the product that did so, or else
// one that changes nothing.
struct Projection {
  explicit Projection(Value projected) : x(projected) {
    const Node* node = projected.producer();
    if (node && node->as<Reshape>()) node = node->operand(0).producer();
    const MatMul* op = node ? node->as<MatMul>() : nullptr;
    const int64_t width = projected.dim(2);
    if (op && op->clamp == Clamp() && is_float(node->operand(0).dtype()) &&
        node->operand(1).rank() == 2 && node->result().dim(-1) == width) {
      x = reshape(node->operand(0), projected.shape().with(2, node->operand(0).dim(-1)));
      weights = op->transpose_b ? node->operand(1) : transpose(node->operand(1), {1, 0});
      bias = node->operand(2);
    } else {
      Graph& graph = x.graph();
      weights = cast(
          compare(Compare::Relation::kEqual, iota(graph, width, 0, 2), iota(graph, width, 1, 2)),
          x.dtype());
    }
    if (!bias) bias = broadcast(scalar_like(x, 0), {width});
  }

  Value x;
  Value weights;
  Value bias;
};

// Defines the hidden states, and gives the node's first output. `gates` is ONNX's order of them.
Name recurrent(Writer& w, const Node& n, std::string_view type, const Dims& gates, Value bias,
               Value cell, std::vector<Setting> settings) {
  const Projection input(n.operand(0));
  const int64_t size = n.operand(1).dim(1);
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < gates.size() * size; ++i)
    rows.push_back(gates[i / size] * size + i % size);
  // The file reorders the rows, so that compact weights stay so.
  const auto arranged = [&](Value x) {
    const Name given = w.stored(unsqueeze(x, {0}));
    if (std::is_sorted(gates.begin(), gates.end())) return given;
    return w.node("Gather", {given, w.integers(rows)}, {{"axis", 1}});
  };
  const auto state = [&](Value x) { return x ? w.stored(unsqueeze(x, {0})) : Name(); };
  const Name biases = w.node("Concat", {arranged(input.bias), arranged(bias)}, {{"axis", 1}});
  settings.push_back({"hidden_size", size});
  const Name y = w.node(type,
                        {w.stored(input.x), arranged(input.weights), arranged(n.operand(1)), biases,
                         Name(), state(n.operand(2)), state(cell)},
                        std::move(settings), cell ? 3 : 1);
  w.set_stored(n.result(), w.node("Reshape", {y, w.integers(n.result().shape())}));
  return y;
}

Setting direction(bool reverse) { return {"direction", reverse ? "reverse" : "forward"}; }

void write(Writer& w, const Node& n, const Lstm& op) {
  const Value no_bias = broadcast(scalar_like(n.operand(0), 0), {n.operand(0).dim(2)});
  const Name y =
      recurrent(w, n, "LSTM", {0, 3, 1, 2}, no_bias, n.operand(3), {direction(op.reverse)});
  w.set_stored(n.result(1), w.node("Reshape", {y.next(2), w.integers(n.result(1).shape())}));
}

void write(Writer& w, const Node& n, const Gru& op) {
  recurrent(w, n, "GRU", {0, 1, 2}, n.operand(3), {},
            {direction(op.reverse), {"linear_before_reset", 1}});
}

}  // namespace

bool write_layer(Writer& w, const Node& node) {
  return visit<ChannelsFirst, MatMul, Softmax, Reduce, ArgReduce, Normalize, Fourier, Lstm, Gru>(
      node.op(), [&](const auto& op) { write(w, node, op); });
}

}  // namespace twite::onnx
