#define FLATBUFFERS_LOCALE_INDEPENDENT 0  // Or FlexBuffers would need a library to be linked.
#include "formats/tflite/custom_layer.h"

#include <flatbuffers/flexbuffers.h>

namespace twite::tflite {
namespace {

// Keys may share one long list, so a small map could otherwise unfold into a vast one.
constexpr size_t kMaxOptionBytes = 4096;

void add_scalar(CustomLayer::Attribute& attribute, const flexbuffers::Reference& value) {
  if (value.IsIntOrUint() || value.IsBool()) attribute.integers.push_back(value.AsInt64());
  if (value.IsNumeric() || value.IsBool()) attribute.reals.push_back(value.AsDouble());
  if (value.IsString()) attribute.strings.push_back(value.AsString().str());
}

CustomLayer::Attribute to_attribute(const flexbuffers::Reference& value) {
  CustomLayer::Attribute attribute;
  const auto add_all = [&](const auto& list) {
    for (size_t i = 0; i < list.size(); ++i) add_scalar(attribute, list[i]);
  };
  add_scalar(attribute, value);
  if (value.IsUntypedVector()) add_all(value.AsVector());
  if (value.IsTypedVector()) add_all(value.AsTypedVector());
  if (value.IsFixedTypedVector()) add_all(value.AsFixedTypedVector());
  return attribute;
}

}  // namespace

CustomLayer custom_layer(const schema::Operator& op, Types results) {
  CustomLayer layer{.results = {results.begin(), results.end()}};
  const flatbuffers::Vector<uint8_t>* stored = op.custom_options();
  if (stored == nullptr || stored->size() == 0) return layer;
  layer.options = std::as_bytes(std::span(stored->data(), stored->size()));
  if (stored->size() > kMaxOptionBytes) return layer;

  // The verifier of FlatBuffers 2.0 passes a key that never ends, so the copy ends them all.
  std::vector<uint8_t> aligned(stored->size() + 1);
  std::copy_n(stored->data(), stored->size(), aligned.begin());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(aligned.data(), stored->size(), &visited)) return layer;
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned.data(), stored->size()).AsMap();
  for (size_t i = 0; i < std::min(map.Keys().size(), map.size()); ++i) {
    layer.attributes.emplace(map.Keys()[i].AsKey(), to_attribute(map.Values()[i]));
  }
  return layer;
}

}  // namespace twite::tflite
