#include "backends/cpu/kernels/copy.h"

#include "backends/cpu/simd/interleave.h"

namespace twite::cpu {
namespace {

// Calls step(i) on pieces of kStep that cover [0, count); the last may overlap the one before.
template <int kStep, class Step>
TWITE_INLINE void cover(ptrdiff_t count, Step step) {
  for (ptrdiff_t i = 0; i < count; i += kStep) step(min(i, count - kStep));
}

TWITE_INLINE void copy_bytes(std::byte* to, const std::byte* from, ptrdiff_t bytes) {
  if (bytes < kBytes) return copy_short<kBytes / 2>(to, from, bytes);
  if (bytes >= 2048) return void(__builtin_memcpy(to, from, bytes));
  cover<kBytes>(bytes, [=](ptrdiff_t i) { store(to + i, load<U8>(from + i)); });
}

template <class T>
class Copier {
  static constexpr ptrdiff_t kSize = sizeof(T);
  // Narrow elements shuffle cheaply only within 16 bytes.
  static constexpr int kTile = 16 / kSize, kRun = (kSize < 4 ? 16 : kBytes) / kSize;
  using TileRow = Vector<T, kTile>;
  using Run = Vector<T, kRun>;
  using Plane = void (*)(std::byte* to, const std::byte* from, Loop rows, Loop columns);

 public:
  static void copy(const Box& box) {
    const Plane plane = choose(box.rows, box.columns);
    for (ptrdiff_t p = 0; p < box.planes.count; ++p) {
      plane(box.to + p * box.planes.to, box.a + p * box.planes.a, box.rows, box.columns);
    }
  }

 private:
  static Plane choose(const Loop& rows, const Loop& columns) {
    if (columns.to != kSize) return by_element;
    if (columns.a == kSize) return by_row;
    if (columns.a == 0) return fill;
    if (rows.a == kSize) {
      if (rows.to == columns.count * kSize && rows.count >= kRun) {
        if (columns.count == 2) return interleave<2>;
        if (columns.count == 3) return interleave<3>;
        if (columns.count == 4) return interleave<4>;
      }
      if (columns.a == rows.count * kSize && columns.count >= kRun) {
        if (rows.count == 2) return deinterleave<2>;
        if (rows.count == 3) return deinterleave<3>;
        if (rows.count == 4) return deinterleave<4>;
      }
      if (rows.count >= kTile && columns.count >= kTile) return by_tile;
    }
    return columns.a == 2 * kSize && columns.count > kRun ? every_other : by_element;
  }

  static void by_element(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    for (; rows.count > 0; --rows.count, to += rows.to, from += rows.a) {
      for (ptrdiff_t c = 0; c < columns.count; ++c)
        store(to + c * columns.to, load<T>(from + c * columns.a));
    }
  }

  static void by_row(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    for (; rows.count > 0; --rows.count, to += rows.to, from += rows.a)
      copy_bytes(to, from, columns.count * kSize);
  }

  static void fill(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    const ptrdiff_t bytes = columns.count * kSize;
    for (; rows.count > 0; --rows.count, to += rows.to, from += rows.a) {
      const Vector<T> v = splat(load<T>(from));
      bytes < kBytes ? store_bytes(to, v, bytes)
                     : cover<kBytes>(bytes, [=](ptrdiff_t i) { store(to + i, v); });
    }
  }

  // The last element goes alone, since the gap after it may lie outside the operand.
  static void every_other(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    const ptrdiff_t last = columns.count - 1;
    for (; rows.count > 0; --rows.count, to += rows.to, from += rows.a) {
      cover<kRun>(last, [=](ptrdiff_t c) {
        Run parts[2];
        load_interleaved(from + 2 * c * kSize, parts);
        store(to + c * kSize, parts[0]);
      });
      store(to + last * kSize, load<T>(from + 2 * last * kSize));
    }
  }

  template <int kWays>
  static void interleave(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    cover<kRun>(rows.count, [=](ptrdiff_t r) {
      Run parts[kWays];
      TWITE_UNROLL for (int k = 0; k < kWays; ++k) parts[k] =
          load<Run>(from + r * kSize + k * columns.a);
      store_interleaved(to + r * kWays * kSize, parts);
    });
  }

  template <int kWays>
  static void deinterleave(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    cover<kRun>(columns.count, [=](ptrdiff_t c) {
      Run parts[kWays];
      load_interleaved(from + c * kWays * kSize, parts);
      TWITE_UNROLL for (int k = 0; k < kWays; ++k) store(to + c * kSize + k * rows.to, parts[k]);
    });
  }

  // Interleaving the two halves of a square, once for each bit of its size, transposes it.
  TWITE_INLINE static void transpose_tile(std::byte* to, ptrdiff_t to_stride, const std::byte* from,
                                          ptrdiff_t from_stride) {
    TileRow tile[kTile], next[kTile];
    TWITE_UNROLL for (int i = 0; i < kTile; ++i) tile[i] = load<TileRow>(from + i * from_stride);
    TWITE_UNROLL for (int round = 0; round < __builtin_ctz(kTile); ++round) {
      TWITE_UNROLL for (int i = 0; i < kTile / 2; ++i) {
        const TileRow pair[2] = {tile[i], tile[i + kTile / 2]};
        shuffle<true, 2>(pair, next + 2 * i);
      }
      TWITE_UNROLL for (int i = 0; i < kTile; ++i) tile[i] = next[i];
    }
    TWITE_UNROLL for (int i = 0; i < kTile; ++i) store(to + i * to_stride, tile[i]);
  }

  // Goes by squares of one cache line a side, so that every line is used whole while it is near.
  static void by_tile(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
    constexpr ptrdiff_t kBlock = 64 / kSize;
    for (ptrdiff_t top = 0; top < rows.count; top += kBlock) {
      for (ptrdiff_t left = 0; left < columns.count; left += kBlock) {
        for (ptrdiff_t i = top; i < min(top + kBlock, rows.count); i += kTile) {
          for (ptrdiff_t j = left; j < min(left + kBlock, columns.count); j += kTile) {
            const ptrdiff_t r = min(i, rows.count - kTile), c = min(j, columns.count - kTile);
            transpose_tile(to + r * rows.to + c * kSize, rows.to, from + r * kSize + c * columns.a,
                           columns.a);
          }
        }
      }
    }
  }
};

void gather(const std::byte* from, const int32_t* indices, ptrdiff_t count, ptrdiff_t bytes,
            std::byte* to) {
  const auto pieces_of = [=](ptrdiff_t size) TWITE_INLINE_LAMBDA {
    for (ptrdiff_t i = 0; i < count; ++i) copy_bytes(to + i * size, from + indices[i] * size, size);
  };
  bytes == 1 ? pieces_of(1) : bytes == 4 ? pieces_of(4) : pieces_of(bytes);
}

}  // namespace

template <>
const CopyKernels& table<CopyKernels, kIsa>() {
  static constexpr CopyKernels kTable{{Copier<uint8_t>::copy, Copier<uint16_t>::copy,
                                       Copier<uint32_t>::copy, Copier<uint64_t>::copy},
                                      gather};
  return kTable;
}

}  // namespace twite::cpu
