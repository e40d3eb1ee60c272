#include "twite/ops/scatter.h"

#include <algorithm>

#include "base/numbers.h"
#include "ops/checks.h"
#include "twite/ops/binary.h"

namespace twite::ops {
namespace {

Binary combiner(Scatter::Combine combine) {
  using enum Binary::Function;
  constexpr std::array kFunctions = {kAdd, kAdd, kMul, kMin, kMax};
  return {kFunctions.at(static_cast<size_t>(combine))};
}

}  // namespace

void Scatter::describe(Attributes& attributes) const {
  attributes.choice("combine", combine, {"replace", "add", "mul", "min", "max"});
}

Type Scatter::infer(Types in) const {
  const Shape& data = in[0].shape;
  const Shape& indices = in[1].shape;
  require(is_integer(in[1].dtype()) && !indices.empty() && indices.back() <= data.size(),
          "{} cannot index {}", in[1], data);
  const Shape block = data.slice(static_cast<int>(indices.back()));
  const Type updates = in[0].with_shape(indices.slice(0, indices.size() - 1).joined(block));
  require(in[2] == updates && !updates.element.per_axis(), "its updates are {}, not {}", in[2],
          updates);
  if (combine != Combine::kReplace && in[0].dtype() != DType::kBool) {
    require_number(in[0].element, true);
  }
  return in[0];
}

void Scatter::reference(Inputs in, Outputs out) const {
  const Shape& shape = in[0].shape();
  const auto depth = static_cast<int>(in[1].shape().back());
  const Type block = in[0].type.with_shape({shape.slice(depth).product()});
  const auto bytes = static_cast<int64_t>(block.bytes());
  const int64_t count = in[1].shape().slice(0, in[1].type.rank() - 1).product();
  std::byte* data = out[0].bytes().data();
  const std::byte* updates = in[2].bytes().data();
  std::copy_n(in[0].bytes().data(), in[0].type.bytes(), data);

  Dims indices = Dims::filled(depth, 0);
  for (int64_t row = 0; row < count; ++row, updates += bytes) {
    load(in[1], {row * depth}, std::span(indices.begin(), indices.end()));
    int64_t position = 0;
    for (int axis = 0; axis < depth; ++axis) {
      position = position * shape[axis] + checked_index(indices[axis], shape[axis]);
    }
    if (combine == Combine::kReplace) {
      std::copy_n(updates, bytes, data + position * bytes);
    } else {
      const View target{block, data + position * bytes};
      combiner(combine).reference(std::array<ConstView, 2>{target, {block, updates}}, {&target, 1});
    }
  }
}

}  // namespace twite::ops
