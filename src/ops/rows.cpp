#include "ops/rows.h"

#include <cstring>
#include <limits>

namespace twite {
namespace {

template <int64_t kSize>
void copy_run(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
              int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    std::memcpy(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
  }
}

}  // namespace

Rows::Rows(const Shape& shape, std::span<const Dims> strides, int64_t max_length)
    : count_(shape.product()), max_length_(max_length) {
  for (int i = shape.size() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    Axis axis{.size = shape[i]};
    bool continues = rank_ > 0;
    for (size_t k = 0; k < strides.size(); ++k) {
      axis.strides.at(k) = strides[k][i];
      continues = continues && strides[k][i] == axes_[rank_ - 1].strides[k] * axes_[rank_ - 1].size;
    }
    if (continues) {
      axes_[rank_ - 1].size *= axis.size;
    } else {
      axes_[rank_++] = axis;
    }
  }
}

void Rows::operator++() {
  auto step = static_cast<int64_t>(length());
  position_ += step;
  for (int i = 0; i < rank_; ++i, step = 1) {
    Axis& axis = axes_[i];
    const bool wraps = axis.index + step == axis.size;
    const int64_t move = wraps ? -axis.index : step;
    axis.index += move;
    for (size_t k = 0; k < kMaxOperands; ++k) offsets_[k] += move * axis.strides[k];
    if (!wraps) return;
  }
}

void copy_strided(const Shape& shape, size_t element_size, const Strided<const void>& from,
                  const Strided<void>& to) {
  const auto size = static_cast<int64_t>(element_size);
  const auto copy = size == 1   ? copy_run<1>
                    : size == 2 ? copy_run<2>
                    : size == 4 ? copy_run<4>
                                : copy_run<8>;
  for (Rows rows(shape, {from.strides, to.strides}, std::numeric_limits<int64_t>::max()); rows;
       ++rows) {
    const Run in = rows.run(0);
    const Run out = rows.run(1);
    const std::byte* source =
        static_cast<const std::byte*>(from.data) + (from.offset + in.offset) * size;
    std::byte* target = static_cast<std::byte*>(to.data) + (to.offset + out.offset) * size;
    if (in.step == 1 && out.step == 1) {
      std::memcpy(target, source, rows.length() * element_size);
    } else {
      copy(source, in.step, target, out.step, static_cast<int64_t>(rows.length()));
    }
  }
}

}  // namespace twite
