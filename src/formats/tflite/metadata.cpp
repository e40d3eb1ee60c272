#include "formats/tflite/metadata.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "tflite_metadata_generated.h"

namespace twite::tflite {
namespace {

TensorMetadata metadata_of(const metadata::TensorMetadata& stored) {
  TensorMetadata result;
  for (const metadata::ProcessUnit* unit : items(stored.process_units())) {
    const metadata::NormalizationOptions* options = unit->options_as_NormalizationOptions();
    if (options == nullptr) continue;
    const std::vector<float> mean = items(options->mean());
    const std::vector<float> deviation = items(options->std());
    if (std::ranges::all_of(mean, [](float x) { return std::isfinite(x); }) &&
        std::ranges::all_of(deviation, [](float x) { return std::isnormal(x); })) {
      result = {mean, deviation};
    }
  }
  // There may be a list for each language, and the first is the default.
  for (const metadata::AssociatedFile* file : items(stored.associated_files())) {
    if (file->type() != metadata::AssociatedFileType::TENSOR_AXIS_LABELS) continue;
    result.labels_file = text(file->name());
    break;
  }
  return result;
}

void describe(std::vector<TensorInfo>& tensors,
              const std::vector<const metadata::TensorMetadata*>& stored) {
  if (stored.size() != tensors.size()) return;
  for (size_t i = 0; i < stored.size(); ++i) tensors[i].metadata = metadata_of(*stored[i]);
}

std::span<const std::byte> entry_named(const File& file, std::string_view name) {
  for (const schema::Metadata* entry : items(file.model().metadata())) {
    if (text(entry->name()) == name) return file.data_in(entry->buffer());
  }
  return {};
}

}  // namespace

std::unordered_set<const schema::Operator*> exact_operators(const File& file) {
  std::unordered_set<const schema::Operator*> found;
  std::array<uint32_t, 2> place{};
  for (auto list = entry_named(file, kExactOperators); list.size() >= sizeof place;
       list = list.subspan(sizeof place)) {
    std::memcpy(place.data(), list.data(), sizeof place);
    // Another tool may have edited the graph since, and any operator can run as exact.
    const auto* subgraphs = file.model().subgraphs();
    const auto* operators =
        subgraphs && place[0] < subgraphs->size() ? subgraphs->Get(place[0])->operators() : nullptr;
    if (operators && place[1] < operators->size()) found.insert(operators->Get(place[1]));
  }
  return found;
}

void read_metadata(const File& file, int64_t subgraph, Model& model) {
  const std::span<const std::byte> stored = entry_named(file, "TFLITE_METADATA");
  if (stored.size() < 8 || stored.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return;
  const std::vector<std::byte> bytes(stored.begin(), stored.end());  // Aligned.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!metadata::VerifyModelMetadataBuffer(verifier)) return;
  const auto subgraphs = items(metadata::GetModelMetadata(bytes.data())->subgraph_metadata());
  if (subgraph >= std::ssize(subgraphs)) return;
  describe(model.inputs, items(subgraphs[subgraph]->input_tensor_metadata()));
  describe(model.outputs, items(subgraphs[subgraph]->output_tensor_metadata()));
}

}  // namespace twite::tflite
