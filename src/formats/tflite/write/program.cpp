#include "formats/tflite/write/program.h"

#include <algorithm>

#include "formats/tflite/metadata.h"

namespace twite::tflite::writer {
namespace {

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kBufferAlignment = 16;

// A FlatBuffer ends at 2 GB, and the tables that follow the data need room too.
constexpr size_t kMaxDataBytes = FLATBUFFERS_MAX_BUFFER_SIZE - (size_t{1} << 27U);

}  // namespace

uint32_t Program::buffer(std::span<const std::byte> bytes) {
  if (bytes.empty()) return 0;
  const Digest digest = Digest().with(bytes);
  const auto [entry, is_new] =
      buffer_indices_.try_emplace({digest.high, digest.low}, buffers_.size());
  if (!is_new) return entry->second;
  if (bytes.size() + builder_.GetSize() > kMaxDataBytes) {
    unsupported("the weights do not fit the 2 GB that a file of this format holds");
  }
  builder_.ForceVectorAlignment(bytes.size(), 1, kBufferAlignment);
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  buffers_.push_back(schema::CreateBuffer(builder_, builder_.CreateVector(data, bytes.size())));
  return entry->second;
}

uint32_t Program::operator_code(Code code, int version, const std::string& custom_name) {
  const std::tuple wanted(code, version, custom_name);
  const auto index = std::find(codes_.begin(), codes_.end(), wanted) - codes_.begin();
  if (index == std::ssize(codes_)) codes_.push_back(wanted);
  return static_cast<uint32_t>(index);
}

int Program::reserve_subgraph() {
  subgraphs_.emplace_back();
  return static_cast<int>(subgraphs_.size()) - 1;
}

void Program::mark_exact(int subgraph, size_t op) {
  exact_.insert(exact_.end(), {static_cast<uint32_t>(subgraph), static_cast<uint32_t>(op)});
}

std::string Program::unique_name(const std::string& wanted) {
  std::string name = wanted;
  while (!names_.try_emplace(name, 0).second) name = formatted("{}~{}", wanted, ++names_[wanted]);
  return name;
}

void Program::block(const Node& node, const std::string& reason) {
  const std::vector<Layer>& layers = node.origin()->layers;
  const Layer layer = layers.empty() ? Layer{"", std::string(node.op().name())} : layers.front();
  if (blocked_layers_.emplace(layer.name, layer.op).second) blockers_.push_back({layer, reason});
}

Offset<schema::SignatureDef> Program::signature(const Model& model) {
  const auto maps = [&](std::span<const TensorInfo> infos, std::span<const int32_t> tensors) {
    std::vector<Offset<schema::TensorMap>> result;
    for (size_t i = 0; i < infos.size(); ++i) {
      const std::string& key = infos[i].alias.empty() ? infos[i].name : infos[i].alias;
      result.push_back(schema::CreateTensorMap(builder_, builder_.CreateString(key), tensors[i]));
    }
    return builder_.CreateVector(result);
  };
  const auto inputs = maps(model.inputs, subgraphs_[0].inputs);
  const auto outputs = maps(model.outputs, subgraphs_[0].outputs);
  const std::string key = model.signature.empty() ? "serving_default" : model.signature;
  return schema::CreateSignatureDef(builder_, inputs, outputs, builder_.CreateString(key));
}

Exported Program::finish(const Model& model) && {
  if (is_blocked()) return {.blockers = std::move(blockers_)};
  std::vector<Offset<schema::OperatorCode>> codes;
  for (const auto& [code, version, custom_name] : codes_) {
    const auto in_one_byte =
        static_cast<int8_t>(std::min(code, Code::PLACEHOLDER_FOR_GREATER_OP_CODES));
    codes.push_back(schema::CreateOperatorCodeDirect(
        builder_, in_one_byte, custom_name.empty() ? nullptr : custom_name.c_str(), version, code));
  }
  std::vector<Offset<schema::SubGraph>> subgraphs;
  for (const StoredSubgraph& subgraph : subgraphs_) subgraphs.push_back(subgraph.table);
  const std::vector signatures{signature(model)};
  std::vector<Offset<schema::Metadata>> metadata;
  if (const uint32_t list = buffer(std::as_bytes(std::span(exact_)))) {
    metadata.push_back(schema::CreateMetadataDirect(builder_, kExactOperators, list));
  }
  builder_.Finish(
      schema::CreateModelDirect(builder_, is_circle_ ? 0 : kSchemaVersion, &codes, &subgraphs,
                                "Written by Twite", &buffers_, nullptr, &metadata, &signatures),
      is_circle_ ? File::kCircleIdentifier : schema::ModelIdentifier());
  return {{reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()}};
}

}  // namespace twite::tflite::writer
