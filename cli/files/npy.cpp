#include "files/npy.h"

#include <bit>
#include <charconv>

#include "twite/ops/movement.h"

namespace twite::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct Code {
  DType dtype;
  std::string_view text;
};

// NumPy saves ml_dtypes' bfloat16 as two opaque bytes.
constexpr Code kCodes[] = {
    {DType::kBool, "b1"}, {DType::kI8, "i1"},   {DType::kU8, "u1"},  {DType::kI16, "i2"},
    {DType::kU16, "u2"},  {DType::kI32, "i4"},  {DType::kU32, "u4"}, {DType::kI64, "i8"},
    {DType::kU64, "u8"},  {DType::kF16, "f2"},  {DType::kF32, "f4"}, {DType::kF64, "f8"},
    {DType::kC64, "c8"},  {DType::kBF16, "V2"},
};

std::string_view take(std::string_view& bytes, size_t count) {
  require(count <= bytes.size(), "the file is cut short");
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

// The header is a Python dict. This is its text from the start of a key's value.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_not_of(": ", colon);
  require(start != std::string_view::npos, "its header has no {}", key);
  return header.substr(start);
}

DType parse_dtype(std::string_view description) {
  for (const auto& [dtype, text] : kCodes) {
    if (description.size() == 3 && description.ends_with(text)) return dtype;
  }
  fail("its data type {} is not supported", in_quotes(description));
}

Shape parse_shape(std::string_view text) {
  require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "its shape is damaged");
  const char* end = &text[text.find(')')];
  Shape shape;
  for (const char* next = text.data() + 1; next != end;) {
    if (*next == ',' || *next == ' ') {
      ++next;
      continue;
    }
    int64_t size = 0;
    const auto [after, error] = std::from_chars(next, end, size);
    require(error == std::errc() && size >= 0, "its shape is damaged");
    shape.push_back(size);
    next = after;
  }
  return shape;
}

void swap_bytes(const Tensor& tensor) {
  const size_t width = alignment_of(tensor.dtype());
  const std::span<std::byte> bytes = tensor.bytes();
  for (size_t i = 0; i < bytes.size(); i += width) std::reverse(&bytes[i], &bytes[i] + width);
}

}  // namespace

Tensor decode_npy(std::string_view bytes) {
  require(bytes.starts_with(kMagic), "it is not a NumPy .npy file");
  const char version = take(bytes, kMagic.size() + 2)[kMagic.size()];
  size_t header_size = 0;
  for (int shift = 0; const char byte : take(bytes, version == 1 ? 2 : 4)) {
    header_size |= size_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  const std::string_view header = take(bytes, header_size);
  const std::string_view quoted = field(header, "descr").substr(1);
  const std::string_view description = quoted.substr(0, quoted.find_first_of("'\""));
  const Type type{parse_dtype(description), parse_shape(field(header, "shape"))};
  require(bytes.size() == type.bytes(), "it has {} bytes of data, but {} takes {}", bytes.size(),
          type, type.bytes());

  // Fortran order is C order with the axes reversed.
  const bool is_fortran = field(header, "fortran_order").starts_with("True");
  Dims order = Dims::range(0, type.rank());
  if (is_fortran) std::reverse(order.begin(), order.end());
  Tensor stored = Tensor::copy_of({type.with_shape(type.shape.picked(order)), bytes.data()});
  if (description.starts_with('>')) swap_bytes(stored);
  return is_fortran ? compute(ops::Transpose{order}, std::array<ConstView, 1>{stored})[0] : stored;
}

std::string encode_npy(const ConstView& view) {
  const auto is_ours = [&](const Code& code) { return code.dtype == view.dtype(); };
  std::string header = "{'descr': '<";
  header += std::find_if(std::begin(kCodes), std::end(kCodes), is_ours)->text;
  header += "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : view.shape()) header += formatted("{},", size);
  header += ")}";

  // The data starts on a multiple of 64 bytes.
  constexpr size_t kPreambleSize = kMagic.size() + 4;
  header.append(63 - (kPreambleSize + header.size()) % 64, ' ') += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  file += header;
  file.append(static_cast<const char*>(view.data), view.type.bytes());
  return file;
}

}  // namespace twite::cli
