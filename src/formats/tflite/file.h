// A verified TFLite or circle file, and checked access to what its tables point at.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "formats/importer.h"
#include "tflite_generated.h"

namespace twite::tflite {

using Code = schema::BuiltinOperator;

// Any vector or string may be absent from a file, which means that it is empty.
template <class T>
auto items(const flatbuffers::Vector<T>* vector) {
  std::vector<typename flatbuffers::Vector<T>::return_type> result(vector ? vector->size() : 0);
  if constexpr (std::is_same_v<T, int64_t>) {  // The verifier lets them lie on any fourth byte.
    if (!result.empty()) std::memcpy(result.data(), vector->Data(), result.size() * sizeof(T));
  } else {
    for (uint32_t i = 0; i < result.size(); ++i) result[i] = vector->Get(i);
  }
  return result;
}
inline std::string text(const flatbuffers::String* string) { return string ? string->str() : ""; }
Dims dims(const flatbuffers::Vector<int32_t>* vector);

// Follows an index that the file gives, to one of its `what`.
template <class T>
const T& at(const flatbuffers::Vector<flatbuffers::Offset<T>>* vector, int64_t index,
            std::string_view what) {
  const int64_t size = vector ? vector->size() : 0;
  require(index >= 0 && index < size, "the file is damaged: it refers to {} {}, but has {}", what,
          index, size);
  return *vector->Get(static_cast<uint32_t>(index));
}

class File {
 public:
  static constexpr const char* kCircleIdentifier = "CIR0";
  static constexpr size_t kAttentionCaches[] = {8, 9};  // Among the operands of circle's ATTENTION.

  explicit File(Source source);  // Throws if the FlatBuffer is not sound.

  bool is_circle() const { return is_circle_; }

  const schema::Model& model() const { return *schema::GetModel(source_.file.bytes.data()); }
  const Source& source() const { return source_; }

  // Empty unless the tensor is a constant.
  std::span<const std::byte> data_of(const schema::Tensor& tensor) const {
    return data_in(tensor.buffer());
  }
  std::span<const std::byte> data_in(uint32_t buffer_index) const;

  Code code_of(const schema::Operator& op) const;  // circle's own are negative.

  // Whether the tensor keeps its value from run to run.
  bool is_variable(const schema::Tensor& tensor) const {
    return tensor.is_variable() || caches_.contains(&tensor);
  }

  // Whether the data is in another file (TFLite) or compressed (circle).
  bool is_encoded(const schema::Tensor& tensor) const;

 private:
  bool is_set(const void* table, flatbuffers::voffset_t field, size_t size) const;
  void check_circle(const schema::SubGraph& subgraph, flatbuffers::Verifier& verifier);

  Source source_;
  bool is_circle_;
  std::unordered_set<const schema::Tensor*> caches_;  // ATTENTION's, unless they are inputs.
};

}  // namespace twite::tflite
