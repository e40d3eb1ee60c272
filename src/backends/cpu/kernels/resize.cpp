#include "backends/cpu/kernels/resize.h"

#include "backends/cpu/simd/quantize.h"

namespace twite::cpu {
namespace {

// The taps of one output. With kTaps known, they stay in registers along its run.
template <int kTaps>
class Taps {
 public:
  TWITE_INLINE Taps(const BlendTask& task, ptrdiff_t output)
      : task_(task),
        indices_(task.indices + output * task.taps),
        weights_(task.weights + output * task.taps) {
    TWITE_UNROLL for (int t = 0; t < kTaps; ++t) known_[t] = tap(t);
  }

  // `read` loads a vector or a scalar.
  template <class Read>
  TWITE_INLINE auto sum(Read read) const {
    const auto term = [&](ptrdiff_t t) TWITE_INLINE_LAMBDA {
      const Tap found = kTaps ? known_[t] : tap(t);
      return read(found.run) * found.weight;
    };
    auto total = term(0);
    for (ptrdiff_t t = 1; t < (kTaps ? kTaps : task_.taps); ++t) total += term(t);
    return total;
  }
  TWITE_INLINE F32 vector(ptrdiff_t i, ptrdiff_t count) const {
    return sum([=](const float* run) TWITE_INLINE_LAMBDA { return load_first(run + i, count); });
  }

 private:
  struct Tap {
    const float* run;
    float weight;
  };

  TWITE_INLINE Tap tap(ptrdiff_t t) const {
    return {task_.input + indices_[t] * task_.inner, weights_[t]};
  }

  const BlendTask& task_;
  const int32_t* indices_;
  const float* weights_;
  Tap known_[kTaps ? kTaps : 1];
};

template <int kTaps>
void blend_floats(const BlendTask& shared) {
  const BlendTask task = shared;
  auto* to = static_cast<float*>(task.output);
  for (ptrdiff_t j = 0; j < task.outputs; ++j, to += task.inner) {
    const Taps<kTaps> taps(task, j);
    if (task.inner >= kLanes) {
      const ptrdiff_t last = task.inner - kLanes;
      for (ptrdiff_t i = 0; i < last; i += kLanes) store(to + i, taps.vector(i, kLanes));
      store(to + last, taps.vector(last, kLanes));
    } else if (task.inner > 3) {
      store_first(to, taps.vector(0, task.inner), task.inner);
    } else {
      for (ptrdiff_t i = 0; i < task.inner; ++i)
        to[i] = taps.sum([=](const float* run) { return run[i]; });
    }
  }
}

template <int kTaps>
void blend_bytes(const BlendTask& shared, const ByteRange& range) {
  const BlendTask task = shared;
  const Quantizer quantize(range);
  auto* to = static_cast<uint8_t*>(task.output);
  for (ptrdiff_t j = 0; j < task.outputs; ++j, to += task.inner) {
    const Taps<kTaps> taps(task, j);
    const auto piece = [&](ptrdiff_t i, ptrdiff_t count) TWITE_INLINE_LAMBDA {
      F32 x[4] = {};
      TWITE_UNROLL for (int q = 0; q < 4; ++q) {
        if (q * kLanes < count) x[q] = taps.vector(i + q * kLanes, count - q * kLanes);
      }
      store_first(to + i, quantize(x[0], x[1], x[2], x[3]), count);
    };
    ptrdiff_t i = 0;
    for (; i + kBytes <= task.inner; i += kBytes) piece(i, kBytes);
    if (i < task.inner) piece(i, task.inner - i);
  }
}

void blend(const BlendTask& task) {
  task.taps == 2 ? blend_floats<2>(task) : blend_floats<0>(task);
}

void blend_to_bytes(const BlendTask& task, const ByteRange& range) {
  task.taps == 2 ? blend_bytes<2>(task, range) : blend_bytes<0>(task, range);
}

}  // namespace

template <>
const ResizeKernels& table<ResizeKernels, kIsa>() {
  static constexpr ResizeKernels kTable{blend, blend_to_bytes};
  return kTable;
}

}  // namespace twite::cpu
