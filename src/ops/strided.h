// Tensors that lie in the caller's memory with strides of their own. To a graph such memory is a
// vector of plain numbers. Kernels that take strides read and write through these two operators.
#pragma once

#include <optional>

#include "twite/ops/movement.h"

namespace twite {
namespace ops {

// (memory) -> a tensor of `type`
struct StridedLoad {
  static constexpr std::string_view kName = "strided_load";
  static constexpr Traits kTraits = {.moves_data = true};

  Type type;
  StridedSource source;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// (tensor) -> memory of `length` elements, of which it leaves the others as they were.
struct StridedStore {
  static constexpr std::string_view kName = "strided_store";
  static constexpr Traits kTraits = {.pure = false};

  int64_t length = 0;
  StridedSource target;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

// Where a transpose, slice, broadcast or strided load finds its elements in its operand.
std::optional<ops::StridedSource> strided_source(const Node& node);

// The strides that give the same elements the shape `to`, if there are any. Neither is empty.
std::optional<Dims> reshaped_strides(const Shape& from, const Dims& strides, const Shape& to);

struct StridedTensor {
  Value memory;
  ops::StridedSource at;
};

// Where a step can read `value`, broadcast to `shape`. A strided load, and any view of one, is read
// in the caller's memory; other values are their own dense memory.
StridedTensor where_is(Value value, const Shape& shape);
inline StridedTensor where_is(Value value) { return where_is(value, value.shape()); }

// The same for what a transpose, slice, broadcast, strided load or strided store copies.
std::optional<StridedTensor> copied_by(const Node& node);

}  // namespace twite
