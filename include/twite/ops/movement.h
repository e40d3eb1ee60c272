// Operators that rearrange elements of any type.
#pragma once

#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  static constexpr Traits kTraits = {.moves_data = true, .keeps_bytes = true, .lazy = true};

  Shape shape;  // One entry may be -1, for whatever is left.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// Where a strided copy finds its elements: output index i is input element offset + i . strides.
struct StridedSource {
  int64_t offset = 0;
  Dims strides;
};

struct Transpose {
  static constexpr std::string_view kName = "transpose";
  static constexpr Traits kTraits = {.moves_data = true, .any_alignment = true, .lazy = true};

  Dims order;  // Output axis i is input axis order[i].

  StridedSource source(const Shape& input) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// Along each axis, `sizes` elements from `starts` on, `steps` apart. Steps may be negative.
struct Slice {
  static constexpr std::string_view kName = "slice";
  static constexpr Traits kTraits = {.moves_data = true, .lazy = true};

  Dims starts;
  Dims sizes;
  Dims steps;

  static Slice whole(const Shape& shape);
  StridedSource source(const Shape& input) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

struct Broadcast {
  static constexpr std::string_view kName = "broadcast";
  static constexpr Traits kTraits = {.moves_data = true, .lazy = true};

  Shape shape;

  StridedSource source(const Shape& input) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// All operands have the same element type, quantization included.
struct Concat {
  static constexpr std::string_view kName = "concat";
  static constexpr Traits kTraits = {
      .max_operands = Traits::kAny, .moves_data = true, .lazy = true};

  int axis = 0;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// (x, fill if any). The fill is one element of x's type; without it, a real zero.
struct Pad {
  enum class Mode : uint8_t {
    kConstant,
    kEdge,       // a a | a b c | c c
    kReflect,    // c b | a b c | b a
    kSymmetric,  // b a | a b c | c b
    kWrap,       // b c | a b c | a b
  };

  static constexpr std::string_view kName = "pad";
  static constexpr Traits kTraits = {.max_operands = 2, .moves_data = true, .lazy = true};

  Dims before;  // Not negative.
  Dims after;
  Mode mode = Mode::kConstant;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

// These add nothing where nothing would change, and their axes may count from the end.
Value reshape(Value x, const Shape& shape);
Value squeeze(Value x, const Dims& axes);
Value unsqueeze(Value x, const Dims& axes);  // Positions in the result.
Value transpose(Value x, const Dims& order);
Value move_axis(Value x, int64_t from, int64_t to);
Value slice(Value x, int64_t axis, int64_t start, int64_t size, int64_t step = 1);
Value broadcast(Value x, const Shape& shape);
Value concat(std::vector<Value> parts, int64_t axis);
std::vector<Value> split(Value x, int64_t axis, std::span<const int64_t> sizes);

// Negative amounts crop.
Value pad(Value x, const Dims& before, const Dims& after,
          ops::Pad::Mode mode = ops::Pad::Mode::kConstant, Value fill = {});

inline Value to_channels_last(Value x) { return move_axis(x, 1, -1); }
inline Value to_channels_first(Value x) { return move_axis(x, -1, 1); }

}  // namespace twite
#pragma GCC visibility pop
