// Operators that find elements, or that draw them at random.
#include "formats/tflite/builders.h"

namespace twite::tflite {
namespace {

DType second_dtype(const Operation& op) {
  require(op.results.size() == 2, "the operator gives 2 outputs, but lists {}", op.results.size());
  return op.results[1].dtype();
}

// (x, k)
std::vector<Value> top_k(const Operation& op) {
  const std::vector<Value> best =
      op.graph.add(ops::TopK{op[0].rank() - 1, known_integer(op[1])}, {stored_numbers(op[0])});
  return {best[0], cast(best[1], second_dtype(op))};
}

Value where(const Operation& op) { return emit(ops::NonZero{}, {stored_numbers(op[0])}); }

// Gives the distinct elements, and which of them each element is.
std::vector<Value> unique(const Operation& op) {
  require(op[0].rank() == 1, "the input {} is not a vector", op[0].shape());
  const std::vector<Value> found = op.graph.add(ops::Unique{}, {stored_numbers(op[0])});
  return {gather(op[0], found[0]), emit(ops::Cast{second_dtype(op)}, {found[1]})};
}

// (keys wanted, keys, values): gives the rows, zeros where there is none, and which were found.
std::vector<Value> hashtable_lookup(const Operation& op) {
  require(op[0].rank() == 1 && op[1].shape() == Shape{op[2].dim(0)},
          "cannot look up {} among keys {} with values {}", op[0].shape(), op[1].shape(),
          op[2].shape());
  const Value matches = compare(ops::Compare::Relation::kEqual, unsqueeze(op[0], {1}), op[1]);
  const Value hits = reduce(ops::Reduce::Function::kMax, matches, {1}, false);
  const Value places = squeeze(emit(ops::ArgReduce{1}, {cast(matches, DType::kU8)}), {1});
  const Value rows = gather(stored_numbers(op[2]), places);
  return {select(unsqueeze(hits, Dims::range(1, rows.rank())), rows, scalar_like(rows, 0)),
          cast(hits, DType::kU8)};
}

// Two seeds of zero ask for numbers that differ in every session.
Value draw(const Operation& op, const Shape& shape, bool normal) {
  using ops::RandomNumbers;
  const auto& options = op.options<schema::RandomOptions>();
  const uint64_t seed = static_cast<uint64_t>(options.seed()) * 0x9E3779B97F4A7C15U +
                        static_cast<uint64_t>(options.seed2());
  const bool is_seeded = options.seed() != 0 || options.seed2() != 0;
  const RandomNumbers numbers{
      {DType::kF32, shape},
      normal,
      is_seeded ? RandomNumbers::seeded(seed) : RandomNumbers::unpredictable()};
  return op.graph.add(numbers, {})[0];
}

template <bool kNormal>
Value random_numbers(const Operation& op) {
  return draw(op, known_dims(op[0]), kNormal);
}

// (logits [B, C], count). With Gumbel noise added, each logit is the largest with its probability.
Value multinomial(const Operation& op) {
  require(op[0].rank() == 2, "the logits {} are not a matrix", op[0].shape());
  const auto log = [](Value x) { return unary(ops::Unary::Function::kLog, x); };
  const Value uniform = draw(op, {op[0].dim(0), known_integer(op[1]), op[0].dim(1)}, false);
  const Value noisy = unsqueeze(op[0], {1}) - log(-log(clamp(uniform, {.min = 0x1p-32F})));
  return squeeze(emit(ops::ArgReduce{.axis = 2, .dtype = op.output().dtype()}, {noisy}), {2});
}

constexpr Lowering kLowerings[] = {
    {Code::HASHTABLE_LOOKUP, hashtable_lookup},
    {Code::MULTINOMIAL, multinomial},
    {Code::RANDOM_STANDARD_NORMAL, random_numbers<true>},
    {Code::RANDOM_UNIFORM, random_numbers<false>},
    {Code::TOPK_V2, top_k},
    {Code::UNIQUE, unique},
    {Code::WHERE, where},
};

}  // namespace

Family search_family() { return kLowerings; }

}  // namespace twite::tflite
