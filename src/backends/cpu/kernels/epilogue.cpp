#include "backends/cpu/kernels/epilogue.h"

#include "backends/cpu/simd/dequantize.h"
#include "backends/cpu/simd/math.h"
#include "backends/cpu/simd/quantize.h"

namespace twite::cpu {
namespace {

// Calls row(x, y, count) on each pixel, or once when the pixels adjoin.
template <class T, class Row>
TWITE_INLINE void for_each_row(const OutputBlock& block, const void* operand, ptrdiff_t y_stride,
                               Row row) {
  const ptrdiff_t stride = block.stride;
  const bool dense = block.channels == stride && y_stride == stride;
  const ptrdiff_t rows = dense ? 1 : block.pixels;
  const ptrdiff_t count = dense ? block.pixels * stride : block.channels;
  T* x = static_cast<T*>(block.output) + block.first_pixel * stride + block.first_channel;
  const T* y = static_cast<const T*>(operand) + block.first_pixel * y_stride + block.first_channel;
  for (ptrdiff_t i = 0; i < rows; ++i) row(x + i * stride, y + i * y_stride, count);
}

template <class T, class F>
void binary(const OutputBlock& block, const void* operand, ptrdiff_t y_stride, F f) {
  for_each_row<T>(block, operand, y_stride, [f](T* x, const T* y, ptrdiff_t count) {
    constexpr ptrdiff_t kStep = kBytes / sizeof(T);
    ptrdiff_t i = 0;
    for (; i + kStep <= count; i += kStep) {
      store(x + i, f(load<Vector<T>>(x + i), load<Vector<T>>(y + i)));
    }
    if (const ptrdiff_t rest = count - i) {
      store_first(x + i, f(load_first(x + i, rest), load_first(y + i, rest)), rest);
    }
  });
}

template <class F>
void unary(const OutputBlock& block, F f) {
  binary<float>(block, block.output, block.stride, [f](F32 x, F32) { return f(x); });
}

// numerator(x) / (1 + exp(-x)). One vector at a time would wait on its own long chain of
// operations, so several go through each in step.
template <class F>
void logistic(const OutputBlock& block, F numerator) {
  for_each_row<float>(
      block, block.output, block.stride, [=](float* x, const float*, ptrdiff_t count) {
        constexpr int kTogether = kRegisters == 32 ? 6 : 4;
        for (; count >= kTogether * kLanes; count -= kTogether * kLanes, x += kTogether * kLanes) {
          F32 d[kTogether];
          TWITE_UNROLL for (int i = 0; i < kTogether; ++i) d[i] = load<F32>(x + i * kLanes);
          logistic_divisors(d);
          TWITE_UNROLL for (int i = 0; i < kTogether; ++i) {
            store(x + i * kLanes, numerator(load<F32>(x + i * kLanes)) / d[i]);
          }
        }
        for (; count > 0; count -= kLanes, x += kLanes) {
          const F32 v = load_first(x, count);
          F32 d[] = {v};
          logistic_divisors(d);
          store_first(x, numerator(v) / d[0], count);
        }
      });
}

void add(const Stage& stage, OutputBlock block) {
  const F32 a = splat(stage.a), b = splat(stage.b);
  const ptrdiff_t end = block.first_channel + block.channels;
  const ptrdiff_t split = stage.y_stride ? clamp(stage.y_stride, block.first_channel, end) : end;
  block.channels = split - block.first_channel;
  binary<float>(block, stage.y, stage.y_stride, [=](F32 x, F32 y) { return clamp(x + y, a, b); });
  block.first_channel = split;
  block.channels = end - split;
  if (split < end) unary(block, [=](F32 x) { return clamp(x, a, b); });
}

void add_bytes(const Stage& stage, const OutputBlock& block) {
  const Quantizer quantize(stage.range);
  const Centred left(stage.x_bytes), right(stage.y_bytes);
  const float a = stage.x_bytes.multiplier, b = stage.y_bytes.multiplier;
  binary<uint8_t>(block, stage.y, stage.y_stride, [=](U8 x, U8 y) TWITE_INLINE_LAMBDA {
    const auto sum = [&](int q) TWITE_INLINE_LAMBDA { return left(x, q) * a + right(y, q) * b; };
    return quantize.by_block(sum(0), sum(1), sum(2), sum(3));
  });
}

void apply(const Stage& stage, const OutputBlock& block) {
  const F32 a = splat(stage.a), b = splat(stage.b);
  const auto with_operand = [&](auto f) { binary<float>(block, stage.y, stage.y_stride, f); };
  switch (stage.kind) {
    using enum Stage::Kind;
    case kClamp:
      return unary(block, [=](F32 x) { return clamp(x, a, b); });
    case kAdd:
      return add(stage, block);
    case kMul:
      return with_operand([=](F32 x, F32 y) { return clamp(x * y, a, b); });
    case kPRelu:
      return with_operand([](F32 x, F32 y) { return prelu(x, y); });
    case kHardSigmoid:
      return unary(block, [=](F32 x) { return hard_sigmoid(x, a, b); });
    case kHardSwish:
      return unary(block, [](F32 x) { return hard_swish(x); });
    case kSigmoid:
      return logistic(block, [](F32) { return splat(1.0f); });
    case kSwish:
      return logistic(block, [](F32 x) { return x; });
    case kTanh:
      return unary(block, [](F32 x) { return tanh(x); });
    case kGelu:
      return unary(block, [](F32 x) { return gelu(x); });
    case kGeluTanh:
      return unary(block, [](F32 x) { return gelu_tanh(x); });
    case kAddBytes:
      return add_bytes(stage, block);
    case kLookup:
      return binary<uint8_t>(block, block.output, block.stride,
                             [table = static_cast<const uint8_t*>(stage.y)](U8 x, U8)
                                 TWITE_INLINE_LAMBDA { return lookup(table, x); });
  }
}

}  // namespace

template <>
const EpilogueKernels& table<EpilogueKernels, kIsa>() {
  static constexpr EpilogueKernels kTable{apply};
  return kTable;
}

}  // namespace twite::cpu
