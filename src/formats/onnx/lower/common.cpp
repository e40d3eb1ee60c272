#include "formats/onnx/lower/common.h"

namespace twite::onnx {

ListArgument::ListArgument(Call& call, std::string_view attribute, size_t operand,
                           int64_t operand_since)
    : operand_(operand) {
  if (call.opset() < operand_since) attribute_ = call.integers(attribute);
}

std::vector<int64_t> ListArgument::values(In in) const {
  return in[operand_] ? known_integers(in[operand_]) : attribute_;
}

Dims axes_or_all(const Dims& axes, int rank) {
  if (axes.empty()) return Dims::range(0, rank);
  Dims result;
  for (const int64_t axis : axes) {
    require(!result.contains(normalize_axis(axis, rank)), "axes {} repeat", axes);
    result.push_back(normalize_axis(axis, rank));
  }
  return result;
}

Value per_channel(Value x, Value like) {
  Shape shape = x.shape();
  while (shape.size() < like.rank() - 1) shape.push_back(1);
  return reshape(x, shape);
}

Value resized(Value x, int64_t axis, int64_t size, Value fill) {
  const Dims none = Dims::filled(x.rank(), 0);
  const Dims growth = none.with(normalize_axis(axis, x.rank()), checked_add(size, -x.dim(axis)));
  return pad(x, none, growth, ops::Pad::Mode::kConstant, fill);
}

}  // namespace twite::onnx
