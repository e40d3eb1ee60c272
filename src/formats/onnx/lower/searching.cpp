// Operators that find elements. Most learn the size of their results only from the data.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Value coordinates_of(Value x) { return emit(ops::NonZero{}, {x}); }

Lowering top_k(Call& call) {
  call.ignore({"sorted"});  // Any order will do for an unsorted result.
  const int64_t k = call.opset() < 10 ? call.integer("k") : 0;
  return [=, axis = call.integer("axis", -1), largest = call.flag("largest", true)](In in) {
    const ops::TopK op{normalize_axis(axis, in[0].rank()), in[1] ? known_integer(in[1]) : k,
                       largest};
    return in.graph.add(op, {in[0]});
  };
}

// The input and axis of an operator that flattens its input unless it is given an axis.
std::function<std::pair<Value, int>(Value)> read_optional_axis(Call& call) {
  return [flattens = !call.has("axis"), axis = call.integer("axis", 0)](Value x) {
    return flattens ? std::pair{reshape(x, {-1}), 0} : std::pair{x, normalize_axis(axis, x.rank())};
  };
}

Lowering compress(Call& call) {
  return [along = read_optional_axis(call)](In in) {
    require(in[1].rank() == 1, "the condition must have one axis");
    const auto [x, axis] = along(in[0]);
    return gather(x, reshape(coordinates_of(in[1]), {-1}), axis);
  };
}

Lowering unique(Call& call) {
  return [along = read_optional_axis(call), sorted = call.flag("sorted", true)](In in) -> Out {
    const auto [x, axis] = along(in[0]);
    const std::vector<Value> found = in.graph.add(ops::Unique{sorted}, {move_axis(x, axis, 0)});
    return {gather(x, found[0], axis), found[0], found[1], found[2]};
  };
}

// From (centre, size) to opposite corners. Overlaps do not depend on which axis comes first.
Value corners_of(Value boxes) {
  const Value centre = slice(boxes, -1, 0, 2);
  const Value half = slice(boxes, -1, 2, 2) / 2;
  return concat({centre - half, centre + half}, -1);
}

Lowering non_max_suppression(Call& call) {
  return [centred = call.flag("center_point_box")](In in) {
    need({in[2], in[3], in[4]});
    const auto real = [](Value x, float absent) {
      return x ? static_cast<float>(known_real(x)) : absent;
    };
    const ops::NonMaxSuppression op{
        .limit = std::clamp<int64_t>(in[2] ? known_integer(in[2]) : 0, 0, in[1].dim(-1)),
        .max_overlap = real(in[3], 0),
        .min_score = real(in[4], -Clamp::kInfinity)};
    const Value taken = in.graph.add(op, {centred ? corners_of(in[0]) : in[0], in[1]})[0];

    // A row (image, class, box) for every slot, of which the filled ones are kept.
    std::vector<Value> columns = {iota(in.graph, taken.dim(0), 0, 3),
                                  iota(in.graph, taken.dim(1), 1, 3), taken};
    for (Value& column : columns) column = reshape(broadcast(column, taken.shape()), {-1, 1});
    const Value filled = compare(Relation::kGreaterEqual, reshape(taken, {-1}), 0);
    return gather(concat(columns, 1), reshape(coordinates_of(filled), {-1}));
  };
}

// How often each of `grams` [G, n] occurs in each of `rows` [N, C], with its tokens `step` apart.
Value occurrences(Value rows, Value grams, int64_t step) {
  Graph& graph = rows.graph();
  const int64_t starts = std::max<int64_t>(rows.dim(1) - (grams.dim(1) - 1) * step, 0);
  const Value runs =
      gather(rows, iota(graph, starts, 0, 3) + iota(graph, grams.dim(1), 2, 3, step), 1);
  const Value matches = reduce(Fold::kMin, compare(Relation::kEqual, runs, grams), {3}, false);
  return reduce(Fold::kSum, cast(matches, DType::kF32), {1}, false);
}

// Counts the n-grams of a pool, which lists them by length.
Lowering count_ngrams(Call& call) {
  constexpr int64_t kMaxSpan = 64;
  enum class Mode : uint8_t { kCounts, kPresence, kWeightedCounts };
  if (call.has("pool_strings")) unsupported("data type string is not supported");
  const std::vector<int64_t> pool = call.integers("pool_int64s");
  std::vector<int64_t> bounds = call.integers("ngram_counts");
  bounds.push_back(std::ssize(pool));
  const std::vector<int64_t> columns = call.integers("ngram_indexes");
  const int64_t skips = call.integer("max_skip_count");
  require(!columns.empty() && bounds[0] == 0 && std::is_sorted(bounds.begin(), bounds.end()),
          "the pool is malformed");
  if (skips > kMaxSpan || std::ssize(bounds) > kMaxSpan + 1) {
    unsupported("n-grams and skips may have at most {} tokens", kMaxSpan);
  }
  return [=, shortest = call.integer("min_gram_length"), longest = call.integer("max_gram_length"),
          mode = call.choice<Mode>("mode", {"TF", "IDF", "TFIDF"}),
          weights = call.reals("weights")](In in) {
    const Value tokens = cast(in[0], DType::kI64);
    const Value rows = tokens.rank() == 1 ? unsqueeze(tokens, {0}) : tokens;
    const Value all = integers(in.graph, {std::ssize(pool)}, pool);
    const Value zero = cast(scalar_like(all, 0), DType::kF32);
    std::vector<Value> parts;
    for (int64_t n = 1; n < std::ssize(bounds); ++n) {
      const int64_t size = bounds[n] - bounds[n - 1];
      const Value grams = reshape(slice(all, 0, bounds[n - 1], size), {size / n, n});
      Value& counts = parts.emplace_back(broadcast(zero, {rows.dim(0), size / n}));
      if (n < shortest || n > longest) continue;
      for (int64_t skip = 0; skip <= (n == 1 ? 0 : skips); ++skip) {
        counts = counts + occurrences(rows, grams, skip + 1);
      }
    }
    Value counts = concat(parts, 1);
    if (mode == Mode::kPresence) counts = unary(Fn::kSign, counts);
    if (mode != Mode::kCounts && !weights.empty()) {
      const Type type{DType::kF32, {std::ssize(weights)}};
      counts = counts * in.graph.add_constant(Tensor::copy_of({type, weights.data()}));
    }
    const int64_t width = checked_add(*std::max_element(columns.begin(), columns.end()), 1);
    const Value y =
        emit(ops::Scatter{ops::Scatter::Combine::kAdd},
             {broadcast(zero, {width, rows.dim(0)}),
              integers(in.graph, {std::ssize(columns), 1}, columns), move_axis(counts, 1, 0)});
    return reshape(move_axis(y, 0, 1), tokens.shape().with(tokens.rank() - 1, width));
  };
}

}  // namespace

void add_searching(Operators& table) {
  table.add("Compress", 2, compress);
  table.add("NonMaxSuppression", 5, non_max_suppression);
  table.add("NonZero", 1, [](In in) { return transpose(coordinates_of(in[0]), {1, 0}); });
  table.add("TfIdfVectorizer", 1, count_ngrams);
  table.add("TopK", {2, 2}, top_k);
  table.add("Unique", {1, 4}, unique);
}

}  // namespace twite::onnx
