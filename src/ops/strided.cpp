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

std::optional<Dims> reshaped_strides(const Shape& from, const Dims& strides, const Shape& to) {
  Dims result = Dims::filled(to.size(), 0);
  int64_t left = 1, stride = 0;  // An evenly spaced run of elements that no axis has taken yet.
  for (int axis = to.size() - 1, next = from.size() - 1; axis >= 0; --axis) {
    for (; left % to[axis] != 0; left *= from[next--]) {
      if (left == 1) stride = strides[next];
      if (from[next] > 1 && strides[next] != stride * left) return std::nullopt;
    }
    result[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return result;
}

namespace {

Dims stretched(const Shape& from, const Dims& strides, const Shape& to) {
  Dims result = Dims::filled(to.size(), 0);
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] > 1) result[axis + to.size() - from.size()] = strides[axis];
  }
  return result;
}

std::optional<StridedTensor> view_of_load(Value value) {
  const Node* node = value.producer();
  if (node == nullptr || value.type().elements() == 0) return std::nullopt;
  if (const auto* op = node->as<ops::StridedLoad>()) return {{node->operand(0), op->source}};
  if (!node->as<ops::Reshape>() && !strided_source(*node)) return std::nullopt;
  std::optional<StridedTensor> view = view_of_load(node->operand(0));
  if (!view) return std::nullopt;

  const Shape& from = node->operand(0).shape();
  const Dims outer = view->at.strides;
  Dims& strides = view->at.strides;
  if (const auto* transpose = node->as<ops::Transpose>()) {
    for (int axis = 0; axis < from.size(); ++axis) strides[axis] = outer[transpose->order[axis]];
  } else if (const auto* slice = node->as<ops::Slice>()) {
    for (int axis = 0; axis < from.size(); ++axis) {
      view->at.offset += slice->starts[axis] * outer[axis];
      strides[axis] *= slice->sizes[axis] > 1 ? slice->steps[axis] : 0;
    }
  } else if (node->as<ops::Broadcast>()) {
    strides = stretched(from, outer, value.shape());
  } else if (const std::optional<Dims> same = reshaped_strides(from, outer, value.shape())) {
    strides = *same;
  } else {
    return std::nullopt;
  }
  return view;
}

}  // namespace

StridedTensor where_is(Value value, const Shape& shape) {
  StridedTensor tensor =
      view_of_load(value).value_or(StridedTensor{value, {0, strides_of(value.shape())}});
  tensor.at.strides = stretched(value.shape(), tensor.at.strides, shape);
  return tensor;
}

std::optional<StridedTensor> copied_by(const Node& node) {
  if (node.as<ops::StridedStore>()) return where_is(node.operand(0));
  const std::optional<ops::StridedSource> source = strided_source(node);
  if (!source) return std::nullopt;
  return view_of_load(node.result()).value_or(StridedTensor{node.operand(0), *source});
}

}  // namespace twite
