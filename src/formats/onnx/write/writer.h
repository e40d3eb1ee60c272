// Turns the values of a graph into the tensors of a file, and its nodes into ONNX's.
#pragma once

#include "formats/onnx/write/file.h"
#include "twite/ops.h"

namespace twite::onnx {

// A windowed operator whose first operand and result have their channels first.
struct ChannelsFirst {
  static constexpr std::string_view kName = "channels_first";
  static constexpr Traits kTraits = {.max_operands = 3};

  Op op;

  static Shape channels_last(const Shape& shape) {
    return Shape{shape[0]}.joined(shape.slice(2)).joined({shape[1]});
  }

  void describe(Attributes& attributes) const { attributes("op", op); }
  Type infer(Types in) const;
  static void reference(Inputs /*in*/, Outputs /*out*/) { fail("{} is only written", kName); }
};

// A quantized operator is written as its float form between DequantizeLinear and QuantizeLinear.
// Between those, 8-bit activations are uint8 whatever their sign in the graph: the numbers are the
// same, and on x86 ONNX Runtime fuses no int8 layer whose result has two readers.
//
// An operator's function may add nodes to the graph: they are written when they are first read.
class Writer : public File {
 public:
  // Throws Unsupported if ONNX has no form for the node.
  void write(const Node& node);

  Name stored(Value x);   // In its own data type.
  Name real(Value x);     // As floats.
  Name weights(Value x);  // The same, and a constant keeps its sign.
  Name moved(Value x) { return x.element().is_quantized() ? real(x) : stored(x); }
  Name number(Value x);  // In arithmetic_type(x).
  Name table(Value x);   // As moved(x), from four bits if those hold it.
  Name indices(Value x) { return stored(twite::cast(x, DType::kI64)); }
  Name zero_points(const Element& element);

  // Each of these defines a value by a tensor in the form above.
  void set_stored(Value y, Name tensor) { forms_[y.id()] = {.stored = tensor}; }
  void set_moved(Value y, Name tensor);
  void set_number(Value y, Name tensor, const Clamp& clamp = {});
  void set_same(Value y, Value x) { forms_[y.id()] = {.same = written(x)}; }

  Name clamped(Name x, DType dtype, const Clamp& clamp);

 private:
  struct Forms {
    Name stored;
    Name real;
    Value same;
  };

  Value written(Value x);
  Name convert(std::string_view type, Name x, const Element& element);
  Name round_trip(Name real, const Element& element);
  Name dequantized(const Constant::Ptr& constant, bool may_pack);
  Name stored_constant(const Constant::Ptr& constant);

  std::unordered_map<int, Forms> forms_;  // By the value's id.
};

// Runtimes compute in few types: f32 serves quantized values, and int32 bools and narrow integers.
DType arithmetic_type(Value x);

// Each of these writes the node if it is of its family.
bool write_elementwise(Writer& w, const Node& node);
bool write_layer(Writer& w, const Node& node);
bool write_movement(Writer& w, const Node& node);

// Calls `function` with the operator, if that is one of Ops.
template <class... Ops, class Function>
bool visit(const Op& op, const Function& function) {
  return ((op.as<Ops>() && (function(*op.as<Ops>()), true)) || ...);
}

}  // namespace twite::onnx
