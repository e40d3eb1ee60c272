// Recurrent layers that keep no state of their own, and Fourier transforms.
#include <algorithm>
#include <bit>

#include "formats/decompose.h"
#include "formats/static_control.h"
#include "formats/tflite/write/form.h"
#include "ops/rearrange.h"

namespace twite::tflite::writer {
namespace {

constexpr int64_t kMaxWrittenSteps = 256;  // Some 4000 operators.

template <class Recurrent>
std::vector<Value> recurrent(const Recurrent& op, const Step& in) {
  const Values operands = in.node.operands();
  return in[0].dim(0) > kMaxWrittenSteps ? loop_over_steps(op, operands) : decompose(op, operands);
}

Value part(Value pairs, int64_t index) { return slice(pairs, -1, index, 1); }
Value conjugate(Value pairs) { return concat({part(pairs, 0), -part(pairs, 1)}, -1); }

// The real parts [..., N, 1] of pairs whose imaginary ones are only padding. Null for others.
Value purely_real(Value pairs) {
  const Builtin* maker = builtin_behind(pairs);
  if (!maker || maker->code != Code::PAD) return {};
  const std::vector<int64_t> margins = known_integers(pairs.producer()->operand(1));
  if (margins.back() != 1) return {};
  Dims before, after;
  for (size_t i = 0; i < margins.size(); i += 2) {
    before.push_back(margins[i]);
    after.push_back(margins[i + 1]);
  }
  return pad(pairs.producer()->operand(0), before, after.with(after.size() - 1, 0));
}

// Of reals [..., N, 1], the frequencies up to N / 2. The others mirror those.
Value half_spectrum(Value reals) {
  const int64_t n = reals.dim(-2);
  const Value rows = reshape(reals, {-1, 1, n});
  const Value numbers = builtin(Code::RFFT2D, {rows, int32s(rows, {1, n})},
                                {DType::kC64, rows.shape().with(2, n / 2 + 1)});
  return reshape(bitcast(numbers, DType::kF32),
                 reals.shape().slice(0, reals.rank() - 2).joined({n / 2 + 1, 2}));
}

Value spectrum(Value reals) {
  const Value half = half_spectrum(reals);
  return concat({half, conjugate(flip(slice(half, -2, 1, half.dim(-2) - 2), {-2}))}, -2);
}

bool reads_only_half(const Use& use) {
  const auto* slice = use.user ? use.user->as<ops::Slice>() : nullptr;
  if (slice == nullptr) return false;
  const int axis = slice->sizes.size() - 2;
  return slice->steps[axis] == 1 &&
         slice->starts[axis] + slice->sizes[axis] <= use.user->operand(0).dim(axis) / 2 + 1;
}

// RFFT2D takes only powers of two, and onert lacks it.
Value transform(const ops::Fourier& op, const Step& in) {
  const int64_t n = in[0].dim(-2);
  if (!in.takes(kFloat)) return in.widened();
  if (in.is_circle() || n < 4 || !std::has_single_bit(static_cast<uint64_t>(n))) {
    return decompose(op, in.node.operands())[0];
  }
  if (op.inverse) {
    return conjugate(emit(ops::Fourier{}, {conjugate(in[0])})) / static_cast<double>(n);
  }
  const Value reals = purely_real(in[0]);
  if (!reals) {
    const Value a = spectrum(part(in[0], 0)), b = spectrum(part(in[0], 1));
    return concat({part(a, 0) - part(b, 1), part(a, 1) + part(b, 0)}, -1);
  }
  const std::vector<Use> uses = in.node.result().uses();
  if (!std::all_of(uses.begin(), uses.end(), reads_only_half)) return spectrum(reals);
  const Value half = half_spectrum(reals);
  for (const Use& use : uses) in.subgraph.graph().set_operand(*use.user, 0, half);
  return in[0];  // Nothing reads the result any more.
}

constexpr Form kForms[] = {Form::of<recurrent<ops::Lstm>>(), Form::of<recurrent<ops::Gru>>(),
                           Form::of<transform>()};

}  // namespace

Family signal_family() { return kForms; }

}  // namespace twite::tflite::writer
