// Weights in GGML's block formats, decoded when a back end asks for them.
#include <algorithm>
#include <cstring>

#include "formats/tflite/circle.h"

namespace twite::tflite::circle {
namespace {

constexpr int64_t kBlock = 32;

// A block is one or two f16 numbers, then its integers. The first number is the scale.
struct Layout {
  TensorType type;
  int64_t halves;
  int64_t bits;

  int64_t bytes() const { return 2 * halves + kBlock * bits / 8; }
};

const Layout* layout_of(schema::TensorType stored) {
  using enum TensorType;
  static constexpr Layout kLayouts[] = {
      {GGML_Q4_0, 1, 4}, {GGML_Q4_1, 2, 4}, {GGML_Q8_0, 1, 8}, {GGML_Q8_1, 2, 8}};
  for (const Layout& layout : kLayouts) {
    if (type(layout.type) == stored) return &layout;
  }
  return nullptr;
}

Tensor decode(const Layout& layout, std::span<const uint8_t> bytes, const Type& type) {
  const int64_t blocks = type.elements() / kBlock;
  const Tensor headers({DType::kF16, {blocks, layout.halves}});
  for (int64_t b = 0; b < blocks; ++b) {
    std::memcpy(&headers.bytes()[b * 2 * layout.halves], &bytes[b * layout.bytes()],
                2 * layout.halves);
  }
  const std::vector<double> numbers = to_reals(headers);

  Tensor reals(type);
  float* out = reals.as<float>().data();
  for (int64_t b = 0; b < blocks; ++b) {
    const uint8_t* q = &bytes[b * layout.bytes() + 2 * layout.halves];
    const auto scale = static_cast<float>(numbers[b * layout.halves]);
    const float minimum = layout.halves == 2 ? static_cast<float>(numbers[2 * b + 1]) : -8 * scale;
    for (int64_t i = 0; i < kBlock; ++i) {
      // The low nibbles are the first half of the block.
      *out++ = layout.bits == 8
                   ? scale * static_cast<float>(static_cast<int8_t>(q[i]))
                   : scale * static_cast<float>(i < 16 ? q[i] % 16 : q[i - 16] / 16) + minimum;
    }
  }
  return reals;
}

}  // namespace

bool is_ggml(schema::TensorType type) { return layout_of(type) != nullptr; }

Constant::Ptr ggml_reals(const File& file, const schema::Tensor& tensor, const Type& reals) {
  const Layout& layout = *layout_of(tensor.type());
  require(reals.rank() > 0 && reals.shape.back() % kBlock == 0,
          "the rows of {} are not whole blocks of {}", reals.shape, kBlock);
  const Constant::Ptr stored = file.source().constant(
      {DType::kU8, {reals.elements() / kBlock, layout.bytes()}}, file.data_of(tensor));
  return Constant::lazy(reals, stored->digest().with("ggml"), [&layout, stored, reals] {
    return decode(layout, stored->load().as<uint8_t>(), reals);
  });
}

}  // namespace twite::tflite::circle
