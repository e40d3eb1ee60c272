#include "backends/cpu/packing.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "ops/quantized.h"
#include "twite/error.h"

namespace twite::cpu {
namespace {

// What makes weights signed when it is subtracted from them.
int32_t weight_shift(const Element& weights) { return weights.dtype() == DType::kU8 ? 128 : 0; }

bool has_zero_points(const Element& weights) {
  const auto differs = [&](int32_t zero_point) { return zero_point != weight_shift(weights); };
  const Quantization* quantization = weights.quantization();
  if (!quantization) return differs(0);
  return std::any_of(quantization->zero_points.begin(), quantization->zero_points.end(), differs);
}

}  // namespace

ByteInput byte_input(const GemmKernels& kernels, const Element& input) {
  const bool is_signed = input.dtype() == DType::kI8;
  if (is_signed == (kernels.word == Word::kQuad && kernels.signed_quads))
    return {0, input.zero_point()};
  return {0x80, input.zero_point() + (is_signed ? 128 : -128)};
}

Packing::Packing(const GemmKernels& kernels, Elements elements, int64_t channels, int64_t runs,
                 int64_t run_length, bool one_row)
    : kernels_(&kernels),
      elements_(std::move(elements)),
      runs_(runs),
      run_length_(run_length),
      run_words_(ceil_div(run_length * element_size(kernels.word), 4)) {
  const int64_t rows = (kernels.word == Word::kFloat ? 1 : kIntegerHeaderRows) + runs * run_words_;
  const auto place = [&](const GemmTile& tile, int64_t first, int64_t count) {
    const int64_t width = tile.vectors * kernels.lanes;
    const Panel panel{&tile, first, std::min(count, width), bytes_};
    bytes_ += round_up(static_cast<size_t>(rows * width * 4), kAlignment);
    return panel;
  };
  if (kernels.word == Word::kQuad && has_zero_points(elements_.weights)) {
    ones_ = place(kernels.tiles[0], 0, kernels.lanes);
  }
  for (int64_t first = 0; first < channels; first += panels_.back().channels) {
    // One vector alone makes a slow tile, so it joins the panel before.
    const int64_t left = ceil_div(channels - first, kernels.lanes);
    const int64_t vectors = left <= kernels.best_vectors + 1 ? left : kernels.best_vectors;
    const bool wide = one_row && left >= kernels.one_row.vectors;
    panels_.push_back(
        place(wide ? kernels.one_row : kernels.tiles[vectors - 1], first, channels - first));
  }
}

Digest Packing::digest(const Digest& contents) const {
  const std::string layout = formatted(
      "panels {} {} {} {} {} {} {}", static_cast<int>(kernels_->word), kernels_->lanes,
      panels_.front().tile->vectors, runs_, run_length_, elements_.input, elements_.output);
  return contents.with(layout);
}

// Interleaves the panel's channels word by word; read(channel, depth) gives each element.
template <class Packed, class Read>
void Packing::pack_rows(const Panel& panel, std::byte* rows, Read read) const {
  constexpr int64_t kPerWord = 4 / sizeof(Packed);
  const int64_t width = panel.tile->vectors * kernels_->lanes, channels = panel.channels;
  const int64_t run_length = run_length_;
  auto* row = reinterpret_cast<Packed*>(rows);
  for (int64_t end = run_length; end <= runs_ * run_length; end += run_length) {
    for (int64_t k = end - run_length; k < end; k += kPerWord, row += width * kPerWord) {
      const int64_t count = std::min(kPerWord, end - k);
      if (count < kPerWord || channels < width) std::fill_n(row, width * kPerWord, Packed{});
      const auto fill = [&](auto n) {
        for (int64_t c = 0; c < channels; ++c) {
#pragma GCC unroll 4
          for (int64_t i = 0; i < n; ++i)
            row[c * kPerWord + i] = static_cast<Packed>(read(c, k + i));
        }
      };
      count == kPerWord ? fill(std::integral_constant<int64_t, kPerWord>()) : fill(count);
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
  for (int64_t c = 0; c < panel.channels; ++c) {
    const int64_t channel = matrix.first_channel + panel.first + c;
    multipliers[c] =
        product_multiplier(elements_.input, elements_.weights, channel, elements_.output);
    zero_points[c] = elements_.weights.zero_point(channel);
  }
  const auto weight = [data = reinterpret_cast<const T*>(matrix.data) +
                              panel.first * matrix.channel_stride,
                       matrix](int64_t c, int64_t k) -> int32_t {
    return data[c * matrix.channel_stride + k * matrix.depth_stride];
  };
  if (kernels_->word == Word::kPair) {
    return pack_rows<int16_t>(panel, row(kIntegerHeaderRows),
                              [=](int64_t c, int64_t k) { return weight(c, k) - zero_points[c]; });
  }
  // sum (x - zx)(w - zw) = sum x w - zw sum x - zx sum (w - zw), and the last term is constant.
  constexpr int32_t kShift = std::is_signed_v<T> ? 0 : 128;
  pack_rows<int8_t>(panel, row(kIntegerHeaderRows),
                    [=](int64_t c, int64_t k) { return weight(c, k) - kShift; });
  const auto input_zero = static_cast<uint32_t>(byte_input(*kernels_, elements_.input).zero_point);
  for (int64_t c = 0; c < panel.channels; ++c) {
    uint32_t sum = 0;
    for (int64_t k = 0; input_zero && k < runs_ * run_length_; ++k)
      sum += weight(c, k) - zero_points[c];
    biases[c] -= input_zero * sum;
    zero_points[c] -= kShift;
  }
}

void Packing::pack(const WeightMatrix& matrix, const Panel& panel, std::byte* packed) const {
  const auto clear_header = [&](const Panel& of) {
    const int64_t rows = kernels_->word == Word::kFloat ? 1 : kIntegerHeaderRows;
    return std::fill_n(packed + of.offset, rows * of.tile->vectors * kernels_->lanes * 4,
                       std::byte{});
  };
  if (ones() && panel.first == 0) {
    pack_rows<int8_t>(ones_, clear_header(ones_), [](int64_t, int64_t) { return 1; });
  }
  std::byte* const header = packed + panel.offset;
  std::byte* const rows = clear_header(panel);
  if (matrix.bias) std::memcpy(header, matrix.bias + panel.first * 4, panel.channels * 4);
  if (elements_.weights.dtype() == DType::kI8) return pack_integers<int8_t>(matrix, panel, header);
  if (elements_.weights.dtype() == DType::kU8) return pack_integers<uint8_t>(matrix, panel, header);

  const auto* data =
      reinterpret_cast<const float*>(matrix.data) + panel.first * matrix.channel_stride;
  if (matrix.channel_stride == 1 && panel.channels == panel.tile->vectors * kernels_->lanes) {
    const int64_t bytes = panel.channels * 4;
    return kernels_->copy({rows, bytes, reinterpret_cast<const std::byte*>(data),
                           matrix.depth_stride * 4, runs_ * run_length_, bytes},
                          0);
  }
  pack_rows<float>(panel, rows, [data, matrix](int64_t c, int64_t k) {
    return data[c * matrix.channel_stride + k * matrix.depth_stride];
  });
}

}  // namespace twite::cpu
