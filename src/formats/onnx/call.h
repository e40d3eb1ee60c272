// What an operator's reader sees of a node.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/onnx/proto.h"
#include "twite/graph.h"

namespace twite::onnx {

class Scope;

// Hands out a node's attributes, and remembers which: one that no reader asked for may change the
// result, so it makes the node a blocker. Without a fallback, an attribute is required.
class Call {
 public:
  Call(const proto::Node& node, const Scope& scope);

  int64_t opset() const;
  int num_inputs() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int index) const { return index < num_inputs() && !node_.inputs[index].empty(); }
  int num_outputs() const { return static_cast<int>(node_.outputs.size()); }
  bool has(std::string_view name) const;
  bool is_narrow(size_t input) const;  // Whether it was widened from a NarrowType.

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  float real(std::string_view name, std::optional<float> fallback = {});
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {});
  Constant::Ptr tensor(std::string_view name);
  std::shared_ptr<const Graph> subgraph(std::string_view name);  // See Scope::subgraph.
  const proto::Graph& graph(std::string_view name);              // As the file declares it.
  DType dtype(std::string_view name);                            // Unknown if absent or zero.

  // Lists are empty if absent.
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  proto::Names texts(std::string_view name);
  Dims dims(std::string_view name) { return Dims(integers(name)); }

  // The position of a string among `options`, as a T. The first is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::string_view> options) {
    return static_cast<T>(position(name, options));
  }

  // For attributes that make no difference to what Twite computes.
  void ignore(std::initializer_list<std::string_view> names);
  void require_all_read() const;

 private:
  const proto::Attribute* find(std::string_view name);
  template <class T>
  const std::vector<T>* list(std::string_view name, std::vector<T> proto::Attribute::* field);
  template <class T>
  T single(std::string_view name, std::vector<T> proto::Attribute::* field,
           std::optional<T> fallback);
  int position(std::string_view name, std::initializer_list<std::string_view> options);

  const proto::Node& node_;
  const Scope& scope_;
  std::vector<bool> read_;
};

}  // namespace twite::onnx
