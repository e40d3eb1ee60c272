#include "backends/cpu/kernels/winograd.h"

#include "backends/cpu/kernels/winograd_tile.h"

namespace twite::cpu {
namespace {

TWITE_INLINE F32 plus(F32 sum, float factor, F32 x) { return fma(splat(factor), x, sum); }

// The transforms along one axis, from interpolation at 0, +-1, infinity and, for tiles of 4, +-2.
template <int kTile>
struct Filter;

template <>
struct Filter<2> {
  TWITE_INLINE static Line<4> weights(const F32* g) {
    return {g[0], (g[0] + g[2] + g[1]) * 0.5f, (g[0] + g[2] - g[1]) * 0.5f, g[2]};
  }
  TWITE_INLINE static Line<4> input(const F32* d) { return inputs_of_two(d); }
  TWITE_INLINE static Line<2> output(const F32* m) { return outputs_of_two(m); }
};

template <>
struct Filter<4> {
  TWITE_INLINE static Line<6> weights(const F32* g) {
    const F32 ones = g[0] + g[2], twos = plus(g[0], 4, g[2]);
    return {g[0] * 0.25f,
            (ones + g[1]) * (-1.0f / 6),
            (ones - g[1]) * (-1.0f / 6),
            plus(twos, 2, g[1]) * (1.0f / 24),
            plus(twos, -2, g[1]) * (1.0f / 24),
            g[2]};
  }
  TWITE_INLINE static Line<6> input(const F32* d) {
    const F32 even_1 = plus(d[4], -4, d[2]), odd_1 = plus(d[3], -4, d[1]);
    const F32 even_2 = d[4] - d[2], odd_2 = d[3] - d[1];
    return {plus(even_2, 4, d[0] - d[2]), even_1 + odd_1,          even_1 - odd_1,
            plus(even_2, 2, odd_2),       plus(even_2, -2, odd_2), plus(d[5] - d[3], -4, odd_2)};
  }
  TWITE_INLINE static Line<4> output(const F32* m) {
    const F32 even_1 = m[1] + m[2], odd_1 = m[1] - m[2], even_2 = m[3] + m[4], odd_2 = m[3] - m[4];
    return {m[0] + even_1 + even_2, plus(odd_1, 2, odd_2), plus(even_1, 4, even_2),
            plus(odd_1, 8, odd_2) + m[5]};
  }
};

template <int kTile, int kSide = kTile + 2>
void transform_weights(const float* rows, ptrdiff_t depth, Transformed to) {
  const ptrdiff_t tap = depth * to.tile_stride;
  for (ptrdiff_t i = 0; i < tap; i += kLanes) {
    transform<3, kSide, Filter<kTile>::weights>(
        [&](int y, int x) { return load<F32>(rows + (3 * y + x) * tap + i); },
        [&](int y, int x, F32 v) { store(to.data + (y * kSide + x) * to.position_stride + i, v); });
  }
}

template <int kTile, int kSide = kTile + 2>
void transform_input(const float* image, const float* zeros, ptrdiff_t top, ptrdiff_t left,
                     TileRange range, Transformed to) {
  const ptrdiff_t channels = range.pixel_stride;
  for (ptrdiff_t tile = range.first; tile < range.first + range.count;
       ++tile, to.data += to.tile_stride) {
    const ptrdiff_t y0 = tile / range.tiles_across * kTile - top,
                    x0 = tile % range.tiles_across * kTile - left;
    const float* pixels[kSide][kSide];
    for (ptrdiff_t y = y0; y < y0 + kSide; ++y) {
      for (ptrdiff_t x = x0; x < x0 + kSide; ++x) {
        const bool inside = y >= 0 && y < range.height && x >= 0 && x < range.width;
        pixels[y - y0][x - x0] = inside ? image + (y * range.width + x) * channels : zeros;
      }
    }
    for (ptrdiff_t next = 0; next < channels; next += kLanes) {
      const ptrdiff_t c = min(next, channels - kLanes);
      float* position = to.data + c;
      transform<kSide, kSide, Filter<kTile>::input>(
          [&](int y, int x) { return load<F32>(pixels[y][x] + c); },
          [&](int, int, F32 v) {
            store(position, v);
            position += to.position_stride;
          });
    }
  }
}

template <int kTile, int kSide = kTile + 2>
void transform_output(Transformed from, const float* bias, FloatRange limits, ptrdiff_t channels,
                      TileRange range, float* image) {
  const F32 low = splat(limits.low), high = splat(limits.high);
  for (ptrdiff_t tile = range.first; tile < range.first + range.count;
       ++tile, from.data += from.tile_stride) {
    const ptrdiff_t y0 = tile / range.tiles_across * kTile, x0 = tile % range.tiles_across * kTile;
    const ptrdiff_t rows = min<ptrdiff_t>(kTile, range.height - y0),
                    columns = min<ptrdiff_t>(kTile, range.width - x0);
    for (ptrdiff_t c = 0; c < channels; c += kLanes) {
      F32 results[kTile][kTile];
      transform<kSide, kTile, Filter<kTile>::output>(
          [&](int y, int x) {
            return load<F32>(from.data + (y * kSide + x) * from.position_stride + c);
          },
          [&](int y, int x, F32 v) { results[y][x] = clamp(v + load<F32>(bias + c), low, high); });
      for (ptrdiff_t y = 0; y < rows; ++y) {
        float* const row = image + ((y0 + y) * range.width + x0) * range.pixel_stride + c;
        for (ptrdiff_t x = 0; x < columns; ++x)
          store_first(row + x * range.pixel_stride, results[y][x], channels - c);
      }
    }
  }
}

template <int kTile>
constexpr WinogradKernels::Transforms kTransforms{kTile, transform_weights<kTile>,
                                                  transform_input<kTile>, transform_output<kTile>};

}  // namespace

template <>
const WinogradKernels& table<WinogradKernels, kIsa>() {
  static constexpr WinogradKernels kTable{{kTransforms<2>, kTransforms<4>}};
  return kTable;
}

}  // namespace twite::cpu
