// Recurrent layers on sequences x [T, B, inputs]. They give every hidden state, then the last
// state.
//
// Quantized layers compute in floats, and round what is stored as integers, the state, at each
// step.
#include <utility>

#include "library/catalogue/layers.h"
#include "ops/layers/products.h"

namespace twite::catalogue {
namespace {

// Where the operands are that all the layers have.
enum Position : uint8_t { kX, kWeights, kRecurrentWeights, kBias, kHidden, kOthers };

Activation activation_of(Call call) {
  const std::array<Activation, 5> functions = {Activation(), relu,
                                               [](Value x) { return clamp(x, Clamp::relu6()); },
                                               sigmoid, [](Value x) { return x; }};
  return functions.at(call.choice<size_t>("activation"));
}

Value rounded(Value x, const Element& element) {
  return element.is_quantized() ? dequantize(quantize(x, element)) : x;
}

// The operands of one layer, checked and as reals.
class Layer {
 public:
  Layer(Call call, Value x, int64_t gates)
      : call_(call), x_(x), rows_(call[kWeights].dim(0)), units_(rows_ / gates) {
    require(x.rank() == 3, "x is {}, not [steps, batch, inputs]", x.shape());
    require(units_ > 0 && rows_ % gates == 0, "{} rows of weights are not {} gates", rows_, gates);
  }

  int64_t units() const { return units_; }

  Value operand(size_t index, std::string_view name, const Shape& shape) const {
    require_shape(call_[index], name, shape);
    return reals_of(call_[index], x_);
  }
  Value bias() const { return operand(kBias, "bias", {rows_}); }

  // Absent state is zeros, and is stored as x is.
  Value state(size_t index, std::string_view name, int64_t width) const {
    const Shape shape = {x_.dim(1), width};
    return call_[index] ? operand(index, name, shape) : broadcast(scalar_like(x_, 0), shape);
  }
  const Element& stored(size_t state) const {
    return (call_[state] ? call_[state] : call_[kX]).element();
  }

  // Multiplies reals that are stored as `input` by an operand, and adds any offset.
  Activation product(const Element& input, size_t index, std::string_view name, const Shape& shape,
                     Value offset) const {
    const Value weights = operand(index, name, shape);
    const Activation exact = integer_dense(input, {call_[index]});
    if (!exact) return [=](Value x) { return dense(x, weights, offset); };
    return [=](Value x) { return offset ? exact(x) + offset : exact(x); };
  }

  Sequence sequence(Value offset, int64_t width, size_t lengths) const {
    require_shape(call_[lengths], "lengths", {x_.dim(1)});
    require(!call_[lengths] || is_integer(call_[lengths].dtype()), "lengths must be integers");
    return {product(stored(kX), kWeights, "weights", {rows_, x_.dim(2)}, offset)(x_),
            operand(kRecurrentWeights, "recurrent_weights", {rows_, width}),
            state(kHidden, "hidden", width), call_.flag("reverse"), call_[lengths]};
  }

 private:
  Call call_;
  Value x_;
  int64_t rows_;
  int64_t units_;
};

// Calls build(layer), and stores the results as the state is.
std::vector<Value> run(Call call, int64_t gates,
                       const std::function<RecurrentResult(const Layer&)>& build) {
  std::vector<Value> results;
  through_float(call.operands().first(1), call[kX].element(), [&](Values x) {
    const Layer layer(call, reals_of(x[0]), gates);
    const RecurrentResult result = build(layer);
    results = {convert(result.hiddens, layer.stored(kHidden))};
    for (size_t i = 0; i < result.last.size(); ++i) {
      results.push_back(convert(result.last[i], layer.stored(kHidden + i)));
    }
    return call[kX];
  });
  return results;
}

void require_floats(Call call) {
  for (const Value x : {call[kX], call[kHidden]}) {
    if (x) require(is_float(x.dtype()), "it takes floats, not {}", x.element());
  }
}

std::vector<Value> rnn_layer(Call call) {
  require_floats(call);
  return run(call, 1, [&](const Layer& layer) {
    return simple_rnn(layer.sequence(layer.bias(), layer.units(), kOthers), activation_of(call));
  });
}

std::vector<Value> gru_layer(Call call) {
  require_floats(call);
  return run(call, 3, [&](const Layer& layer) {
    return gru(layer.sequence(layer.bias(), layer.units(), kOthers + 1),
               layer.operand(kOthers, "recurrent_bias", {3 * layer.units()}),
               {.reset_first = call.flag("reset_first")});
  });
}

std::vector<Value> lstm_layer(Call call) {
  enum : uint8_t {
    kCell = kOthers,
    kPeepholes,
    kNormScales,
    kProjection,
    kProjectionBias,
    kLengths
  };
  const bool is_quantized = call[kX].element().is_quantized();
  for (const Value state : {call[kHidden], call[kCell]}) {
    require((state && state.element().is_quantized()) == is_quantized,
            "x, hidden and cell must all be quantized, or none");
  }
  require(call[kProjection] || !(call[kProjectionBias] || call.has("projection_clamp") ||
                                 call.has("unprojected_dtype")),
          "the projection is missing");
  return run(call, 4, [&](const Layer& layer) {
    const int64_t units = layer.units();
    const int64_t width = call[kProjection] ? call[kProjection].dim(0) : units;
    const Element& hidden = layer.stored(kHidden);
    LstmVariant variant{.candidate = activation_of(call),
                        .output = activation_of(call),
                        .cell_clamp = clamp_of(call, "cell_clamp"),
                        .coupled = call.flag("coupled"),
                        .peepholes = layer.operand(kPeepholes, "peepholes", {3, units}),
                        .norm_scales = layer.operand(kNormScales, "norm_scales", {4, units})};
    Value bias = layer.bias();
    if (variant.norm_scales && bias)
      variant.norm_biases = reshape(std::exchange(bias, {}), {4, units});
    if (is_quantized) {
      variant.project = [&](Value h) { return rounded(h, hidden); };
      variant.round_cell = [&](Value c) { return rounded(c, layer.stored(kCell)); };
      variant.recur = integer_dense(hidden, {call[kRecurrentWeights]});
    }
    if (call[kProjection]) {
      const Element input = call.element("unprojected_dtype").value_or(DType::kF32);
      require(input == DType::kF32 || input.is_quantized(), "unprojected_dtype must be quantized");
      variant.project = [&, input,
                         project = layer.product(
                             input, kProjection, "projection", {width, units},
                             layer.operand(kProjectionBias, "projection_bias", {width}))](Value h) {
        return rounded(clamp(project(rounded(h, input)), clamp_of(call, "projection_clamp")),
                       hidden);
      };
    }
    return lstm(layer.sequence(bias, width, kLengths), layer.state(kCell, "cell", units), variant);
  });
}

}  // namespace

void add_recurrent(Catalogue& catalogue) {
  const Parameter activation =
      choice("activation", {"tanh", "relu", "relu6", "logistic", "identity"});
  catalogue.add(
      "rnn", "A plain recurrent layer on x [T, B, inputs]. Gives all hidden states, and the last.",
      "x #weights #recurrent_weights #bias? hidden? lengths?", {activation, flag("reverse")},
      rnn_layer);
  catalogue.add("gru", "As rnn, with gates in the order update, reset, new.",
                "x #weights #recurrent_weights #bias? hidden? #recurrent_bias? lengths?",
                {flag("reset_first"), flag("reverse")}, gru_layer);
  catalogue.add(
      "lstm",
      "As rnn, with gates in the order input, forget, candidate, output. Also gives the last cell.",
      "x #weights #recurrent_weights #bias? hidden? cell? #peepholes? #norm_scales? #projection? "
      "#projection_bias? lengths?",
      {activation, flag("coupled"), reals("cell_clamp", kOpen), reals("projection_clamp", kOpen),
       element("unprojected_dtype", kOpen), flag("reverse")},
      lstm_layer);
}

}  // namespace twite::catalogue
