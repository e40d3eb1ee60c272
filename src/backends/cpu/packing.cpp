#include "backends/cpu/packing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/buffer.h"
#include "base/sizes.h"
#include "ops/quantized.h"
#include "twite/error.h"

namespace twite::cpu {
namespace {

using Words [[gnu::vector_size(16)]] = uint32_t;
using Halves [[gnu::vector_size(16)]] = int16_t;
using Bytes [[gnu::vector_size(16)]] = int8_t;

std::array<Words, 4> transposed(Words a, Words b, Words c, Words d) {
  const auto low = [](Words x, Words y) { return __builtin_shufflevector(x, y, 0, 4, 1, 5); };
  const auto high = [](Words x, Words y) { return __builtin_shufflevector(x, y, 2, 6, 3, 7); };
  return {low(low(a, c), low(b, d)), high(low(a, c), low(b, d)), low(high(a, c), high(b, d)),
          high(high(a, c), high(b, d))};
}

int64_t header_rows(Word word) { return has_float_sums(word) ? 1 : kIntegerHeaderRows; }

// The sums of the bytes in four neighbouring columns of quads, read as signed after a `flip`.
auto sum_quads(const std::byte* row, int64_t stride, int64_t rows, int32_t flip) {
  using Quads [[gnu::vector_size(16)]] = int32_t;
  Quads sums{}, quads;
  for (; rows > 0; --rows, row += stride) {
    std::memcpy(&quads, row, sizeof quads);
    quads ^= flip;
    sums += (quads << 24 >> 24) + (quads << 16 >> 24) + (quads << 8 >> 24) + (quads >> 24);
  }
  return sums;
}

// What gives weights the sign that the kernels take when it is subtracted from them.
int32_t weight_shift(const GemmKernels& kernels, const Element& weights) {
  return kernels.signed_weights && weights.dtype() == DType::kU8 ? 128 : 0;
}

bool has_zero_points(const GemmKernels& kernels, const Element& weights) {
  const auto differs = [&](int32_t zero) { return zero != weight_shift(kernels, weights); };
  const Quantization* quantization = weights.quantization();
  if (!quantization) return differs(0);
  return std::any_of(quantization->zero_points.begin(), quantization->zero_points.end(), differs);
}

}  // namespace

Packing::Packing(const GemmKernels& kernels, Elements elements, int32_t input_zero,
                 int64_t channels, int64_t runs, int64_t run_length, bool one_row,
                 const NarrowGemmKernels* narrow)
    : kernels_(&kernels),
      narrow_(narrow),
      elements_(std::move(elements)),
      input_zero_(input_zero),
      runs_(runs),
      run_length_(run_length),
      run_words_(ceil_div(run_length * element_size(kernels.word), 4)) {
  const int64_t rows = header_rows(kernels.word) + runs * run_words_;
  const auto reserve = [this](int64_t words) {
    return std::exchange(bytes_,
                         checked_size(bytes_ + round_up(checked_size(words, 4), kAlignment)));
  };
  const auto place = [&](const GemmTile& tile, int64_t first, int64_t count) {
    const int64_t width = tile.vectors * kernels.lanes;
    return Panel{&tile, first, std::min(count, width), reserve(rows * width)};
  };
  if (kernels.word == Word::kQuad && has_zero_points(kernels, elements_.weights)) {
    ones_ = place(kernels.tiles[0], 0, kernels.lanes);
  }
  for (int64_t first = 0; first < channels; first += panels_.back().channels) {
    // A narrow tile is slow, so the last few vectors make one panel or two alike.
    const int64_t left = ceil_div(channels - first, kernels.lanes), best = kernels.best_vectors;
    const int64_t widest = std::min<int64_t>(best + 1, std::ssize(kernels.tiles));
    const int64_t vectors = left <= widest ? left : left <= best + 2 ? ceil_div(left, 2) : best;
    const bool wide = one_row && left >= kernels.one_row.vectors;
    panels_.push_back(
        place(wide ? kernels.one_row : kernels.tiles[vectors - 1], first, channels - first));
  }
  // Testing groups costs a pass over the input, which few channels do not repay.
  if (narrow && !one_row && run_words_ % kGroupWords == 0 && words() > kGroupWords &&
      channels >= 2 * kernels.best_vectors * kernels.lanes) {
    limits_offset_ = reserve(runs * round_up(run_words_, kernels.lanes));
  }
}

void Packing::finish(std::byte* packed) const {
  if (!limits_offset_) return;
  auto* const limits = reinterpret_cast<int32_t*>(packed + limits_offset_);
  std::fill_n(limits, (bytes_ - limits_offset_) / 4, INT32_MAX);
  for (const Panel& panel : panels_) {
    if (panel.tile->vectors != kernels_->best_vectors) continue;
    narrow_->limit(packed + panel.offset, runs_, run_words_, static_cast<uint8_t>(input_zero_),
                   limits);
  }
}

Digest Packing::digest(const Digest& contents) const {
  const std::string layout = formatted("panels {} {} {} {} {} {} {} {} {}", bytes_, kernels_->name,
                                       kernels_->lanes, panels_.front().tile->vectors, runs_,
                                       run_length_, input_zero_, elements_.input, elements_.output);
  return contents.with(layout);
}

// Interleaves the panel's channels word by word, in blocks of four by four. convert(elements,
// channel) makes four words.
template <class T, int kPerWord, class Convert>
void Packing::pack_rows(const WeightMatrix& matrix, const Panel& panel, std::byte* rows,
                        Convert convert) const {
  constexpr int64_t kBlock = 4 * kPerWord;
  const int64_t width = panel.tile->vectors * kernels_->lanes;
  const int64_t across = matrix.channel_stride, down = matrix.depth_stride;
  const T* const data = reinterpret_cast<const T*>(matrix.data) + panel.first * across;
  const auto whole = [&](int64_t c, int64_t k) {
    std::array<T, kBlock> elements;
    std::memcpy(&elements, data + c * across + k, sizeof elements);
    return convert(elements, c);
  };
  const auto partial = [&](int64_t c, int64_t k, int64_t count) {
    if (c >= panel.channels) return Words{};
    std::array<T, kBlock> elements{};
    for (int64_t i = 0; i < count; ++i) elements[i] = data[c * across + (k + i) * down];
    constexpr Bytes kPlaces = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto filled = static_cast<int8_t>(count * 4 / kPerWord);
    return convert(elements, c) & std::bit_cast<Words>(kPlaces < filled);
  };
  for (int64_t c = 0; c < width; c += 4) {
    std::byte* to = rows + c * 4;
    const auto put = [&](Words words) {
      std::memcpy(std::exchange(to, to + width * 4), &words, sizeof words);
    };
    const bool adjoins = down == 1 && c + 4 <= panel.channels;
    for (int64_t k = 0, end = run_length_; end <= runs_ * run_length_;
         k = end, end += run_length_) {
      for (; adjoins && k + kBlock <= end; k += kBlock) {
        const auto [w0, w1, w2, w3] =
            transposed(whole(c, k), whole(c + 1, k), whole(c + 2, k), whole(c + 3, k));
        put(w0), put(w1), put(w2), put(w3);
      }
      for (; k < end; k += kBlock) {
        const int64_t count = std::min(kBlock, end - k);
        const auto block = transposed(partial(c, k, count), partial(c + 1, k, count),
                                      partial(c + 2, k, count), partial(c + 3, k, count));
        std::for_each_n(block.begin(), ceil_div(count, kPerWord), put);
      }
    }
  }
}

template <class T>
void Packing::pack_integers(const WeightMatrix& matrix, const Panel& panel,
                            std::byte* header) const {
  const int64_t width = panel.tile->vectors * kernels_->lanes;
  const auto row = [&](PanelRow index) { return header + index * width * 4; };
  auto* const biases = reinterpret_cast<uint32_t*>(row(kBiasRow));
  auto* const multipliers = reinterpret_cast<float*>(row(kMultiplierRow));
  auto* const zero_points = reinterpret_cast<int32_t*>(row(kZeroPointRow));
  std::byte* const rows = row(kIntegerHeaderRows);
  for (int64_t c = 0; c < panel.channels; ++c) {
    const int64_t channel = matrix.first_channel + panel.first + c;
    multipliers[c] =
        product_multiplier(elements_.input, elements_.weights, channel, elements_.output);
    zero_points[c] = elements_.weights.zero_point(channel);
  }
  if (kernels_->word == Word::kPair) {
    return pack_rows<T, 2>(matrix, panel, rows, [=](std::array<T, 8> pairs, int64_t c) {
      using Narrow [[gnu::vector_size(8)]] = T;
      const Halves wide = __builtin_convertvector(std::bit_cast<Narrow>(pairs), Halves);
      return std::bit_cast<Words>(wide - static_cast<int16_t>(zero_points[c]));
    });
  }
  constexpr uint32_t kSigns = 0x80808080;
  const int32_t shift = weight_shift(*kernels_, elements_.weights);
  pack_rows<T, 4>(matrix, panel, rows,
                  [flip = shift ? kSigns : 0](std::array<T, 16> quads, int64_t) {
                    return std::bit_cast<Words>(quads) ^ flip;
                  });
  // sum (x - zx)(w - zw) = sum x w - zw sum x - zx sum (w - zw), and the last term is constant.
  for (int64_t c = 0; c < panel.channels; ++c) zero_points[c] -= shift;
  const uint32_t flip = kernels_->signed_weights ? 0 : kSigns;
  const int64_t flipped_away = flip ? 128 * (4 * words()) : 0;
  for (int64_t first = 0; input_zero_ != 0 && first < panel.channels; first += 4) {
    const auto sums = sum_quads(rows + first * 4, width * 4, words(), static_cast<int32_t>(flip));
    for (int64_t c = first; c < first + 4; ++c) {
      const int64_t sum = sums[c - first] + flipped_away - zero_points[c] * runs_ * run_length_;
      biases[c] -= static_cast<uint32_t>(input_zero_ * sum);
    }
  }
}

void Packing::pack_floats(const WeightMatrix& matrix, const Panel& panel, std::byte* rows) const {
  if (kernels_->round) {
    return pack_rows<float, 2>(matrix, panel, rows, [&](const std::array<float, 8>& w, int64_t) {
      Words pairs;
      kernels_->round({.to = reinterpret_cast<std::byte*>(&pairs),
                       .from = reinterpret_cast<const std::byte*>(w.data()),
                       .rows = 1,
                       .count = sizeof w});
      return pairs;
    });
  }
  if (matrix.channel_stride == 1 && panel.channels == panel.tile->vectors * kernels_->lanes) {
    const int64_t bytes = panel.channels * 4;
    return kernels_->copy({rows, bytes, matrix.data + panel.first * 4, matrix.depth_stride * 4,
                           runs_ * run_length_, bytes},
                          0);
  }
  pack_rows<float, 1>(matrix, panel, rows,
                      [](std::array<float, 4> w, int64_t) { return std::bit_cast<Words>(w); });
}

void Packing::pack(const WeightMatrix& matrix, const Panel& panel, std::byte* packed) const {
  // fill(header, rows) writes a panel whose header is zero.
  const auto write = [&](const Panel& of, const auto& fill) {
    std::byte* const header = packed + of.offset;
    std::byte* const rows = std::fill_n(
        header, header_rows(kernels_->word) * of.tile->vectors * kernels_->lanes * 4, std::byte{});
    fill(header, rows);
    if (of.tile->arrange) of.tile->arrange(rows, runs_, run_words_);
  };
  if (ones() && panel.first == 0) {
    write(ones_, [&](std::byte* /*header*/, std::byte* rows) {
      pack_rows<int8_t, 4>({matrix.data, 0, 0}, ones_, rows,
                           [](auto, int64_t) { return Words{} + 0x01010101U; });
    });
  }
  write(panel, [&](std::byte* header, std::byte* rows) {
    const DType dtype = elements_.weights.dtype();
    if (matrix.bias) std::memcpy(header, matrix.bias + panel.first * 4, panel.channels * 4);
    if (dtype == DType::kI8) return pack_integers<int8_t>(matrix, panel, header);
    if (dtype == DType::kU8) return pack_integers<uint8_t>(matrix, panel, header);
    pack_floats(matrix, panel, rows);
  });
}

}  // namespace twite::cpu
