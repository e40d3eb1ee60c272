#include "ops/strided.h"

#include "ops/rows.h"

namespace twite {
namespace ops {

void StridedLoad::describe(Attributes& attributes) const {
  attributes("type", type)("offset", source.offset)("strides", source.strides);
}

Type StridedLoad::infer(Types /*in*/) const { return type; }

void StridedLoad::reference(Inputs in, Outputs out) const {
  copy_strided(type.shape, size_of(type.dtype()), {in[0].data, source.offset, source.strides},
               {out[0].data, 0, strides_of(type.shape)});
}

void StridedStore::describe(Attributes& attributes) const {
  attributes("length", length)("offset", target.offset)("strides", target.strides);
}

Type StridedStore::infer(Types in) const { return {in[0].dtype(), {length}}; }

void StridedStore::reference(Inputs in, Outputs out) const {
  copy_strided(in[0].shape(), size_of(in[0].dtype()), {in[0].data, 0, strides_of(in[0].shape())},
               {out[0].data, target.offset, target.strides});
}

}  // namespace ops

std::optional<ops::StridedSource> strided_source(const Node& node) {
  if (const auto* op = node.as<ops::Transpose>()) return op->source(node.operand(0).shape());
  if (const auto* op = node.as<ops::Slice>()) return op->source(node.operand(0).shape());
  if (const auto* op = node.as<ops::Broadcast>()) return op->source(node.operand(0).shape());
  if (const auto* op = node.as<ops::StridedLoad>()) return op->source;
  return std::nullopt;
}

}  // namespace twite
