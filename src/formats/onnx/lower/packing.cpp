// Small codes packed into words.
#include <bit>
#include <numeric>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

// Numbers of `count` digits in base `radix`, least significant first, along the last axis.
struct Digits {
  int64_t radix;
  int64_t count;

  Value places(Graph& graph) const {
    std::vector<int64_t> powers = {1};
    while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
    return integers(graph, {count}, powers);
  }
  int64_t numbers_for(int64_t digits) const { return checked_add(digits, count - 1) / count; }

  Value join(Value digits) const {
    const int64_t numbers = numbers_for(digits.dim(-1));
    const Shape shape = digits.shape().with(digits.rank() - 1, numbers).joined({count});
    const Value rows = reshape(resized(digits, -1, numbers * count), shape);
    return reduce(Fold::kSum, rows * places(digits.graph()), {-1}, false);
  }

  Value split(Value numbers) const {
    const Value shifted = unsqueeze(numbers, {-1}) / places(numbers.graph());
    const Value digits = binary(Fn2::kMod, shifted, integers(numbers.graph(), {}, Dims{radix}));
    return reshape(digits, numbers.shape().with(numbers.rank() - 1, numbers.dim(-1) * count));
  }
};

// Codes are the digits of a group. Groups and words are both made of pieces of a few bits.
struct Packing {
  explicit Packing(Call& call) : axis(call.integer("axis", -1)) {
    if (call.has("bits")) {
      const int64_t bits = call.integer("bits");
      require(bits >= 1 && bits <= 8, "codes cannot have {} bits", bits);
      codes = {int64_t{1} << bits, 1};
    } else {
      codes = {call.integer("radix"), call.integer("group_size")};
    }
    require(codes.radix >= 2 && codes.radix <= 256 && codes.count > 0,
            "groups cannot have {} codes of radix {}", codes.count, codes.radix);
    int64_t groups = 1;
    for (int64_t i = 0; i < codes.count; ++i) groups = checked_mul(groups, codes.radix);
    group_bits = std::bit_width(static_cast<uint64_t>(groups - 1));
  }

  // The pieces of a group, then those of a word.
  std::pair<Digits, Digits> pieces(DType word) const {
    require(word == DType::kU8 || word == DType::kU32, "codes cannot be packed in {}", word);
    const int64_t word_bits = word == DType::kU8 ? 8 : 32;
    const int64_t bits = std::gcd(group_bits, word_bits);
    return {{int64_t{1} << bits, group_bits / bits}, {int64_t{1} << bits, word_bits / bits}};
  }

  Value rows_of(Value x) const { return cast(move_axis(x, axis, -1), DType::kI64); }

  int64_t axis;
  Digits codes{};
  int64_t group_bits = 0;
};

Lowering pack(Call& call) {
  return [p = Packing(call), dtype = first_known(call.dtype("output_type"), DType::kU8)](In in) {
    const auto [group, word] = p.pieces(dtype);
    const Value words = word.join(group.split(p.codes.join(p.rows_of(in[0]))));
    return move_axis(cast(words, dtype), -1, p.axis);
  };
}

Lowering unpack(Call& call) {
  return [p = Packing(call)](In in) {
    const int64_t count = known_integer(in[1]);
    const auto [group, word] = p.pieces(in[0].dtype());
    const int64_t pieces = checked_mul(p.codes.numbers_for(count), group.count);
    require(count >= 0 && word.numbers_for(pieces) == in[0].dim(p.axis),
            "{} words do not hold {} codes", in[0].dim(p.axis), count);
    const Value groups = group.join(resized(word.split(p.rows_of(in[0])), -1, pieces));
    return move_axis(cast(resized(p.codes.split(groups), -1, count), DType::kU8), -1, p.axis);
  };
}

}  // namespace

void add_packing(Operators& table) {
  table.add("Pack", 1, pack);
  table.add("Unpack", 2, unpack);
}

}  // namespace twite::onnx
