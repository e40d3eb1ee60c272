// The operators that only circle has.
#include <algorithm>

#include "formats/call.h"
#include "formats/tflite/circle.h"
#include "formats/tflite/custom_layer.h"
#include "formats/tflite/subgraph.h"
#include "ops/layers/attend.h"
#include "twite/ops.h"

namespace twite::tflite {
namespace circle {
namespace {

Value mean(Value x, const Dims& axes) { return reduce(ops::Reduce::Function::kMean, x, axes); }

template <class Options>
Clamp activation(const Options& options) {
  return Operation::clamp_of(
      static_cast<schema::ActivationFunctionType>(options.fused_activation_function()));
}

// A parameter with one number, or one for each index along `axis` of x, ready to broadcast.
Value along(Value x, int axis, Value stored) {
  const int64_t count = stored.type().elements();
  require(count == 1 || count == x.dim(axis), "a parameter of {} does not suit axis {} of {}",
          stored.shape(), axis, x.shape());
  return reshape(convert(stored, x.element()), Shape::filled(x.rank(), 1).with(axis, count));
}

void require_operands(const Operation& op, size_t least, size_t most) {
  require(op.operands.size() >= least && op.operands.size() <= most,
          "the operator cannot take {} inputs", op.operands.size());
}

// (x, gamma, beta), where x is [N, H, W, C] or [N, C, L]. As in onert, an epsilon of 0 is unset.
Value instance_norm(const Operation& op) {
  const auto& options = options_of<InstanceNormOptions>(op.stored);
  require_operands(op, 3, 3);
  const int rank = op[0].rank();
  require(rank == 3 || rank == 4, "the input {} does not have 3 or 4 axes", op[0].shape());
  const Dims axes = rank == 4 ? Dims{1, 2} : Dims{2};
  const int channels = rank == 4 ? 3 : 1;
  const float epsilon = options.epsilon() == 0 ? 1e-5F : options.epsilon();
  return op.in_float([&](Values in) {
    const Value x = in[0] - mean(in[0], axes);
    const Value y = x * rsqrt(mean(x * x, axes) + epsilon);
    return clamp(
        y * along(x, channels, op.with_magnitudes(1)) + along(x, channels, op.with_magnitudes(2)),
        activation(options));
  });
}

// (x, gamma, and in early files beta)
Value rms_norm(const Operation& op) {
  const float epsilon = options_of<RmsNormOptions>(op.stored).epsilon();
  require_operands(op, 2, 3);
  return op.in_float([&](Values in) {
    const Value x = in[0];
    const Value y = x * rsqrt(mean(x * x, {-1}) + (epsilon == 0 ? 1e-6F : epsilon)) *
                    along(x, x.rank() - 1, in[1]);
    return in.size() > 2 ? y + along(x, x.rank() - 1, in[2]) : y;
  });
}

// Unlike other formats' tables, these have an entry for each element, not for each pair.
Value rotate(Value x, Value cosines, Value sines, bool interleaved) {
  require(x.dim(-1) % 2 == 0 && cosines.dim(-1) == x.dim(-1) && sines.dim(-1) == x.dim(-1),
          "tables of {} and {} cannot rotate {}", cosines.shape(), sines.shape(), x.shape());
  const int64_t half = x.dim(-1) / 2;
  const Shape rows = x.shape().slice(0, x.rank() - 1);
  const int axis = interleaved ? -1 : -2;
  const Value pairs = reshape(x, rows.joined(interleaved ? Dims{half, 2} : Dims{2, half}));
  const Value turned = concat({-slice(pairs, axis, 1, 1), slice(pairs, axis, 0, 1)}, axis);
  return reshape(x * cosines + reshape(turned, x.shape()) * sines, x.shape());
}

// (x, sines, cosines)
Value rope(const Operation& op) {
  const RoPEMode mode = options_of<RoPEOptions>(op.stored).mode();
  require(mode == RoPEMode::GPT_NEOX || mode == RoPEMode::GPT_J, "mode {} is unknown",
          static_cast<int>(mode));
  require_operands(op, 3, 3);
  return op.in_float(
      [&](Values in) { return rotate(in[0], in[2], in[1], mode == RoPEMode::GPT_J); });
}

Value linear(Value x, Value weights, Value bias = {}) {
  return dense(x, parameter(x, weights), parameter(x, bias));
}

// (x, its weights, their bias, the state's weights, their bias, the first state). ONE's kernel
// ignores the options and runs over axis 0, so the state's batch decides where time is.
Value gated_recurrent(const Operation& op) {
  const auto& options = options_of<GRUOptions>(op.stored);
  require_operands(op, 6, 6);
  if (!is_float(op[0].dtype())) unsupported("a GRU of {} is not supported", op[0].element());
  require(op[0].rank() == 3, "the input {} does not have 3 axes", op[0].shape());
  const Value weights = parameter(op[0], op[3]);
  const Value first = reshape(op[5], {-1, weights.dim(-1)});
  const bool time_major =
      op[0].dim(1) == first.dim(0) && (options.time_major() || op[0].dim(0) != first.dim(0));
  const Value x = time_major ? op[0] : transpose(op[0], {1, 0, 2});
  const Value bias = op[4] ? op[4] : broadcast(scalar_like(x, 0), {weights.dim(0)});
  const RecurrentResult result = gru({linear(x, op[1], op[2]), weights, first}, bias);
  if (!options.return_sequences() && op.results[0].rank() == 2) return result.last[0];
  const Value y = options.return_sequences() ? result.hiddens : unsqueeze(result.last[0], {0});
  return time_major ? y : transpose(y, {1, 0, 2});
}

// One decoding step: (x, wq, wk, wv, wo, cosines, sines, mask, keys, values, position), with
// caches of [1, S, H, D].
std::vector<Value> attention(const Operation& op) {
  require_operands(op, 11, 11);
  const Value x = op[0];
  if (!is_float(x.dtype())) unsupported("attention over {} is not supported", x.element());
  if (x.rank() != 3 || x.dim(0) != 1 || x.dim(1) != 1) {
    unsupported("the input is {}; supported is one token, [1, 1, width]", x.shape());
  }
  require(
      op[8].rank() == 4 && op[8].dim(0) == 1 && op[8].dim(1) > 0 && op[9].shape() == op[8].shape(),
      "the caches {} and {} are not [1, positions, heads, depth]", op[8].shape(), op[9].shape());
  const int64_t positions = op[8].dim(1);
  const auto heads = [&](Value weights) {
    return reshape(linear(x, weights), {1, -1, op[8].dim(3)});
  };
  const auto rotated = [&](Value weights) { return rotate(heads(weights), op[5], op[6], false); };
  const auto store = [&](Value cache, Value row) {
    const Value position = reshape(op[10], {1, 1});
    return unsqueeze(emit(ops::Scatter{}, {squeeze(cache, {0}), position, row}), {0});
  };
  const Value keys = store(op[8], rotated(op[2]));
  const Value values = store(op[9], heads(op[3]));
  const Attended attended = attend(unsqueeze(rotated(op[1]), {2}), transpose(keys, {0, 2, 1, 3}),
                                   transpose(values, {0, 2, 1, 3}),
                                   {.mask = slice(reshape(op[7], {-1}), 0, 0, positions)});
  return {linear(merge_heads(attended.result), op[4]), keys, values};
}

// TensorFlow's own operator, which ONE's converter keeps as a custom one.
Value batch_matmul_v2(const Operation& op) {
  const CustomLayer options = custom_layer(op.stored);
  require(!options.attributes.empty(), "its options are damaged");
  const Value a = options.integer("adj_x", 0) != 0 ? move_axis(op[0], -1, -2) : op[0];
  return emit(ops::MatMul{options.integer("adj_y", 0) != 0, {}, op.requantized()}, {a, op[1]});
}

using enum BuiltinOperator;

constexpr Lowering kLowerings[] = {
    {"BatchMatMulV2", batch_matmul_v2}, {code(ATTENTION), attention, File::kAttentionCaches},
    {code(GRU), gated_recurrent},       {code(INSTANCE_NORM), instance_norm},
    {code(RMS_NORM), rms_norm},         {code(ROPE), rope},
};

}  // namespace

Family family() { return kLowerings; }

}  // namespace circle

std::vector<Value> SubgraphReader::add_run_model(const Call& call) {
  return add_layer(call, [&] {
    const auto& options = circle::options_of<circle::RunModelOptions>(call.op);
    const Model callee =
        program_.load(text(options.location()), {.signature = text(options.signature())});
    merge_findings(program_.importer.model(), callee);
    const std::string name = in_quotes(callee.name);
    if (!callee.blockers.empty()) unsupported("{} cannot run", name);
    if (!callee.initial_state.empty())
      unsupported("{} has state, which a called model may not", name);
    require(callee.outputs.size() == call.outputs.size(), "{} has {} outputs, but {} are listed",
            name, callee.outputs.size(), call.outputs.size());
    return call_of(callee);
  });
}

}  // namespace twite::tflite
