#include "formats/tflite/file.h"

#include <algorithm>
#include <utility>

namespace twite::tflite {

Dims dims(const flatbuffers::Vector<int32_t>* vector) {
  Dims result;
  for (int32_t value : items(vector)) result.push_back(value);
  return result;
}

File::File(Source source) : source_(std::move(source)) {
  // A FlatBuffer ends before 2 GB. Whatever follows it is reached through data_of().
  const std::span<const std::byte> bytes = source_.file.bytes;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  require(schema::VerifyModelBuffer(verifier),
          "the file is truncated or damaged: its {} bytes are not a whole TFLite model",
          bytes.size());
  if (model().version() != 3) {
    unsupported("the file has TFLite schema version {}; only 3 is supported", model().version());
  }
}

std::span<const std::byte> File::data_of(const schema::Tensor& tensor) const {
  if (tensor.buffer() == 0) return {};
  const schema::Buffer& buffer = at(model().buffers(), tensor.buffer(), "buffer");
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
