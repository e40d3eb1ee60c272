// Attention and rotary position embedding.
#include "formats/attention.h"

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

// A mask that is shorter than the keys hides the rest of them.
Value lengthened(Value mask, int64_t keys) {
  if (mask.rank() == 0 || mask.dim(-1) >= keys) return mask;
  const Dims none = Dims::filled(mask.rank(), 0);
  return pad(mask, none, none.with(mask.rank() - 1, keys - mask.dim(-1)), ops::Pad::Mode::kConstant,
             is_float(mask.dtype()) ? scalar_like(mask, -Clamp::kInfinity) : Value());
}

Lowering attention(Call& call) {
  AttentionOptions fixed{.softcap = call.real("softcap", 0),
                         .causal = call.flag("is_causal"),
                         .left_window = call.integer("left_window_size", -1),
                         .right_window = call.integer("right_window_size", -1)};
  if (call.has("scale")) fixed.scale = call.real("scale");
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

}  // namespace

void add_attention(Operators& table) {
  table.add("Attention", {7, 4}, attention);
  table.add("RotaryEmbedding", 4, rotary);
}

}  // namespace twite::onnx
