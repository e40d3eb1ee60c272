// The attention operators of ONNX Runtime's transformer optimizer.
#include "formats/onnx/lower/quantization.h"
#include "ops/layers/attend.h"

namespace twite::onnx {
namespace {

std::optional<double> read_scale(Call& call) {
  const float scale = call.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional<double>(scale);
}

// What Attention, QAttention and MultiHeadAttention have in common.
class Heads {
 public:
  explicit Heads(Call& call)
      : count_(call.integer("num_heads")),
        penalty_(call.real("mask_filter_value", -10000)),
        options_{.scale = read_scale(call), .causal = call.flag("unidirectional")} {
    for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
      if (call.flag(name)) unsupported("{} is not supported", name);
    }
    call.ignore({"rotary_embedding_dim"});
  }

  Value split(Value x) const { return x.rank() == 4 ? x : split_heads(x, count_); }

  Attended attend(Value query, Value key, Value value, Value mask, Value bias, Value past_key,
                  Value past_value) const {
    key = split(key);
    AttentionOptions options = options_;
    options.causal &= query.dim(1) > 1;
    options.past_key = past_key;
    options.past_value = past_value;
    options.mask = bias ? widen(bias) : bias;
    if (mask) {
      const int64_t keys = key.dim(2) + (past_key ? past_key.dim(2) : 0);
      const Value term = cast(hidden_keys(mask, query.dim(0), keys), DType::kF32) * penalty_;
      options.mask = bias ? options.mask + term : term;
    }
    return twite::attend(split(query), key, split(value), options);
  }

 private:
  // A mask has a flag for each key, or each sample's end, then perhaps each one's start.
  static Value hidden_keys(Value mask, int64_t batch, int64_t keys) {
    if (mask.rank() == 2 || mask.rank() == 3) {
      return compare(Relation::kLessEqual, reshape(mask, {batch, 1, -1, mask.dim(-1)}), 0);
    }
    if (mask.rank() != 1 || (mask.dim(0) != batch && mask.dim(0) != 2 * batch)) {
      unsupported("a mask of {} for {} samples", mask.shape(), batch);
    }
    const Value key = iota(mask.graph(), keys, 3, 4);
    const auto limits = [&](int64_t first) {
      return reshape(cast(slice(mask, 0, first, batch), DType::kI64), {batch, 1, 1, 1});
    };
    const Value late = compare(Relation::kGreaterEqual, key, limits(0));
    if (mask.dim(0) == batch) return late;
    return binary(Fn2::kOr, late, compare(Relation::kLess, key, limits(batch)));
  }

  int64_t count_;
  float penalty_;
  AttentionOptions options_;
};

// Self-attention on queries, keys and values side by side. The past stacks keys on values.
Out attend_packed(const Heads& heads, Value packed, std::vector<int64_t> sizes, Value mask,
                  Value bias, Value past) {
  if (sizes.empty()) sizes.assign(3, packed.dim(-1) / 3);
  require(sizes.size() == 3, "qkv_hidden_sizes has {} entries", sizes.size());
  const std::vector<Value> qkv = split(packed, -1, sizes);
  const auto half = [&](int64_t i) { return past ? squeeze(slice(past, 0, i, 1), {0}) : past; };
  const Attended a = heads.attend(qkv[0], qkv[1], qkv[2], mask, bias, half(0), half(1));
  if (sizes[1] != sizes[2]) return merge_heads(a.result);
  return {merge_heads(a.result),
          concat({unsqueeze(a.present_key, {0}), unsqueeze(a.present_value, {0})}, 0)};
}

// (x, weights, bias, mask, past, bias of the scores)
Lowering attention(Call& call) {
  return [heads = Heads(call), sizes = call.integers("qkv_hidden_sizes")](In in) {
    return attend_packed(heads, emit(ops::MatMul{}, {in[0], in[1], in[2]}), sizes, in[3], in[5],
                         in[4]);
  };
}

// (x, weights, bias, their two scales, mask, their two zero points, past)
Lowering quantized_attention(Call& call) {
  return [heads = Heads(call)](In in) {
    return attend_packed(heads, real_product(in[0], in[1], in[3], in[4], in[6], in[7], in[2]), {},
                         in[5], {}, in[8]);
  };
}

// (query, key, value, their biases end to end, mask, bias of the scores, past key, past value)
Lowering multi_head_attention(Call& call) {
  return [heads = Heads(call)](In in) -> Out {
    Value qkv[] = {in[0], in[1], in[2]};
    if (!in[2]) {  // The last operand is [B, S, heads, 2 or 3, D], and holds the missing ones.
      const int first = in[1] ? 1 : 0;
      const Value packed = in[first];
      require(packed.rank() == 5 && packed.dim(3) == 3 - first, "the values are missing");
      for (int i = first; i < 3; ++i) {
        qkv[i] = reshape(slice(packed, 3, i - first, 1), {packed.dim(0), packed.dim(1), -1});
      }
    }
    for (int64_t start = 0; Value & x : qkv) {
      if (!in[3] || x.rank() != 3) break;  // Keys that come in heads have had their bias.
      x = x + slice(in[3], 0, start, x.dim(2));
      start += x.dim(2);
    }
    const Attended a = heads.attend(qkv[0], qkv[1], qkv[2], in[4], in[5], in[6], in[7]);
    return {merge_heads(a.result), a.present_key, a.present_value};
  };
}

// Turns x [B, heads, S, D] by the rows of two tables that `positions` [B, S] pick.
Value rotate(Value x, Value positions, Value cosines, Value sines, bool interleaved) {
  const Value rows = unsqueeze(positions, {1});
  return rotary_embedding(x, gather(cosines, rows), gather(sines, rows), interleaved);
}

// (x, positions or the first of them, cosines, sines)
Lowering rotary(Call& call) {
  if (call.flag("is_packed_batching")) unsupported("packed batches are not supported");
  call.ignore({"scale"});  // The tables already have it.
  return [heads = call.integer("num_heads", 0), size = call.integer("rotary_embedding_dim", 0),
          interleaved = call.flag("interleaved")](In in) {
    const int64_t pairs = size > 0 ? size / 2 : in[2].dim(1);
    require(pairs > 0, "there are no angles");
    const bool is_merged = in[0].rank() == 3;
    const Value x =
        is_merged ? split_heads(in[0], heads > 0 ? heads : in[0].dim(2) / (2 * pairs)) : in[0];
    const Value positions = in[1].rank() == 2 && in[1].type().elements() > 1
                                ? in[1]
                                : reshape(in[1], {1, 1}) + iota(in.graph, x.dim(2), 1, 2);
    const Value y =
        rotate(x, positions, slice(in[2], 1, 0, pairs), slice(in[3], 1, 0, pairs), interleaved);
    return is_merged ? merge_heads(y) : y;
  };
}

// A cache of `length` positions: what each sample keeps of its past, the new entries, then zeros.
Value extend_cache(Value past, Value entries, const std::vector<int64_t>& kept, int64_t length) {
  std::vector<Value> samples;
  for (int64_t i = 0; i < entries.dim(0); ++i) {
    Value x = slice(entries, 0, i, 1);
    if (kept[i] > 0) x = concat({slice(slice(past, 0, i, 1), 2, 0, kept[i]), x}, 2);
    samples.push_back(pad(x, {0, 0, 0, 0}, {0, 0, length - x.dim(2), 0}));
  }
  return concat(std::move(samples), 0);
}

// The result of a softmax that has one more score, `sink`, with no value behind it.
Value with_sink(const Attended& a, Value sink) {
  const auto largest = [](Value x) { return reduce(Fold::kMax, widen(x), {3}); };
  const Value log_sum = largest(a.masked) - unary(Fn::kLog, largest(a.probabilities));
  const Value share = sigmoid(sink ? log_sum - reshape(widen(sink), {-1, 1, 1}) : log_sum);
  return a.result * cast(share, a.result.dtype());
}

// (query, key, value, past key, past value, each sample's last position, the greatest length,
// cosines, sines, positions, bias of the scores, sinks)
Lowering group_query_attention(Call& call) {
  const int64_t heads = call.integer("num_heads");
  const int64_t groups = call.integer("kv_num_heads");
  const int64_t window = call.integer("local_window_size", -1);
  const AttentionOptions fixed{.scale = read_scale(call),
                               .softcap = call.real("softcap", 0),
                               .causal = call.flag("causal", true),
                               .left_window = window > 0 ? window - 1 : -1};
  call.choice<int>("k_quant_type", {"NONE"});
  call.choice<int>("v_quant_type", {"NONE"});
  call.ignore({"qk_output", "qk_norm_epsilon"});  // They concern operands that are refused.
  if (call.flag("sliding_window_cache")) unsupported("sliding_window_cache is not supported");
  return [=, rotates = call.flag("do_rotary"), interleaved = call.flag("rotary_interleaved"),
          smooth = call.integer("smooth_softmax", -1) == 1](In in) -> Out {
    need({in[5], in[6]});
    std::vector<Value> qkv =
        in[1] ? std::vector{split_heads(in[0], heads), split_heads(in[1], groups),
                            split_heads(in[2], groups)}
              : split(split_heads(in[0], checked_add(heads, checked_mul(2, groups))), 1,
                      std::vector{heads, groups, groups});
    const int64_t batch = in[0].dim(0);
    const int64_t queries = in[0].dim(1);
    const int64_t total = known_integer(in[6]);
    const int64_t length = std::max(total, in[3] ? in[3].dim(2) : 0);
    std::vector<int64_t> kept = known_integers(in[5]);
    require(std::ssize(kept) == batch, "{} lengths for {} samples", kept.size(), batch);
    for (int64_t& n : kept) {
      require(n >= 0 && n < total && total >= queries, "position {} is not among {}", n, total);
      n = total == queries ? 0 : n + 1 - queries;  // A first prompt may be padded at its end.
      require(n >= 0, "a sample is shorter than its {} new positions", queries);
    }

    AttentionOptions options = fixed;
    options.first_position = integers(in.graph, {batch, 1}, kept);
    options.key_counts = in[5] + 1;
    options.mask = in[10] ? slice(in[10], 3, 0, total) : Value();
    for (int i = 0; rotates && i < 2; ++i) {
      const Value own = options.first_position + iota(in.graph, queries, 1, 2);
      qkv[i] = rotate(qkv[i], in[9] ? in[9] : own, in[7], in[8], interleaved);
    }
    const Value keys = extend_cache(in[3], qkv[1], kept, length);
    const Value values = extend_cache(in[4], qkv[2], kept, length);
    const Attended a =
        attend(qkv[0], slice(keys, 2, 0, total), slice(values, 2, 0, total), options);
    return {merge_heads(smooth || in[11] ? with_sink(a, in[11]) : a.result), keys, values};
  };
}

}  // namespace

void add_microsoft_attention(Operators& table) {
  table.add("com.microsoft.Attention", {6, 2}, attention);
  table.add("com.microsoft.GroupQueryAttention", {12, 3}, group_query_attention);
  table.add("com.microsoft.MultiHeadAttention", {8, 3}, multi_head_attention);
  table.add("com.microsoft.QAttention", {9, 2}, quantized_attention);
  table.add("com.microsoft.RotaryEmbedding", 4, rotary);
}

}  // namespace twite::onnx
