// RNN, GRU and LSTM.
#include "twite/ops/recurrent.h"

#include <algorithm>
#include <cctype>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

// The operands that all the layers share, then the LSTM's own.
enum Operand : uint8_t { kX, kW, kR, kBias, kLengths, kHidden, kCell, kPeepholes };

// ONNX Runtime ignores the case of a function's name, so exporters differ in it.
bool is_named(std::string_view given, std::string_view name) {
  return std::equal(
      given.begin(), given.end(), name.begin(), name.end(),
      [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

// Each function takes as many parameters as it has, from the front of their lists.
class ActivationReader {
 public:
  explicit ActivationReader(Call& call)
      : alphas_{call.reals("activation_alpha")}, betas_{call.reals("activation_beta")} {}

  Activation read(std::string_view name) {
    if (is_named(name, "Relu")) return apply(Fn::kClamp, 0, Clamp::kInfinity);
    if (is_named(name, "Tanh")) return apply(Fn::kTanh);
    if (is_named(name, "Sigmoid")) return apply(Fn::kSigmoid);
    if (is_named(name, "Softplus")) return apply(Fn::kSoftplus);
    if (is_named(name, "Softsign")) return softsign;
    if (is_named(name, "LeakyRelu")) return apply(Fn::kLeakyRelu, alphas_.take(0.01F));
    if (is_named(name, "Elu")) return apply(Fn::kElu, alphas_.take(1));
    if (is_named(name, "HardSigmoid"))
      return apply(Fn::kHardSigmoid, alphas_.take(0.2F), betas_.take(0.5F));
    if (is_named(name, "Affine")) {
      return [a = alphas_.take(1), b = betas_.take(0)](Value x) { return x * a + b; };
    }
    if (is_named(name, "ScaledTanh")) {
      return [a = alphas_.take(1), b = betas_.take(1)](Value x) { return tanh(x * b) * a; };
    }
    if (is_named(name, "ThresholdedRelu")) {
      return [a = alphas_.take(1)](Value x) {
        return select(compare(Relation::kGreater, x, a), x, scalar_like(x, 0));
      };
    }
    unsupported("activation {} is unknown", in_quotes(name));
  }

 private:
  struct Parameters {
    float take(float fallback) { return next < values.size() ? values[next++] : fallback; }

    std::vector<float> values;
    size_t next = 0;
  };

  static Activation apply(Fn function, float alpha = 0, float beta = 0) {
    return [=](Value x) { return unary(function, x, alpha, beta); };
  }

  Parameters alphas_;
  Parameters betas_;
};

// The blocks of `size` rows that `order` names.
Value pick_blocks(Value x, int64_t size, const Dims& order) {
  const Shape rest = x.shape().slice(1);
  const Value blocks = reshape(x, Shape{x.dim(0) / size, size}.joined(rest));
  const Value picked = gather(blocks, integers(x.graph(), {order.size()}, order));
  return reshape(picked, Shape{order.size() * size}.joined(rest));
}

// One direction of a layer, with time as the first axis.
struct Direction {
  // This direction's part of an operand whose shape is [directions, shape...]. Zeros if absent.
  Value part(Value operand, const Shape& shape) const {
    if (!operand) return broadcast(scalar_like(x, 0), shape);
    require(operand.shape() == Shape{count}.joined(shape), "an input is {}, but should be {}",
            operand.type(), Shape{count}.joined(shape));
    return widen(squeeze(slice(operand, 0, index, 1), {0}));
  }
  Value state(Operand operand) const {
    const Value given = in[operand];
    return part(given && batch_first ? transpose(given, {1, 0, 2}) : given, {x.dim(1), size});
  }
  // The input's bias, then the hidden state's.
  std::vector<Value> biases() const {
    return split(part(in[kBias], {2 * gates * size}), 0, Dims{gates * size, gates * size});
  }

  // `arrange` puts the rows of weights and biases in the order that the cell wants.
  Sequence sequence(Value bias, const Activation& arrange = std::identity()) const {
    const Value weights = arrange(part(in[kW], {gates * size, x.dim(2)}));
    return {emit(ops::MatMul{.transpose_b = true}, {x, weights, arrange(bias)}),
            arrange(part(in[kR], {gates * size, size})), state(kHidden), reverse, in[kLengths]};
  }

  In in;
  Value x;
  int64_t gates;
  int64_t size;
  int64_t index;
  int64_t count;
  bool reverse;
  bool batch_first;
  Clamp clip;
  std::span<const Activation> functions;
};

using Cell = std::function<RecurrentResult(const Direction&)>;

// `usual` names the functions of one direction.
Lowering layer(Call& call, int64_t gates, const proto::Names& usual, const Cell& cell) {
  const int direction = call.choice<int>("direction", {"forward", "reverse", "bidirectional"});
  const int64_t count = direction == 2 ? 2 : 1;
  const float clip = call.real("clip", Clamp::kInfinity);
  require(clip > 0, "the clip threshold is {}", clip);

  const proto::Names names = call.texts("activations");
  std::vector<Activation> functions(count * usual.size());
  require(names.empty() || names.size() >= functions.size(), "{} activations are needed, not {}",
          functions.size(), names.size());
  ActivationReader reader(call);
  for (size_t i = 0; i < functions.size() && !names.empty(); ++i) {
    if (!is_named(names[i], usual[i % usual.size()])) functions[i] = reader.read(names[i]);
  }

  return [=, batch_first = call.flag("layout"), declared = call.integer("hidden_size", 0),
          each = usual.size()](In in) {
    require(in[kX].rank() == 3 && in[kW].rank() == 3, "the input and weights must have 3 axes");
    const Value x = widen(batch_first ? transpose(in[kX], {1, 0, 2}) : in[kX]);
    const int64_t size = declared != 0 ? declared : in[kR].dim(2);
    require(size > 0 && size == in[kR].dim(2), "the hidden size is {}, with weights of {}", size,
            in[kR].type());
    require(!in[kLengths] || in[kLengths].shape() == Shape{x.dim(1)},
            "there must be one length for each of the {} sequences", x.dim(1));

    std::vector<std::vector<Value>> parts;
    for (int64_t i = 0; i < count; ++i) {
      const RecurrentResult result = cell({in,
                                           x,
                                           gates,
                                           size,
                                           i,
                                           count,
                                           direction == 1 || i == 1,
                                           batch_first,
                                           {-clip, clip},
                                           std::span(functions).subspan(i * each, each)});
      parts.resize(1 + result.last.size());
      parts[0].push_back(unsqueeze(result.hiddens, {1}));
      for (size_t j = 1; j < parts.size(); ++j)
        parts[j].push_back(unsqueeze(result.last[j - 1], {0}));
    }
    std::vector<Value> results;
    for (const std::vector<Value>& directions : parts) {
      const Value all = concat(directions, -3);
      results.push_back(cast(batch_first ? move_axis(all, -2, 0) : all, in[kX].dtype()));
    }
    return results;
  };
}

Lowering read_rnn(Call& call) {
  return layer(call, 1, {"Tanh"}, [](const Direction& d) {
    const std::vector<Value> biases = d.biases();
    return simple_rnn(d.sequence(biases[0] + biases[1]), [&](Value x) {
      return d.functions[0] ? d.functions[0](clamp(x, d.clip)) : tanh(clamp(x, d.clip));
    });
  });
}

Lowering read_gru(Call& call) {
  const bool reset_first = !call.flag("linear_before_reset");
  return layer(call, 3, {"Sigmoid", "Tanh"}, [=](const Direction& d) {
    const std::vector<Value> biases = d.biases();
    return gru(d.sequence(biases[0]), biases[1],
               {d.functions[0], d.functions[1], d.clip, reset_first});
  });
}

// ONNX orders the gates input, output, forget, candidate.
Lowering read_lstm(Call& call) {
  const bool coupled = call.flag("input_forget");
  return layer(call, 4, {"Sigmoid", "Tanh", "Tanh"}, [=](const Direction& d) {
    LstmVariant variant{d.functions[0], d.functions[1], d.functions[2], d.clip};
    variant.coupled_to_input = coupled;
    if (const Value peepholes = d.in[kPeepholes]) {
      variant.peepholes =
          reshape(pick_blocks(d.part(peepholes, {3 * d.size}), d.size, {0, 2, 1}), {3, d.size});
    }
    const std::vector<Value> biases = d.biases();
    const auto arrange = [&](Value rows) { return pick_blocks(rows, d.size, {0, 2, 3, 1}); };
    return lstm(d.sequence(biases[0] + biases[1], arrange), d.state(kCell), variant);
  });
}

// The weights are transposed 8-bit integers, whose scales and zero points follow the LSTM's
// operands. The input and the hidden state are not rounded to 8 bits.
Lowering read_quantized_lstm(Call& call) {
  return [lower = read_lstm(call)](In in) {
    const auto real = [](Value weights, Value scale, Value zero) {
      const auto by_row = [](Value p) { return reshape(cast(p, DType::kF32), {p.dim(0), -1, 1}); };
      return (cast(transpose(weights, {0, 2, 1}), DType::kF32) - by_row(zero)) * by_row(scale);
    };
    const Value operands[] = {in[kX],
                              real(in[kW], in[8], in[9]),
                              real(in[kR], in[10], in[11]),
                              in[kBias],
                              in[kLengths],
                              in[kHidden],
                              in[kCell],
                              in[kPeepholes]};
    return lower({in.graph, operands});
  };
}

}  // namespace

void add_recurrent(Operators& table) {
  table.add("GRU", {6, 2}, read_gru);
  table.add("LSTM", {8, 3}, read_lstm);
  table.add("RNN", {6, 2}, read_rnn);
  table.add("com.microsoft.DynamicQuantizeLSTM", {12, 3}, read_quantized_lstm);
}

}  // namespace twite::onnx
