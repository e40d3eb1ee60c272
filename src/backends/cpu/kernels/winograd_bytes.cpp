#include "backends/cpu/kernels/winograd_bytes.h"

#include "backends/cpu/kernels/winograd_tile.h"
#include "backends/cpu/simd/quantize.h"

namespace twite::cpu {
namespace {

TWITE_INLINE Line<4, I16> doubled_weights(const I16* g) {
  return {g[0] + g[0], g[0] + g[2] + g[1], g[0] + g[2] - g[1], g[2] + g[2]};
}

void transform_weights(const std::byte* panel, ptrdiff_t run_words, TransformedWords to) {
  const ptrdiff_t row = to.stride, tap = run_words * row;
  const std::byte* const quads = panel + kIntegerHeaderRows * row;
  for (ptrdiff_t v = 0; v < row; v += kBytes) {
    const U32 zeros = load<U32>(panel + kZeroPointRow * row + v);
    const I16 zero = I16(zeros << 16 | (zeros & 0xffff));
    for (int i = 0; i < ByteWinogradKernels::kPositions; ++i)
      store(to.data + i * to.position_stride + v, I32{});
    for (ptrdiff_t word = v; word < tap; word += row) {
      TWITE_UNROLL for (int odd = 0; odd < 2; ++odd) {
        std::byte* position = to.data + kIntegerHeaderRows * row + odd * tap + word;
        transform<3, 4, doubled_weights>(
            [&](int y, int x) {
              return (I16(load<U16>(quads + (3 * y + x) * tap + word) << (odd ? 0 : 8)) >> 8) -
                     zero;
            },
            [&](int, int, I16 pairs) {
              store(position, pairs);
              position += to.position_stride;
            });
      }
    }
  }
}

void transform_input(const std::byte* image, const std::byte* padding, ByteOperand operand,
                     TileBand band, TransformedWords to) {
  const auto zero = static_cast<int16_t>(operand.zero);
  for (ptrdiff_t tile = 0; tile < band.tiles_down * band.tiles_across;
       ++tile, to.data += to.stride) {
    const ptrdiff_t y0 = band.top + tile / band.tiles_across * 2,
                    x0 = band.left + tile % band.tiles_across * 2;
    const std::byte* pixels[4][4];
    for (ptrdiff_t y = y0; y < y0 + 4; ++y) {
      for (ptrdiff_t x = x0; x < x0 + 4; ++x) {
        const bool inside = y >= 0 && y < band.height && x >= 0 && x < band.width;
        pixels[y - y0][x - x0] = inside ? image + (y * band.width + x) * band.channels : padding;
      }
    }
    for (ptrdiff_t next = 0; next < band.channels; next += kBytes) {
      const ptrdiff_t c = min(next, band.channels - kBytes);
      TWITE_UNROLL for (int odd = 0; odd < 2; ++odd) {
        std::byte* position = to.data + odd * band.channels + c;
        transform<4, 4, inputs_of_two<I16>>(
            [&](int y, int x) {
              const U16 bytes = U16(load<U8>(pixels[y][x] + c) ^ operand.flip);
              return I16(odd ? bytes >> 8 : bytes & 255) - zero;
            },
            [&](int, int, I16 pairs) {
              store(position, pairs);
              position += to.position_stride;
            });
      }
    }
  }
}

// Sums may wrap on the way to four times the result.
void transform_output(TransformedWords from, const std::byte* panel, ByteRange range, TileBand band,
                      std::byte* image) {
  const SumQuantizer quantize(range);
  for (ptrdiff_t y0 = band.top; y0 < band.top + 2 * band.tiles_down; y0 += 2) {
    for (ptrdiff_t x0 = 0; x0 < band.width; x0 += 2, from.data += from.stride) {
      for (ptrdiff_t v = 0; v < from.stride; v += kBytes) {
        const I32 bias = load<I32>(panel + kBiasRow * from.stride + v);
        const F32 multiplier = load<F32>(panel + kMultiplierRow * from.stride + v);
        F32 scaled[4];
        transform<4, 2, outputs_of_two<U32>>(
            [&](int y, int x) {
              return load<U32>(from.data + (4 * y + x) * from.position_stride + v);
            },
            [&](int y, int x, U32 sum) {
              scaled[2 * y + x] = to_float((I32(sum) >> 2) + bias) * multiplier;
            });
        const U8 bytes = quantize(scaled[0], scaled[1], scaled[2], scaled[3]);
        TWITE_UNROLL for (int i = 0; i < 4; ++i) {
          const ptrdiff_t y = y0 + i / 2, x = x0 + i % 2;
          if (y >= band.height || x >= band.width) continue;
          __builtin_memcpy(image + (y * band.width + x) * band.channels + v / 4,
                           reinterpret_cast<const std::byte*>(&bytes) + i * kLanes, kLanes);
        }
      }
    }
  }
}

}  // namespace

template <>
const ByteWinogradKernels& table<ByteWinogradKernels, kIsa>() {
  static constexpr ByteWinogradKernels kTable{transform_weights, transform_input, transform_output};
  return kTable;
}

}  // namespace twite::cpu
