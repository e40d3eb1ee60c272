// An operator: any struct of attributes with a name and one of three behaviours.
//
//   static constexpr std::string_view kName = "average_pool";
//   static constexpr Traits kTraits = {...};      // Optional: one operand by default.
//   void describe(Attributes&) const;             // Every attribute, if it has any.
//
// A primitive has a shape rule and a reference kernel. Both see only static types.
//   Type infer(Types) const;                      // Or std::vector<Type>. Throws on bad operands.
//   void reference(Inputs, Outputs) const;        // Never called when all outputs are empty.
//   int num_results() const;                      // Only with several results.
//   int64_t multiply_adds(Types, const Type& result) const;  // Optional, for profiles.
//
// A composite stands for other operators, and is replaced by them once its operands' types, and
// any contents that it asks for with known(), are known. Absent operands are null values.
//   int num_results() const;
//   std::vector<Value> expand(Graph&, Values) const;
//
// A dynamic operator learns the shapes of its results only by computing them.
//   int num_results() const;
//   std::vector<Tensor> evaluate(Inputs, GraphRunner&) const;
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "twite/tensor.h"
#include "twite/value.h"

#pragma GCC visibility push(default)
namespace twite {

using Types = std::span<const Type>;
using Inputs = std::span<const ConstView>;
using Outputs = std::span<const View>;

// Collects an operator's attributes as text, which both prints and identifies it.
class Attributes {
 public:
  template <class T>
  Attributes& operator()(std::string_view name, const T& value) {
    return append(name, detail::stringify(value));
  }
  // Leaves out an attribute that has its usual value.
  template <class T>
  Attributes& operator()(std::string_view name, const T& value,
                         const std::type_identity_t<T>& usual) {
    return value == usual ? *this : (*this)(name, value);
  }
  template <class T>
  Attributes& operator()(std::string_view name, const std::optional<T>& value) {
    return value ? (*this)(name, *value) : *this;
  }
  // An enumerator, given the names of all of them in order.
  template <class Enum>
  Attributes& choice(std::string_view name, Enum value, std::initializer_list<const char*> names) {
    return append(name, names.begin()[static_cast<size_t>(value)]);
  }
  Attributes& subgraph(std::string_view name, const Graph& graph);

  const std::string& text() const { return text_; }
  const std::vector<const Graph*>& subgraphs() const { return subgraphs_; }

 private:
  Attributes& append(std::string_view name, std::string_view value);

  std::string text_;
  std::vector<const Graph*> subgraphs_;
};

struct Traits {
  static constexpr int kAny = 1 << 30;

  int min_operands = 1;
  int max_operands = min_operands;
  bool elementwise = false;    // Each output element depends on one of each broadcast operand.
  bool moves_data = false;     // Elements are rearranged, never computed.
  bool keeps_bytes = false;    // The result is the operand's memory under another type.
  bool any_alignment = false;  // Its kernel only copies bytes, so operands may lie anywhere.
  bool pure = true;            // The same operands always give the same results.

  // On constants, it is computed only when the result is read, and the cache knows that result by
  // the operator's name and attributes. Only for code that cannot change while the library stays.
  bool lazy = false;

  // Whether the result can share the operand's memory. A wider type could be misaligned there.
  bool aliases(DType operand, DType result) const {
    return keeps_bytes && size_of(result) <= size_of(operand);
  }
};

// Runs the subgraphs of a dynamic operator.
class GraphRunner {
 public:
  // The results last until the next run of the same graph, and may be that run's inputs.
  virtual std::span<const ConstView> run(const Graph& graph, Inputs inputs) = 0;

 protected:
  ~GraphRunner() = default;
};

// Holds any operator. Immutable and cheap to copy.
class Op {
 public:
  enum class Kind : uint8_t { kPrimitive, kComposite, kDynamic };

  template <class T>
    requires requires { T::kName; }
  Op(T op) : Op(std::unique_ptr<const Interface>(new Holder<T>(std::move(op)))) {}

  std::string_view name() const { return self_->name; }
  Kind kind() const { return self_->kind; }
  const Traits& traits() const { return self_->traits; }
  Attributes attributes() const;

  template <class T>
  const T* as() const {
    return self_->type == &kTag<T> ? &static_cast<const Holder<T>&>(*self_).op : nullptr;
  }

  std::vector<Type> infer(Types operands) const { return self_->infer(operands); }
  void reference(Inputs inputs, Outputs outputs) const { self_->reference(inputs, outputs); }
  int64_t multiply_adds(Types operands, const Type& result) const {
    return self_->multiply_adds(operands, result);
  }
  int num_results() const { return self_->num_results(); }
  std::vector<Value> expand(Graph& graph, Values operands) const {
    return self_->expand(graph, operands);
  }
  std::vector<Tensor> evaluate(Inputs inputs, GraphRunner& runner) const {
    return self_->evaluate(inputs, runner);
  }

 private:
  template <class T>
  static inline char kTag = 0;  // Its address tells the types apart.

  struct Interface {
    virtual ~Interface() = default;
    virtual void describe(Attributes&) const = 0;
    virtual std::vector<Type> infer(Types) const = 0;
    virtual void reference(Inputs, Outputs) const = 0;
    virtual int64_t multiply_adds(Types, const Type&) const = 0;
    virtual int num_results() const = 0;
    virtual std::vector<Value> expand(Graph&, Values) const = 0;
    virtual std::vector<Tensor> evaluate(Inputs, GraphRunner&) const = 0;

    std::string_view name;
    const void* type = nullptr;
    Kind kind = Kind::kPrimitive;
    Traits traits;
  };

  template <class T>
  struct Holder final : Interface {
    static constexpr bool kComposite = requires { &T::expand; };
    static constexpr bool kDynamic = requires { &T::evaluate; };
    static constexpr bool kPrimitive = !kComposite && !kDynamic;

    static_assert(
        !kPrimitive || std::is_empty_v<T> || requires { &T::describe; },
        "without describe(), nodes that differ in their attributes would be merged");

    explicit Holder(T attributes) : op(std::move(attributes)) {
      name = T::kName;
      type = &kTag<T>;
      kind = kComposite ? Kind::kComposite : kDynamic ? Kind::kDynamic : Kind::kPrimitive;
      if constexpr (requires { T::kTraits; }) traits = T::kTraits;
    }
    void describe([[maybe_unused]] Attributes& attributes) const override {
      if constexpr (requires { &T::describe; }) op.describe(attributes);
    }
    std::vector<Type> infer([[maybe_unused]] Types operands) const override {
      if constexpr (kPrimitive) return {op.infer(operands)};
      return {};
    }
    void reference([[maybe_unused]] Inputs in, [[maybe_unused]] Outputs out) const override {
      if constexpr (kPrimitive) op.reference(in, out);
    }
    int64_t multiply_adds([[maybe_unused]] Types operands,
                          [[maybe_unused]] const Type& result) const override {
      if constexpr (requires { &T::multiply_adds; }) return op.multiply_adds(operands, result);
      return 0;
    }
    int num_results() const override {
      if constexpr (requires { &T::num_results; }) return op.num_results();
      return 1;
    }
    std::vector<Value> expand([[maybe_unused]] Graph& graph,
                              [[maybe_unused]] Values operands) const override {
      if constexpr (kComposite) return op.expand(graph, operands);
      return {};
    }
    std::vector<Tensor> evaluate([[maybe_unused]] Inputs inputs,
                                 [[maybe_unused]] GraphRunner& runner) const override {
      if constexpr (kDynamic) return op.evaluate(inputs, runner);
      return {};
    }

    T op;
  };

  explicit Op(std::unique_ptr<const Interface> self);

  std::shared_ptr<const Interface> self_;
};

std::string to_string(const Op& op);

}  // namespace twite
#pragma GCC visibility pop
