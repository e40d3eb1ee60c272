#include "formats/tflite/file.h"

#include <algorithm>
#include <utility>

#include "circle_generated.h"

namespace twite::tflite {
namespace {

// Where the dialects give one field number different types.
constexpr flatbuffers::voffset_t kDataFormatField = 5;  // Of a subgraph.
constexpr flatbuffers::voffset_t kEncodingField = 10;   // Of a tensor.

}  // namespace

Dims dims(const flatbuffers::Vector<int32_t>* vector) {
  Dims result;
  for (int32_t value : items(vector)) result.push_back(value);
  return result;
}

File::File(Source source)
    : source_(std::move(source)),
      is_circle_(flatbuffers::BufferHasIdentifier(source_.file.bytes.data(), kCircleIdentifier)) {
  // A FlatBuffer ends before 2 GB. Whatever follows it is reached through data_of().
  const std::span<const std::byte> bytes = source_.file.bytes;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  require(verifier.VerifyBuffer<schema::Model>(nullptr),
          "the file is truncated or damaged: its {} bytes are not a whole {} model", bytes.size(),
          is_circle_ ? "circle" : "TFLite");
  if (is_circle_) {
    for (const auto* subgraph : items(model().subgraphs())) check_circle(*subgraph, verifier);
  } else if (model().version() != 3) {
    unsupported("the file has TFLite schema version {}; only 3 is supported", model().version());
  }
}

// Checks what the TFLite schema does not describe, and finds the caches.
void File::check_circle(const schema::SubGraph& subgraph, flatbuffers::Verifier& verifier) {
  if (is_set(&subgraph, kDataFormatField, 1)) {
    unsupported("the file's data format is channels-first; only channels-last is supported");
  }
  for (const schema::Operator* op : items(subgraph.operators())) {
    const auto tag = static_cast<circle::BuiltinOptions>(op->builtin_options_type());
    require(circle::VerifyBuiltinOptions(verifier, op->builtin_options(), tag),
            "the file is damaged: an operator's options are not whole");
    if (code_of(*op) != static_cast<Code>(circle::BuiltinOperator::ATTENTION)) continue;
    const std::vector<int32_t> operands = items(op->inputs());
    for (const size_t cache : kAttentionCaches) {
      if (cache < operands.size())
        caches_.insert(&at(subgraph.tensors(), operands[cache], "tensor"));
    }
  }
  for (int32_t input : items(subgraph.inputs())) {
    caches_.erase(&at(subgraph.tensors(), input, "tensor"));
  }
}

// Old files have only the one-byte code, and new ones put 127 there if theirs does not fit.
Code File::code_of(const schema::Operator& op) const {
  const auto& entry = at(model().operator_codes(), op.opcode_index(), "operator code");
  const auto narrow = static_cast<Code>(entry.deprecated_builtin_code());
  if (is_circle_ && narrow < Code::ADD) return narrow;
  const Code code = std::max(narrow, entry.builtin_code());
  require(code >= Code::ADD, "the file is damaged: operator code {} is not TFLite's",
          static_cast<int>(code));
  return code;
}

bool File::is_encoded(const schema::Tensor& tensor) const {
  return is_set(&tensor, kEncodingField, is_circle_ ? 1 : 4);
}

// Whether a scalar field that the verifier has not seen is there, and is not zero.
bool File::is_set(const void* table, flatbuffers::voffset_t field, size_t size) const {
  const size_t offset = static_cast<const flatbuffers::Table*>(table)->GetOptionalFieldOffset(
      flatbuffers::FieldIndexToOffset(field));
  if (offset == 0) return false;
  const std::span<const std::byte> bytes = source_.file.bytes;
  const auto rest = bytes.subspan(static_cast<const std::byte*>(table) - bytes.data());
  require(offset + size <= rest.size(), "the file is damaged: a field lies past its end");
  const auto value = rest.subspan(offset, size);
  return std::any_of(value.begin(), value.end(), [](std::byte b) { return b != std::byte{0}; });
}

std::span<const std::byte> File::data_in(uint32_t buffer_index) const {
  if (buffer_index == 0) return {};
  const schema::Buffer& buffer = at(model().buffers(), buffer_index, "buffer");
  if (buffer.offset() > 1) {
    const std::span<const std::byte> bytes = source_.file.bytes;
    require(buffer.offset() <= bytes.size() && buffer.size() <= bytes.size() - buffer.offset(),
            "the file is truncated or damaged: it ends before the {} bytes at offset {}",
            buffer.size(), buffer.offset());
    return bytes.subspan(buffer.offset(), buffer.size());
  }
  if (buffer.data() == nullptr) return {};
  return std::as_bytes(std::span(buffer.data()->data(), buffer.data()->size()));
}

}  // namespace twite::tflite
