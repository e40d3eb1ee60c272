// The functions that a model defines for itself.
#pragma once

#include <map>
#include <tuple>

#include "formats/onnx/proto.h"

namespace twite::onnx {

class Functions {
 public:
  explicit Functions(std::span<const proto::Function> functions);

  const proto::Function* called_by(const proto::Node& node) const;  // Null if it calls none.

  // The function's body with the caller's attributes filled in, and the inputs that the caller
  // leaves out absent.
  proto::Graph instantiate(const proto::Function& function, const proto::Node& caller);

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  std::map<Key, const proto::Function*> functions_;
  int64_t copied_nodes_ = 0;
};

}  // namespace twite::onnx
