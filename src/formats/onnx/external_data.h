// The files beside a model that hold its tensors' data.
#pragma once

#include <map>
#include <string>

#include "formats/importer.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // The constant that a tensor's external_data entries describe. Each file is mapped once.
  Constant::Ptr constant(const Type& type, std::span<const proto::Entry> entries);

  std::vector<std::string> paths() const;  // Of the files that were opened.

 private:
  const Source& open(std::string_view location);

  std::string model_path_;
  std::map<std::string, Source> files_;  // By real path.
};

}  // namespace twite::onnx
