// Operators that draw random numbers. The specification leaves the generator open.
#include <bit>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

using ops::RandomNumbers;

std::optional<uint64_t> read_seed(Call& call) {
  if (!call.has("seed")) return {};
  return std::bit_cast<uint32_t>(call.real("seed"));
}

// One stream for a node, which goes on from run to run whatever the shapes.
class Generator {
 public:
  explicit Generator(std::optional<uint64_t> seed, bool normal = false)
      : normal_(normal),
        stream_(seed ? RandomNumbers::seeded(*seed) : RandomNumbers::unpredictable()) {}

  // Numbers at least as precise as `dtype`.
  Value draw(Graph& graph, const Shape& shape, DType dtype) const {
    require(is_float(dtype), "cannot draw numbers of {}", dtype);
    const Type type{dtype == DType::kF64 ? dtype : DType::kF32, shape};
    return graph.add(RandomNumbers{type, normal_, stream_}, {})[0];
  }

 private:
  bool normal_;
  RandomNumbers::Stream stream_;
};

Lowering distribution(Call& call, bool normal, bool like_input) {
  const double offset = call.real(normal ? "mean" : "low", 0);
  const double scale = normal ? call.real("scale", 1) : call.real("high", 1) - offset;
  const Shape shape = like_input ? Shape() : call.dims("shape");
  return [=, generator = Generator(read_seed(call), normal), named = call.dtype("dtype")](In in) {
    const DType dtype = first_known(named, like_input ? in[0].dtype() : DType::kF32);
    const Value x = generator.draw(in.graph, like_input ? in[0].shape() : shape, dtype);
    return cast(x * scale + offset, dtype);
  };
}

Lowering bernoulli(Call& call) {
  return [generator = Generator(read_seed(call)), named = call.dtype("dtype")](In in) {
    const Value chance = widen(in[0]);
    const Value x = generator.draw(in.graph, chance.shape(), chance.dtype());
    return cast(compare(Relation::kLess, x, chance), first_known(named, in[0].dtype()));
  };
}

// The largest logit, once each has Gumbel noise added, is a sample of their softmax.
Lowering multinomial(Call& call) {
  return [generator = Generator(read_seed(call)), samples = call.integer("sample_size", 1),
          dtype = first_known(call.dtype("dtype"), DType::kI32)](In in) {
    require(in[0].rank() == 2 && samples >= 0, "cannot draw {} samples from {}", samples,
            in[0].shape());
    const Value logits = unsqueeze(widen(in[0]), {1});
    const Value x = generator.draw(in.graph, logits.shape().with(1, samples), logits.dtype());
    const Value noisy = logits - unary(Fn::kLog, -unary(Fn::kLog, x));
    return squeeze(emit(ops::ArgReduce{.axis = 2, .dtype = dtype}, {noisy}), {2});
  };
}

// The identity, unless the model asks for training mode.
Lowering dropout(Call& call) {
  call.ignore({"ratio"});  // An attribute only in opsets that have no training mode.
  std::optional<uint64_t> seed;
  if (call.has("seed")) seed = static_cast<uint64_t>(call.integer("seed"));
  return [generator = Generator(seed), has_bool_mask = call.opset() >= 10](In in) -> Out {
    const DType dtype = in[0].dtype();
    const bool is_training = in[2] && known_integer(in[2]) != 0;
    const double ratio = !is_training ? 0 : in[1] ? known_real(in[1]) : 0.5;
    require(ratio >= 0 && ratio < 1, "the ratio is {}", ratio);
    if (ratio == 0) {
      const Value one = cast(scalar_like(in[0], 1), has_bool_mask ? DType::kBool : dtype);
      return {in[0], broadcast(one, in[0].shape())};
    }
    const Value x = widen(in[0]);
    const Value kept =
        compare(Relation::kGreaterEqual, generator.draw(in.graph, x.shape(), dtype), ratio);
    return {cast(x * cast(kept, x.dtype()) / (1 - ratio), dtype), kept};
  };
}

}  // namespace

void add_random(Operators& table) {
  table.add("Bernoulli", 1, bernoulli);
  table.add("Dropout", {3, 2}, dropout);
  table.add("Multinomial", 1, multinomial);
  table.add("RandomNormal", 0, [](Call& call) { return distribution(call, true, false); });
  table.add("RandomNormalLike", 1, [](Call& call) { return distribution(call, true, true); });
  table.add("RandomUniform", 0, [](Call& call) { return distribution(call, false, false); });
  table.add("RandomUniformLike", 1, [](Call& call) { return distribution(call, false, true); });
}

}  // namespace twite::onnx
