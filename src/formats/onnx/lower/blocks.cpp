// Weights in the block formats of GGUF files, except those with large codebooks.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Value real(Value x) { return cast(x, DType::kF32); }

Value modulo(Value x, double n) { return binary(Fn2::kMod, x, scalar_like(x, n)); }

// Each group of numbers in a row times its own scale, less its own offset if there is one.
Value scaled(Value numbers, Value scales, Value offsets = {}) {
  const Shape groups = {numbers.dim(0), scales.dim(1), numbers.dim(1) / scales.dim(1)};
  const Value y = reshape(real(numbers), groups) * unsqueeze(scales, {2});
  return offsets ? y - unsqueeze(offsets, {2}) : y;
}

Value looked_up(Value codes, std::span<const int64_t> levels) {
  return gather(real(integers(codes.graph(), {std::ssize(levels)}, levels)), codes);
}

constexpr int64_t kNonLinearLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};
constexpr int64_t kDoubledFloat4Levels[] = {0, 1,  2,  3,  4,  6,  8,  12,
                                            0, -1, -2, -3, -4, -6, -8, -12};

// Rows of bytes, whose fields are read as [blocks, n].
struct Blocks {
  Value bytes;

  Value field(int64_t at, int64_t size) const { return slice(bytes, 1, at, size); }
  Value unsigned_bytes(int64_t at, int64_t size) const {
    return cast(field(at, size), DType::kI16);
  }
  Value signed_bytes(int64_t at, int64_t size) const {
    return bitcast(field(at, size), DType::kI8);
  }
  Value number(int64_t at, DType dtype = DType::kF16) const {
    const auto size = static_cast<int64_t>(size_of(dtype));
    return real(bitcast(unsqueeze(field(at, size), {1}), dtype));
  }

  // `count` codes of `bits`. Each `run` of bytes gives its lowest bits first, then the next.
  Value codes(int64_t at, int64_t count, int64_t bits, int64_t run) const {
    const int64_t size = count * bits / 8;
    const Value runs = reshape(field(at, size), {bytes.dim(0), size / run, 1, run});
    const Value shifts = cast(iota(bytes.graph(), 8 / bits, 0, 2, bits), DType::kU8);
    const Value shifted = reshape(binary(Fn2::kShiftRight, runs, shifts), {bytes.dim(0), count});
    return cast(modulo(shifted, 1 << bits), DType::kI16);
  }

  // Two f16 factors, then eight scales and eight offsets of six bits in twelve bytes.
  Value with_six_bit_scales(Value numbers) const {
    const auto factors = [&](int64_t which) {
      const Value whole = unsigned_bytes(4 + 4 * which, 4);
      const Value low = slice(codes(12, 8, 4, 4), 1, 4 * which, 4);
      return number(2 * which) * real(concat({modulo(whole, 64), low + whole / 64 * 16}, 1));
    };
    return scaled(numbers, factors(0), factors(1));
  }
};

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Value (*decode)(Blocks);
};

constexpr Format kFormats[] = {
    {"gguf:q4_0", 32, 18, [](Blocks b) { return scaled(b.codes(2, 32, 4, 16) - 8, b.number(0)); }},
    {"gguf:q4_1", 32, 20,
     [](Blocks b) { return scaled(b.codes(4, 32, 4, 16), b.number(0), -b.number(2)); }},
    {"gguf:q5_0", 32, 22,
     [](Blocks b) {
       return scaled(b.codes(6, 32, 4, 16) + b.codes(2, 32, 1, 1) * 16 - 16, b.number(0));
     }},
    {"gguf:q5_1", 32, 24,
     [](Blocks b) {
       return scaled(b.codes(8, 32, 4, 16) + b.codes(4, 32, 1, 1) * 16, b.number(0), -b.number(2));
     }},
    {"gguf:q8_0", 32, 34, [](Blocks b) { return scaled(b.signed_bytes(2, 32), b.number(0)); }},
    {"gguf:q8_1", 32, 36, [](Blocks b) { return scaled(b.signed_bytes(4, 32), b.number(0)); }},
    {"gguf:q2_k", 256, 84,
     [](Blocks b) {
       const Value pairs = b.unsigned_bytes(0, 16);
       return scaled(b.codes(16, 256, 2, 32), b.number(80) * real(modulo(pairs, 16)),
                     b.number(82) * real(pairs / 16));
     }},
    {"gguf:q3_k", 256, 110,
     [](Blocks b) {
       return scaled(
           b.codes(32, 256, 2, 32) + b.codes(0, 256, 1, 32) * 4 - 4,
           b.number(108) * real(b.codes(96, 16, 4, 8) + b.codes(104, 16, 2, 4) * 16 - 32));
     }},
    {"gguf:q4_k", 256, 144,
     [](Blocks b) { return b.with_six_bit_scales(b.codes(16, 256, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](Blocks b) {
       return b.with_six_bit_scales(b.codes(48, 256, 4, 32) + b.codes(16, 256, 1, 32) * 16);
     }},
    {"gguf:q6_k", 256, 210,
     [](Blocks b) {
       return scaled(b.codes(0, 256, 4, 64) + b.codes(128, 256, 2, 32) * 16 - 32,
                     b.number(208) * real(b.signed_bytes(192, 16)));
     }},
    {"gguf:q8_k", 256, 292,
     [](Blocks b) { return scaled(b.signed_bytes(4, 256), b.number(0, DType::kF32)); }},
    {"gguf:iq4_nl", 32, 18,
     [](Blocks b) {
       return scaled(looked_up(b.codes(2, 32, 4, 16), kNonLinearLevels), b.number(0));
     }},
    {"gguf:mxfp4", 32, 17,
     [](Blocks b) {
       const Value exponent = real(b.field(0, 1)) - 128;
       return scaled(looked_up(b.codes(1, 32, 4, 16), kDoubledFloat4Levels),
                     binary(Fn2::kPow, scalar_like(exponent, 2), exponent));
     }},
    {"gguf:tq2_0", 256, 66,
     [](Blocks b) { return scaled(b.codes(0, 256, 2, 32) - 1, b.number(64)); }},
};

Lowering dequantize_packed(Call& call) {
  const std::string_view name = call.text("format");
  const Format* format = std::find_if(std::begin(kFormats), std::end(kFormats),
                                      [&](const Format& f) { return f.name == name; });
  if (format == std::end(kFormats)) unsupported("format {} is not supported", in_quotes(name));
  const Shape shape = call.dims("shape");
  Type{DType::kF32, shape}.check();
  require(!shape.empty() && shape.back() % format->elements == 0,
          "rows of {} are not made of blocks of {}", shape, format->elements);
  return [=, dtype = first_known(call.dtype("output_dtype"), DType::kF32)](In in) {
    require(in[0].dtype() == DType::kU8, "the blocks are {}, not bytes", in[0].dtype());
    const Blocks blocks{reshape(in[0], {shape.product() / format->elements, format->bytes})};
    return cast(reshape(format->decode(blocks), shape), dtype);
  };
}

}  // namespace

void add_blocks(Operators& table) { table.add("DequantizePacked", 1, dequantize_packed); }

}  // namespace twite::onnx
