#include "backends/cpu/kernels/normalize.h"

#include "backends/cpu/simd/fold.h"

namespace twite::cpu {
namespace {

// The sum of term(i) for i below `count`. Four at a time keep the adder busy.
template <class Term>
TWITE_INLINE F32 sum_of(ptrdiff_t count, Term term) {
  AccurateSum sum;
  ptrdiff_t i = 0;
  for (; i + 4 <= count; i += 4) sum.add((term(i) + term(i + 1)) + (term(i + 2) + term(i + 3)));
  F32 rest{};
  for (; i < count; ++i) rest += term(i);
  return sum.value() + rest;
}

// Each pass waits for the statistics of the last, so a group of rows goes through them together.
void rows(const Normalization& task, ptrdiff_t count) {
  constexpr ptrdiff_t kGroup = 4;
  const auto [input, output, scale, shift, length, epsilon, centred] = task;
  const ptrdiff_t whole = length / kLanes, end = whole * kLanes, rest = length - end;
  const float share = 1 / static_cast<float>(length);
  for (ptrdiff_t first = 0; first < count; first += kGroup) {
    const ptrdiff_t group = min(kGroup, count - first);
    F32 means[kGroup] = {}, factors[kGroup];
    for (ptrdiff_t r = 0; centred && r < group; ++r) {
      const float* const x = input + (first + r) * length;
      F32 sum = sum_of(whole, [=](ptrdiff_t i) { return load<F32>(x + i * kLanes); });
      if (rest) sum += load_first_or(x + end, rest, F32{});
      means[r] = sum_lanes(sum) * share;
    }
    for (ptrdiff_t r = 0; r < group; ++r) {
      const float* const x = input + (first + r) * length;
      const auto square = [mean = means[r]](F32 v) { return (v - mean) * (v - mean); };
      F32 sum = sum_of(whole, [=](ptrdiff_t i) { return square(load<F32>(x + i * kLanes)); });
      if (rest) sum += square(load_first_or(x + end, rest, means[r]));
      factors[r] = 1.0f / sqrt(sum_lanes(sum) * share + epsilon);
    }
    for (ptrdiff_t r = 0; r < group; ++r) {
      const ptrdiff_t row = (first + r) * length;
      const F32 mean = means[r], factor = factors[r];
      const auto finish = [&, x = input + row, y = output + row, a = scale, b = shift](
                              ptrdiff_t i, ptrdiff_t n) TWITE_INLINE_LAMBDA {
        const F32 unit = (load_first(x + i, n) - mean) * factor;
        store_first(y + i, fma(unit, load_first(a + i, n), load_first(b + i, n)), n);
      };
      for (ptrdiff_t i = 0; i < end; i += kLanes) finish(i, kLanes);
      if (rest) finish(end, rest);
    }
  }
}

void columns(const Normalization& shared, ptrdiff_t count, ptrdiff_t stride) {
  const Normalization task = shared;
  const float share = 1 / static_cast<float>(task.length);
  for (ptrdiff_t c = 0; c < count; c += kLanes) {
    const ptrdiff_t n = count - c;
    const auto x = [&](ptrdiff_t i) { return load_first(task.input + i * stride + c, n); };
    const F32 mean = task.centred ? sum_of(task.length, x) * share : F32{};
    const F32 squares =
        sum_of(task.length, [&](ptrdiff_t i) { return (x(i) - mean) * (x(i) - mean); });
    const F32 factor = load_first(task.scale + c, n) / sqrt(squares * share + task.epsilon);
    const F32 shift = load_first(task.shift + c, n);
    for (ptrdiff_t i = 0; i < task.length; ++i) {
      store_first(task.output + i * stride + c, fma(x(i) - mean, factor, shift), n);
    }
  }
}

}  // namespace

template <>
const NormalizeKernels& table<NormalizeKernels, kIsa>() {
  static constexpr NormalizeKernels kTable{rows, columns};
  return kTable;
}

}  // namespace twite::cpu
