// A value of a graph: an input, a constant or the result of a node.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "twite/type.h"

#pragma GCC visibility push(default)
namespace twite {

class Constant;
class Graph;
class Node;

// Operand `index` of `user`, or, without a user, output `index` of the graph.
struct Use {
  Node* user;
  int index;

  bool operator==(const Use&) const = default;
};

// A handle that lasts as long as its graph. A null one stands for an absent operand, and throws
// Error when asked anything.
class Value {
 public:
  Value() = default;
  explicit operator bool() const { return data_ != nullptr; }
  bool operator==(const Value&) const = default;

  const Type& type() const { return data().type; }
  const Element& element() const { return type().element; }
  DType dtype() const { return type().dtype(); }
  const Shape& shape() const;  // Throws unless the type is static.
  int rank() const { return shape().size(); }
  int64_t dim(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }

  Graph& graph() const { return *data().graph; }
  int id() const { return data().id; }  // Below graph().num_values().
  Node* producer() const { return data().producer; }
  const std::vector<Use>& uses() const { return data().uses; }

  // Set for a constant, and for every result that follows from constants alone.
  const std::shared_ptr<const Constant>& constant() const { return data().constant; }

 private:
  friend class Graph;

  struct Data {
    Graph* graph;
    int id;
    Type type;
    Node* producer = nullptr;
    std::shared_ptr<const Constant> constant;
    std::vector<Use> uses;
  };

  explicit Value(Data* data) : data_(data) {}
  [[noreturn]] static void missing();
  Data& data() const {
    if (data_ == nullptr) [[unlikely]] {
      missing();
    }
    return *data_;
  }

  Data* data_ = nullptr;
};

using Values = std::span<const Value>;

}  // namespace twite
#pragma GCC visibility pop
