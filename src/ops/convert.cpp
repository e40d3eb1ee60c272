#include "twite/ops/convert.h"

#include <algorithm>
#include <cstring>

#include "ops/checks.h"
#include "ops/quantized.h"
#include "ops/rows.h"

namespace twite {
namespace ops {
namespace {

// output = function(stored input, index along the quantized axis of `quantized`)
template <class Function>
void map_channels(const ConstView& input, const View& output, const Element& quantized,
                  const Function& function) {
  Dims channel_strides = Dims::filled(input.type.rank(), 0);
  if (quantized.per_axis()) channel_strides[quantized.quantization()->axis] = 1;
  std::array<double, Rows::kChunk> buffer;
  for (Rows rows(input.shape(), {channel_strides}); rows; ++rows) {
    const std::span values(buffer.data(), rows.length());
    load(input, {rows.position()}, values);
    for (Run channel = rows.run(0); double& value : values) {
      value = function(value, channel.offset);
      channel.offset += channel.step;
    }
    store(values, output, {rows.position()});
  }
}

// Files keep weights as f16, so this has vector code. Returns how many numbers it converted.
int64_t widen_halves(const std::byte* from, std::span<float> to) {
  using Halves [[gnu::vector_size(8)]] = int16_t;
  using Words [[gnu::vector_size(16)]] = int32_t;
  using Floats [[gnu::vector_size(16)]] = float;
  int64_t done = 0;
  for (; done + 4 <= std::ssize(to); done += 4) {
    Halves halves;
    std::memcpy(&halves, from + 2 * done, sizeof halves);
    // Lays the fields over an f32's, then corrects the exponent's bias; subnormals follow.
    const Words bits = __builtin_convertvector(halves, Words), magnitude = bits & 0x7FFF;
    const Words laid = (bits & INT32_MIN) | ((magnitude >= 0x7C00) & 0x7F800000) | magnitude << 13;
    const Floats floats = reinterpret_cast<Floats>(laid) * 0x1p112F;
    std::memcpy(&to[done], &floats, sizeof floats);
  }
  return done;
}

}  // namespace

void Cast::describe(Attributes& attributes) const { attributes("to", dtype); }

Type Cast::infer(Types in) const {
  if (in[0].dtype() == DType::kC64 || dtype == DType::kC64) {
    unsupported("{} cannot be cast to {}", in[0].dtype(), dtype);
  }
  return in[0].with_element(dtype);
}

void Cast::reference(Inputs in, Outputs out) const {
  const auto same = [](auto x) { return x; };
  if (in[0].dtype() == DType::kF16 && dtype == DType::kF32) {
    const std::span<float> floats = out[0].as<float>();
    for (int64_t i = widen_halves(in[0].bytes().data(), floats); i < std::ssize(floats); ++i) {
      store_one(load_one<double>(in[0], i), out[0], i);
    }
  } else if (is_float(in[0].dtype()) || is_float(dtype)) {
    map_elements<double, 1>(in, out[0], same);
  } else {
    map_elements<int64_t, 1>(in, out[0], same);
  }
}

void Quantize::describe(Attributes& attributes) const { attributes("output", output); }

Type Quantize::infer(Types in) const {
  require_number(in[0].element);
  const bool from_float = is_float(in[0].dtype());
  if (!(output.per_axis() ? from_float && size_of(output.dtype()) <= 4
                          : is_quantized_per_tensor(output))) {
    unsupported("{} cannot be quantized as {}", in[0].element, output);
  }
  return in[0].with_element(output);
}

void Quantize::reference(Inputs in, Outputs out) const {
  const Element& from = in[0].type.element;
  const float multiplier = rescale_multiplier(from, output);
  Quantizer quantizer(output);
  map_channels(in[0], out[0], output, [&](double x, int64_t channel) {
    quantizer.zero_point = output.zero_point(channel);
    return quantizer(from.is_quantized() ? static_cast<float>(x - from.zero_point()) * multiplier
                                         : static_cast<float>(x) / output.scale(channel));
  });
}

Type Dequantize::infer(Types in) const {
  require(in[0].element.is_quantized(), "{} is not quantized", in[0].element);
  return in[0].with_element(DType::kF32);
}

void Dequantize::reference(Inputs in, Outputs out) const {
  const Element& from = in[0].type.element;
  map_channels(in[0], out[0], from, [&](double x, int64_t channel) {
    return static_cast<float>(x - from.zero_point(channel)) * from.scale(channel);
  });
}

void Bitcast::describe(Attributes& attributes) const { attributes("output", output); }

Type Bitcast::infer(Types in) const {
  const auto from = static_cast<int64_t>(size_of(in[0].dtype()));
  const auto to = static_cast<int64_t>(size_of(output.dtype()));
  require(to > 0, "the type to read the bytes as is unknown");
  Shape shape = in[0].shape;
  if (to < from) shape.push_back(from / to);
  if (to > from) {
    require(!shape.empty() && shape.back() == to / from, "{} cannot be read as {}", in[0], output);
    shape.erase(shape.size() - 1);
  }
  return {output, shape};
}

void Bitcast::reference(Inputs in, Outputs out) const {
  std::copy_n(in[0].bytes().data(), in[0].type.bytes(), out[0].bytes().data());
}

}  // namespace ops

Value cast(Value x, DType dtype) { return x.element() == dtype ? x : emit(ops::Cast{dtype}, {x}); }

Value quantize(Value x, const Element& output) {
  return x.element() == output ? x : emit(ops::Quantize{output}, {x});
}

Value dequantize(Value x) { return is_float(x.dtype()) ? x : emit(ops::Dequantize{}, {x}); }

Value bitcast(Value x, const Element& output) {
  return x.element() == output ? x : emit(ops::Bitcast{output}, {x});
}

Value convert(Value x, const Element& output) {
  if (x.element() == output) return x;
  if (is_quantized_per_tensor(x.element()) && is_quantized_per_tensor(output)) {
    return quantize(x, output);
  }
  if (x.element().is_quantized()) x = dequantize(x);
  if (!output.is_quantized()) return cast(x, output.dtype());
  return quantize(is_float(x.dtype()) ? x : cast(x, DType::kF32), output);
}

Value through_float(Values operands, const Element& output,
                    const std::function<Value(Values)>& build) {
  require(!operands.empty(), "an operator has no operands");
  Graph& graph = operands[0].graph();
  const bool exact = graph.origin()->exact || !is_float(output.dtype());
  const Graph::Scope scope(graph, std::make_shared<Origin>(Origin{graph.origin()->layers, exact}));
  std::vector<Value> reals;
  for (const Value x : operands)
    reals.push_back(x && x.element().is_quantized() ? dequantize(x) : x);
  return convert(build(reals), output);
}

}  // namespace twite
