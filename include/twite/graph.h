// The graph IR, which importers, passes and back ends all share.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "twite/constant.h"
#include "twite/op.h"
#include "twite/value.h"

#pragma GCC visibility push(default)
namespace twite {

// A layer of the source model.
struct Layer {
  std::string name;
  std::string op;  // In the source format's words, such as "Conv, opset 13".

  bool operator==(const Layer&) const = default;
};

// Where a node came from. Nodes that replace it inherit this.
struct Origin {
  std::vector<Layer> layers;

  // The node is a float step inside an integer operator. It runs on its reference kernel on
  // every back end, so that the operator's bytes never vary.
  bool exact = false;
};

class Node {
 public:
  const Op& op() const { return op_; }
  template <class T>
  const T* as() const {
    return op_.as<T>();
  }

  const std::vector<Value>& operands() const { return operands_; }
  const std::vector<Value>& results() const { return results_; }
  Value operand(size_t index) const {  // Null past the last one.
    return index < operands_.size() ? operands_[index] : Value();
  }
  Value result(size_t index = 0) const { return results_.at(index); }
  const std::shared_ptr<const Origin>& origin() const { return origin_; }  // Never null.
  bool is_exact() const { return origin_->exact; }

  // Whether this is a primitive with static types, as passes and back ends require.
  bool is_static() const { return is_static_; }

  // The operands whose contents a composite is waiting for.
  const std::vector<int>& needed() const { return needed_; }

  bool is_erased() const { return is_erased_; }

 private:
  friend class Graph;

  Node(Op op, std::shared_ptr<const Origin> origin)
      : op_(std::move(op)), origin_(std::move(origin)) {}

  Op op_;
  std::shared_ptr<const Origin> origin_;
  std::vector<Value> operands_;
  std::vector<Value> results_;
  std::vector<int> needed_;
  std::list<Node>::iterator position_;
  bool is_static_ = false;
  bool is_erased_ = false;
};

// Nodes in an order in which they can run. Types are inferred as nodes are added; the results of
// a node whose operands are not yet static stay unknown until the graph is specialised.
class Graph {
 public:
  static constexpr int kMaxValues = 1 << 21;  // Inputs, constants and results, erased ones too.

  Graph();
  Graph(const Graph&) = delete;  // Values point at their graph.
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  Value add_input(Type type);
  Value add_constant(Constant::Ptr constant);
  Value add_constant(Tensor tensor) { return add_constant(Constant::of(std::move(tensor))); }
  void add_output(Value value);

  // Adds a node, or what a composite expands to. Null operands at the end are dropped.
  std::vector<Value> add(const Op& op, std::vector<Value> operands);

  // Adds a copy of `source` that reads `inputs`, and returns what stands for its outputs.
  std::vector<Value> append(const Graph& source, Values inputs);

  // Redirects every use of `value`, except those by the node that makes `replacement`.
  void replace(Value value, Value replacement);
  void set_operand(Node& node, int index, Value value);

  // Erases a node whose results are unused. Pointers to it stay valid.
  void erase(Node& node);
  void erase_unused();

  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Value>& outputs() const { return outputs_; }
  const std::list<Node>& nodes() const { return nodes_; }
  std::list<Node>& nodes() { return nodes_; }
  int num_values() const { return static_cast<int>(values_.size()); }
  const Digest& identity() const { return identity_; }

  // While it lives, new nodes get `origin`, and go in front of `before` if that is given.
  class Scope {
   public:
    Scope(Graph& graph, std::shared_ptr<const Origin> origin, Node* before = nullptr);
    Scope(Graph& graph, Node& before) : Scope(graph, before.origin(), &before) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Graph& graph_;
    std::shared_ptr<const Origin> outer_origin_;
    std::list<Node>::iterator outer_cursor_;
  };
  const std::shared_ptr<const Origin>& origin() const { return origin_; }

 private:
  Value add_value(Type type);
  Node& add_node(const Op& op, std::vector<Value> operands, Types results);
  Node& add_pending(const Op& op, std::vector<Value> operands);
  std::vector<Value> add_primitive(const Op& op, std::vector<Value> operands);
  std::vector<Value> add_composite(const Op& op, std::vector<Value> operands);

  Digest identity_ = Digest::unique();
  std::deque<Value::Data> values_;
  std::list<Node> nodes_;
  std::list<Node> erased_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  std::list<Node>::iterator cursor_ = nodes_.end();
  std::shared_ptr<const Origin> origin_;
};

// Adds a node with one result to the graph of its first operand.
Value emit(const Op& op, std::vector<Value> operands);

// The contents of a value, for a composite whose expansion depends on them. If they are not
// constant the expansion is abandoned, and tried again when a run has computed them.
Tensor known(Value value);
std::vector<int64_t> known_integers(Value value);
Dims known_dims(Value value);
int64_t known_integer(Value value);              // Of a value with one element.
double known_real(Value value);                  // Likewise.
void need(std::initializer_list<Value> values);  // Asks for several at once; skips null ones.

// A copy of `source` for inputs of these types, with every composite expanded that now can be.
// An input with an entry in `contents` becomes that constant.
std::unique_ptr<Graph> specialize(const Graph& source, Types inputs,
                                  std::span<const Constant::Ptr> contents = {});

// The part of `source` that computes `outputs` from `inputs`, which may be any of its values.
std::unique_ptr<Graph> extract(const Graph& source, Values inputs, Values outputs);

// Throws if order, use lists or types are inconsistent.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);
std::string to_string(const Layer& layer);  // node "conv1" (Conv, opset 13)
std::string to_string(const Node& node);    // Its first source layer, or else its operator.

}  // namespace twite
#pragma GCC visibility pop
