// Attention and rotary position embedding, built from simpler operators.
#pragma once

#include <functional>
#include <optional>

#include "twite/graph.h"

namespace twite {

// Between [B, S, heads * D] and [B, heads, S, D].
Value split_heads(Value x, int64_t heads);
Value merge_heads(Value x);

struct AttentionOptions {
  std::optional<double> scale;  // By default, 1 / sqrt(D).
  float softcap = 0;            // If positive, scores become softcap * tanh(score / softcap).

  // Broadcasts to [B, H, S, T]: bools that say which keys count, or floats to add to the scores.
  Value mask;
  Value past_key;  // [B, G, P, D], to go before the new keys.
  Value past_value;
  Value key_counts;  // Integers [B]: only so many of each sample's keys count.

  // Integers, one or [B]: where among the keys the first query stands. By default it follows the
  // past; or, with key counts, the last query stands at the last key that counts.
  Value first_position;
  bool causal = false;        // A query sees no key after its own position,
  int64_t left_window = -1;   // nor, unless negative, more than so many before it,
  int64_t right_window = -1;  // or after it.

  // If set, these change the masked scores, and their softmax.
  std::function<Value(Value)> edit_scores;
  std::function<Value(Value)> edit_probabilities;
};

struct Attended {
  Value result;         // [B, H, S, E]. A query that sees no key gets zeros.
  Value present_key;    // [B, G, T, D]: the past, then the new keys.
  Value present_value;  // [B, G, T, E]

  // The scores [B, H, S, T] after each step.
  Value scaled;
  Value capped;
  Value masked;
  Value probabilities;
};

// query [B, H, S, D], key [B, G, N, D], value [B, G, N, E]. Each run of H / G query heads shares
// one head of keys and values. 16-bit floats are computed in f32.
Attended attend(Value query, Value key, Value value, const AttentionOptions& options = {});

// Turns the first R pairs along the last axis of `x` by the angles whose cosines and sines,
// [..., R], broadcast against its other axes. A pair is two neighbours if `interleaved`, and
// otherwise two elements R apart.
Value rotary_embedding(Value x, Value cosines, Value sines, bool interleaved);

}  // namespace twite
