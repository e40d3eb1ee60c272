// The form that an operator of the IR takes in the file: one function for each.
//
// A function returns what stands for the node's results. It builds them from builtins, and from
// other operators of the IR, which are written in turn. It throws if the node cannot be expressed.
#pragma once

#include "formats/tflite/write/subgraph.h"
#include "twite/ops.h"

namespace twite::tflite::writer {

// Sets of element types, as kernels take them.
enum Kinds : uint16_t {
  kFloat = 1U << 0U,
  kInt32 = 1U << 1U,
  kInt64 = 1U << 2U,
  kBools = 1U << 3U,
  kBytes = 1U << 4U,   // Plain int8 and uint8.
  kShorts = 1U << 5U,  // Plain int16.
  kQInt8 = 1U << 6U,   // These three are quantized per tensor,
  kQUint8 = 1U << 7U,
  kQInt16 = 1U << 8U,  // and this one around zero.
  kInts = kInt32 | kInt64,
  kQBytes = kQInt8 | kQUint8,
  kQuantized = kQBytes | kQInt16,
};
bool is_among(const Element& element, unsigned kinds);

// Whether two clamps leave the same values of `element`.
bool same_effect(const Clamp& a, const Clamp& b, const Element& element);

// Whether it is a float, or quantized as kernels whose results lie in [low, high] prescribe.
bool spans(const Element& element, float low, float high);

// The pool as a depthwise convolution, which may be dilated and may change the scale.
Value mean_of_all_taps(const ops::AveragePool& op, Value x, const Geometry& g);

// uint8 for int8 and the reverse, with zero points that keep the real values.
Element twin(const Element& element);

// The scales or zero points of `element`, as f32 that broadcast against `beside`.
template <class T>
Value along_axis(Value beside, const Element& element, const std::vector<T>& numbers) {
  const Shape ones = Shape::filled(beside.rank(), 1);
  const Shape shape =
      element.per_axis() ? ones.with(element.quantization()->axis, std::ssize(numbers)) : Shape();
  return beside.graph().add_constant(Tensor::from_reals(
      {DType::kF32, shape}, std::vector<double>(numbers.begin(), numbers.end())));
}

// A node that is being written.
struct Step {
  Subgraph& subgraph;
  const Node& node;
  Op (*with_output)(const Op& op, const std::optional<Element>& output);

  Value operator[](size_t index) const { return node.operand(index); }  // Null past the last.
  const Type& type() const { return node.result().type(); }
  const Element& output() const { return type().element; }
  bool is_circle() const { return subgraph.program().is_circle(); }

  // A builtin that gives the node's result.
  Value as(Code code, std::vector<Value> operands, Options options = {}, int version = 1) const;

  // Likewise, with a clamp: fused, if `options` can name it, and otherwise as a step of its own.
  Value activated(Code code, std::vector<Value> operands, const Clamp& limits,
                  const std::function<Options(Activation)>& options, int version = 1) const;

  // Whether all operands have one data type, and it is among `kinds`.
  bool takes(unsigned kinds) const;

  bool keeps_among(unsigned kinds) const;  // And the result too.

  // The same operator on other operands.
  Value again(std::vector<Value> operands) const { return emit(node.op(), std::move(operands)); }

  // The same operator on f32 or int32, for types that its kernel lacks. Throws if it has those.
  Value widened() const;
};

class Form {
 public:
  // From `Value f(const Operator&, const Step&)`, or from one that returns several values.
  template <auto kFunction>
  static constexpr Form of() {
    return make<kFunction>(kFunction);
  }

  static const Form* find(const Op& op);
  std::vector<Value> operator()(Subgraph& subgraph, const Node& node) const;

 private:
  template <auto kFunction, class Result, class T>
  static constexpr Form make(Result (* /*function*/)(const T&, const Step&)) {
    Form form;
    form.matches_ = [](const Op& op) { return op.as<T>() != nullptr; };
    form.write_ = [](const Step& step) {
      return std::vector<Value>{kFunction(*step.node.as<T>(), step)};
    };
    form.with_output_ = [](const Op& op, [[maybe_unused]] const std::optional<Element>& output) {
      if constexpr (requires(T copy) { copy.output = output; }) {
        T copy = *op.as<T>();
        copy.output = output;
        return Op(std::move(copy));
      } else {
        return op;
      }
    };
    return form;
  }

  bool (*matches_)(const Op&) = nullptr;
  std::vector<Value> (*write_)(const Step&) = nullptr;
  Op (*with_output_)(const Op&, const std::optional<Element>&) = nullptr;
};

using Family = std::span<const Form>;
Family control_family();
Family search_family();
Family signal_family();
Family conversion_family();
Family elementwise_family();
Family movement_family();
Family product_family();
Family reduction_family();
Family unary_family();
Family window_family();

// The sizes before an axis, along it and after it, for a kernel that takes few axes.
Shape around(const Shape& shape, int axis);

// The input of a windowed builtin, padded beforehand unless SAME or VALID does it.
struct Windowed {
  Value input;
  schema::Padding padding;
};
std::optional<schema::Padding> named_padding(const Geometry& geometry);
Windowed windowed(Value x, const Geometry& geometry, Value fill = {});

// A window and its padding over two axes, the first of size 1, for a geometry that has one.
std::pair<Window, Padding> on_two_axes(const Geometry& geometry);

}  // namespace twite::tflite::writer
