// One operator on the caller's own memory, with the kernels that sessions use.
#pragma once

#include <functional>
#include <initializer_list>
#include <vector>

#include "twite/context.h"
#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {

// What an operator is told of a tensor before it runs.
struct TensorSpec {
  TensorSpec() = default;  // An absent operand, or an output that is dense and inferred.

  // Element i lies `first` + i . `steps` elements into its memory. No steps mean dense rows.
  TensorSpec(Type tensor, const Dims& steps = {}, int64_t first = 0)
      : type(std::move(tensor)), strides(steps), offset(first) {}
  TensorSpec(const Element& element, const Shape& shape, const Dims& steps = {}, int64_t first = 0)
      : TensorSpec({element, shape}, steps, first) {}

  // A constant, such as weights, which is packed once and is not passed to a run. Its data must not
  // change while the operator lives.
  TensorSpec(Tensor tensor) : type(tensor.type), constant(Constant::of(std::move(tensor))) {}

  size_t bytes() const;  // From the start of its memory to the end of its last element.

  Type type = Type::unknown();
  Dims strides;
  int64_t offset = 0;
  Constant::Ptr constant;
};

// What to compute: any operator, or a function that builds it from its operands.
class Computation {
 public:
  Computation(const Op& op);
  template <class T>
    requires requires { T::kName; }
  Computation(T op) : Computation(Op(std::move(op))) {}

  template <class Build>
    requires std::is_invocable_v<Build, Values>
  Computation(Build build)
      : build_([build = std::move(build)](Graph& /*graph*/, Values operands) {
          return std::vector<Value>{build(operands)};
        }) {}

  // For one that may have no operand to find the graph by.
  template <class Build>
    requires std::is_invocable_v<Build, Graph&, Values> && (!std::same_as<Build, Computation>)
  Computation(Build build) : build_(std::move(build)) {}

  std::vector<Value> operator()(Graph& graph, Values operands) const {
    return build_(graph, operands);
  }

 private:
  std::function<std::vector<Value>(Graph&, Values)> build_;
};

struct Request {
  Computation computation;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;  // May be left out. A type, where one is given, is checked.
};

struct Status {
  std::string reason;  // Empty if all is well.

  explicit operator bool() const { return reason.empty(); }
};

// A request made ready to run. Immutable and cheap to copy.
class Operator {
 public:
  // Whether configure() would accept the request. It packs and compiles nothing.
  static Status validate(const Context& context, const Request& request);

  // Infers the outputs, picks kernels and packs weights. Throws what validate() would report.
  static Operator configure(const Context& context, const Request& request);

  const std::vector<TensorSpec>& inputs() const;  // Those that a run takes: no constants.
  const std::vector<TensorSpec>& outputs() const;
  size_t scratch_bytes() const;
  const PlanInfo& plan() const;

  // Allocates nothing. Threads may call it at once, each with its own outputs and scratch memory,
  // at any alignment on the host; they take turns on a context's queue or its several threads.
  // The stretches of memory that are written may overlap no other, except that an element-wise
  // operator's output may be exactly one of its inputs.
  void run(std::span<const ConstMemory> inputs, std::span<const Memory> outputs,
           Memory scratch = {}) const;
  void run(std::initializer_list<ConstMemory> inputs, std::initializer_list<Memory> outputs,
           Memory scratch = {}) const {
    run(std::span(inputs.begin(), inputs.end()), std::span(outputs.begin(), outputs.end()),
        scratch);
  }

 private:
  struct Impl;
  explicit Operator(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace twite
#pragma GCC visibility pop
