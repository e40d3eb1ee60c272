// What a model remembers between runs: resource variables, and the state tensors of its layers.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "formats/tflite/file.h"

namespace twite::tflite {

struct Variable {
  Constant::Ptr initial;
  bool written = false;  // By any operator that has been read so far.
};

// Numbers all the variables of a file, so that subgraphs can pass them around as a list.
class Variables {
 public:
  explicit Variables(const File& file);

  // The type of a resource variable before its first assignment.
  static Type unassigned() { return {DType::kBool, Shape::filled(kMaxRank, 0)}; }

  size_t index_of(const schema::Tensor& tensor) const { return tensors_.at(&tensor); }
  size_t index_of(const schema::Operator& handle) const { return resources_.at(name_of(handle)); }

  std::vector<Variable> all;

 private:
  using Name = std::pair<std::string, std::string>;
  static Name name_of(const schema::Operator& handle);

  std::map<const schema::Tensor*, size_t> tensors_;
  std::map<Name, size_t> resources_;
};

}  // namespace twite::tflite
