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

// A channel that may win somewhere in a cell. Its corners are negated if the smallest wins.
struct Contender {
  float corners[4];
  int32_t rank;  // The highest wins a tie.
};

// A blend lies between its corners, so a channel whose best corner is two below another's worst
// loses everywhere, however they round. Most cells are left with one or two.
int find_contenders(const ArgCell& cell, Contender* contenders) {
  const int flip = cell.options.flip, sign = cell.options.largest ? 1 : -1;
  const auto score = [&](int corner, ptrdiff_t c) {
    return sign * ((cell.corners[corner][c] ^ flip) - flip);
  };
  int bests[ArgCell::kMaxChannels], floor = -256, count = 0;
  for (ptrdiff_t c = 0; c < cell.channels; ++c) {
    bests[c] = max(max(score(0, c), score(1, c)), max(score(2, c), score(3, c)));
    floor = max(floor, min(min(score(0, c), score(1, c)), min(score(2, c), score(3, c))));
  }
  for (int c = 0; c < cell.channels; ++c) {
    if (bests[c] < floor - 1) continue;
    for (int i = 0; i < 4; ++i) contenders[count].corners[i] = static_cast<float>(score(i, c));
    contenders[count++].rank = cell.options.last_of_ties ? c : c ^ 255;
  }
  return count;
}

void arg_of_blends(const ArgCell& shared) {
  const ArgCell cell = shared;
  Contender contenders[ArgCell::kMaxChannels];
  F32 tops[ArgCell::kMaxChannels], bottoms[ArgCell::kMaxChannels];
  const int count = find_contenders(cell, contenders);
  for (ptrdiff_t x = 0; x < cell.columns.count; x += kLanes) {
    const ptrdiff_t n = cell.columns.count - x;
    const F32 left = load_first(cell.columns.first + x, n),
              right = load_first(cell.columns.second + x, n);
    for (int i = 0; i < count; ++i) {
      tops[i] = left * contenders[i].corners[0] + right * contenders[i].corners[1];
      bottoms[i] = left * contenders[i].corners[2] + right * contenders[i].corners[3];
    }
    for (ptrdiff_t y = 0; y < cell.rows.count; ++y) {
      const float above = cell.rows.first[y], below = cell.rows.second[y];
      I32 best = splat(INT32_MIN);
      for (int i = 0; i < count; ++i) {
        const I32 blend = round_to_int(tops[i] * above + bottoms[i] * below);
        best = max(best, blend * 256 + contenders[i].rank);
      }
      const I32 winners = (cell.options.last_of_ties ? best : ~best) & 255;
      std::byte* const row = cell.output + y * cell.output_stride;
      if (!cell.options.wide) {
        store_first(reinterpret_cast<int32_t*>(row) + x, winners, n);
        continue;
      }
      const auto wide = __builtin_convertvector(winners, Vector<int64_t, kLanes>);
      TWITE_UNROLL for (int i = 0; i < kLanes; i += kLanes / 2) {
        const auto half = load<Vector<int64_t>>(reinterpret_cast<const int64_t*>(&wide) + i);
        if (i < n) store_first(reinterpret_cast<int64_t*>(row) + x + i, half, n - i);
      }
    }
  }
}

}  // namespace

template <>
const ResizeKernels& table<ResizeKernels, kIsa>() {
  static constexpr ResizeKernels kTable{blend, blend_to_bytes, arg_of_blends};
  return kTable;
}

}  // namespace twite::cpu
