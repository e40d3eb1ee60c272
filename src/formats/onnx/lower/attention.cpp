// Attention and rotary position embedding.
#include <cmath>

#include "formats/onnx/lower/common.h"
#include "ops/layers/attend.h"

namespace twite::onnx {
namespace {

// A mask that is shorter than the keys hides the rest of them.
Value lengthened(Value mask, int64_t keys) {
  if (mask.rank() == 0 || mask.dim(-1) >= keys) return mask;
  return resized(mask, -1, keys,
                 is_float(mask.dtype()) ? scalar_like(mask, -Clamp::kInfinity) : Value());
}

std::optional<double> read_scale(Call& call) {
  if (!call.has("scale")) return {};
  return call.real("scale");
}

Lowering attention(Call& call) {
  const AttentionOptions fixed{.scale = read_scale(call),
                               .softcap = call.real("softcap", 0),
                               .causal = call.flag("is_causal"),
                               .left_window = call.integer("left_window_size", -1),
                               .right_window = call.integer("right_window_size", -1)};
  call.ignore({"softmax_precision"});  // It is f32 at least.
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < 4, "qk_matmul_output_mode is {}", stage);
  return [=, heads = call.integer("q_num_heads", 0),
          groups = call.integer("kv_num_heads", 0)](In in) -> Out {
    const bool merged = in[0].rank() == 3;
    const auto split = [&](Value x, int64_t count) { return merged ? split_heads(x, count) : x; };
    const Value key = split(in[1], groups);
    AttentionOptions options = fixed;
    if (in[3]) options.mask = lengthened(in[3], key.dim(2) + (in[4] ? in[4].dim(2) : 0));
    options.past_key = in[4];
    options.past_value = in[5];
    options.key_counts = in[6];
    const Attended y = attend(split(in[0], heads), key, split(in[2], groups), options);
    return {merged ? merge_heads(y.result) : y.result, y.present_key, y.present_value,
            std::array{y.scaled, y.capped, y.masked, y.probabilities}[stage]};
  };
}

// Attention whose scores and probabilities pass through subgraphs.
Lowering flex_attention(Call& call) {
  const auto subgraph = [&](std::string_view name) {
    return call.has(name) ? call.subgraph(name) : nullptr;
  };
  return [scale = read_scale(call), precision = call.dtype("softmax_precision"),
          on_scores = subgraph("score_mod"), on_probabilities = subgraph("prob_mod")](In in) {
    const auto through = [&](const Graph* body) {
      return [=](Value x) {
        if (body == nullptr) return x;
        std::vector<Value> arguments = {cast(x, first_known(precision, x.dtype()))};
        for (size_t i = 3; i < in.values.size(); ++i) arguments.push_back(in[i]);
        const std::vector<Value> results = in.graph.append(*body, arguments);
        require(results.size() == 1, "a modifier has {} outputs", results.size());
        return cast(results[0], x.dtype());
      };
    };
    return attend(in[0], in[1], in[2],
                  {.scale = scale,
                   .edit_scores = through(on_scores.get()),
                   .edit_probabilities = through(on_probabilities.get())})
        .result;
  };
}

// (x [B, H, S, D] or [B, S, H * D], cosines, sines, positions [B, S] if the two are tables)
Lowering rotary(Call& call) {
  return [heads = call.integer("num_heads", 0), turned = call.integer("rotary_embedding_dim", 0),
          interleaved = call.flag("interleaved")](In in) {
    const Shape& shape = in[0].shape();
    const bool merged = shape.size() == 3;
    require(merged ? heads > 0 : shape.size() == 4, "{} does not split into heads", shape);
    const Value x = merged ? reshape(in[0], {shape[0], shape[1], heads, shape[2] / heads}) : in[0];
    const auto per_token = [&](Value table) {
      require(2 * table.dim(-1) == (turned > 0 ? turned : x.dim(3)),
              "angles {} do not match the elements to turn", table.shape());
      return unsqueeze(in[3] ? gather(table, in[3]) : table, {merged ? -2 : -3});
    };
    return reshape(rotary_embedding(x, per_token(in[1]), per_token(in[2]), interleaved), shape);
  };
}

// A recurrence on a matrix [Dk, Dv] for each head, which queries read and keys write.
// (queries, keys, values [B, T, heads * D], state, logarithms of decays, update rates)
Lowering linear_attention(Call& call) {
  constexpr int64_t kMaxTokens = 4096;  // Each is written out.
  enum Rule : uint8_t { kGatedDelta, kGated, kDelta, kLinear };
  const auto rule = call.choice<Rule>("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const int64_t query_heads = call.integer("q_num_heads");
  const int64_t key_heads = call.integer("kv_num_heads");
  const int64_t value_heads = call.integer("v_num_heads", 0);
  const int64_t heads = value_heads != 0 ? value_heads : key_heads;
  call.ignore({"chunk_size"});
  return [=, scale = call.real("scale", 0), keeps_states = call.num_outputs() > 2](In in) -> Out {
    require(bool(in[4]) == (rule == kGatedDelta || rule == kGated) &&
                bool(in[5]) == (rule == kGatedDelta || rule == kDelta),
            "the decay and beta inputs do not match the update rule");
    const auto split = [](Value x, int64_t count) {
      return split_heads(cast(x, DType::kF32), count);
    };
    // Spreads or stacks the heads of `x` to match the state's, as [B, heads, T, sharers, D].
    const auto per_state = [&](Value x, int64_t count) {
      x = split(x, count);
      require(heads > 0 && (heads % count == 0 || count % heads == 0),
              "{} heads do not match a state of {}", count, heads);
      if (count < heads) {
        const int64_t copies = heads / count;
        x = gather(x, iota(in.graph, heads) / static_cast<double>(copies), 1);
      }
      return move_axis(reshape(x, {x.dim(0), heads, x.dim(1) / heads, x.dim(2), x.dim(3)}), 2, 3);
    };
    const Value queries = per_state(in[0], query_heads);
    const Value keys = per_state(in[1], key_heads);
    const Value values = per_state(in[2], heads);
    const Value decays = in[4] ? exp(per_state(in[4], heads)) : Value();
    const Value rates = in[5] ? per_state(in[5], in[5].dim(-1)) : Value();
    const int64_t tokens = queries.dim(2);
    if (tokens > kMaxTokens) unsupported("{} tokens; supported are at most {}", tokens, kMaxTokens);

    const Shape shape = {keys.dim(0), heads, keys.dim(4), values.dim(4)};
    const Value zero = scalar_like(values, 0);
    Value state = broadcast(in[3] ? cast(in[3], DType::kF32) : zero, shape);
    const Shape read = queries.shape().with(4, shape[3]);
    std::vector<Value> outputs;
    std::vector<Value> states;
    for (int64_t t = 0; t < tokens; ++t) {
      const auto now = [&](Value x) { return squeeze(slice(x, 2, t, 1), {2}); };
      if (decays) state = state * move_axis(now(decays), 3, 2);
      const Value key = now(keys);
      const Value update = rates ? (now(values) - matmul(key, state)) * now(rates) : now(values);
      state = state + move_axis(key, 3, 2) * update;
      outputs.push_back(unsqueeze(matmul(now(queries), state), {2}));
      if (keeps_states) states.push_back(unsqueeze(state, {1}));
    }
    const auto joined = [&](const std::vector<Value>& steps, const Shape& one, int axis) {
      return steps.empty() ? broadcast(zero, one.with(axis, 0)) : concat(steps, axis);
    };
    const double factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(shape[2]));
    const Value y = move_axis(joined(outputs, read, 2) * factor, 2, 1);
    const DType stored = (in[3] ? in[3] : in[0]).dtype();
    return {cast(reshape(y, {shape[0], tokens, y.shape().slice(2).product()}), in[0].dtype()),
            cast(state, stored),
            cast(joined(states, Shape{shape[0], 1}.joined(shape.slice(1)), 1), stored)};
  };
}

}  // namespace

void add_attention(Operators& table) {
  table.add("ai.onnx.preview.FlexAttention", 3, flex_attention);
  table.add("Attention", {7, 4}, attention);
  table.add("LinearAttention", {6, 3}, linear_attention);
  table.add("RotaryEmbedding", 4, rotary);
}

}  // namespace twite::onnx
