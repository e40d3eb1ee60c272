#include "ops/arithmetic.h"

#include "twite/ops/binary.h"
#include "twite/ops/convert.h"
#include "twite/ops/fourier.h"
#include "twite/ops/movement.h"
#include "twite/ops/unary.h"

namespace twite {
namespace {

bool wraps(Value x) { return is_integer(x.dtype()) && !x.element().is_quantized(); }

// Exact in 64 bits, which a double is not.
Value integer_like(Value like, int64_t number) {
  return like.graph().add_constant(Tensor::from_integers({like.dtype(), {}}, {&number, 1}));
}

Value lowest_like(Value like) { return integer_like(like, lowest(like.dtype())); }
Value highest_like(Value like) { return integer_like(like, highest(like.dtype())); }

}  // namespace

// b is cut down to the room that a leaves, so no step overflows and no wider type is needed.
Value saturating_add(Value a, Value b) {
  if (!wraps(a)) return a + b;
  if (is_unsigned(a.dtype())) return a + minimum(unary(ops::Unary::Function::kNot, a), b);
  const Value zero = integer_like(a, 0);
  return a +
         minimum(maximum(lowest_like(a) - minimum(a, zero), b), highest_like(a) - maximum(a, zero));
}

Value saturating_sub(Value a, Value b) {
  if (!wraps(a)) return a - b;
  if (is_unsigned(a.dtype())) return a - minimum(a, b);
  const Value middle = integer_like(a, -1);
  return a - minimum(maximum(maximum(a, middle) - highest_like(a), b),
                     minimum(a, middle) - lowest_like(a));
}

Value saturating_cast(Value x, DType dtype) {
  const DType from = x.dtype();
  if (!is_integer(from) || !is_integer(dtype)) return cast(x, dtype);
  const auto magnitude_bits = [](DType type) {
    return 8 * size_of(type) - (is_unsigned(type) ? 0 : 1);
  };
  x = bitcast(x, from);
  if (lowest(from) < lowest(dtype)) x = maximum(x, integer_like(x, lowest(dtype)));
  if (magnitude_bits(from) > magnitude_bits(dtype)) x = minimum(x, integer_like(x, highest(dtype)));
  return cast(x, dtype);
}

Value squared_difference(Value a, Value b) {
  const Value difference = a - b;
  return difference * difference;
}

Value fourier(Value pairs, const Dims& axes, bool inverse) {
  for (const int64_t listed : axes) {
    const int axis = normalize_axis(listed, pairs.rank() - 1);
    pairs = move_axis(emit(ops::Fourier{inverse}, {move_axis(pairs, axis, -2)}), -2, axis);
  }
  return pairs;
}

}  // namespace twite
