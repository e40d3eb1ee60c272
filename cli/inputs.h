// Turns the INPUT arguments into a model's inputs.
#pragma once

#include <vector>

#include "options.h"

namespace twite::cli {

class Feed {
 public:
  enum class Missing : uint8_t { kRefuse, kSeed };  // What to do for an input without a file.

  Feed(const std::vector<TensorInfo>& inputs, const Options& options, Missing missing);

  std::span<const ConstView> views() const { return views_; }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
  std::vector<Tensor> tensors_;
  std::vector<ConstView> views_;
};

enum class FileKind : uint8_t { kArray, kArchive, kSound, kPicture, kRaw };

std::string extension_of(const std::string& path);  // In lower case.
FileKind kind_of(const std::string& path);          // By that.
Tensor read_input(const std::string& path, const TensorInfo& input, const PictureOptions& picture);

bool has_default_shape(const TensorInfo& input);

// The input's type with its default shape. Sizes that the model leaves open are 1, with a note.
Type assumed_type(const TensorInfo& input);

}  // namespace twite::cli
