#include "backends/opencl/kernel.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/buffer.h"

namespace twite::opencl {
namespace {

// The prelude's DECODE_... and ENCODE_... macros for the type.
std::string_view coding(DType dtype) {
  if (dtype == DType::kBool) return "BOOL";
  return dtype == DType::kF16 ? "F16" : dtype == DType::kBF16 ? "BF16" : "PLAIN";
}

}  // namespace

std::string_view stored_type(DType dtype) {
  using enum DType;
  switch (dtype) {
      // clang-format off
    case kI8: return "char";
    case kBool: case kU8: return "uchar";
    case kI16: return "short";
    case kU16: case kF16: case kBF16: return "ushort";
    case kI32: return "int";
    case kU32: return "uint";
    case kI64: return "long";
    case kF32: return "float";
    default: return "ulong";
      // clang-format on
  }
}

std::string_view working_type(DType dtype) {
  if (size_of(dtype) >= 4) return stored_type(dtype);
  return is_float(dtype) ? "float" : "int";
}

Kernel& Kernel::include(std::string_view name) {
  if (std::count(includes_.begin(), includes_.end(), name) == 0) includes_.emplace_back(name);
  return *this;
}

Kernel& Kernel::define(std::string_view name, int64_t value) {
  return define(name, std::to_string(value));
}

Kernel& Kernel::define(std::string_view name, std::string_view text) {
  definitions_ += formatted("#define {} {}\n", name, text);
  return *this;
}

Kernel& Kernel::repeat(std::string_view name, size_t count) {
  std::string calls;
  for (size_t i = 0; i < count; ++i) calls += formatted("F({}) ", i);
  return define(formatted("{}(F)", name), calls);
}

Kernel& Kernel::integer(std::string_view name, int64_t value) {
  if (!std::in_range<int32_t>(value)) unsupported("{} is too large for a GPU kernel", value);
  return number("int", name, static_cast<uint32_t>(value));
}

Kernel& Kernel::real(std::string_view name, float value) {
  return number("float", name, std::bit_cast<uint32_t>(value));
}

// For n below 2^31, n / d is n * ceil(2^(31 + s) / d) >> (31 + s), where 2^s is d rounded up.
Kernel& Kernel::divisor(std::string_view name, int64_t value) {
  integer(name, value);
  const auto d = static_cast<uint64_t>(std::max<int64_t>(value, 1));
  const auto shift = static_cast<uint32_t>(std::bit_width(d - 1));
  const auto magic = static_cast<uint32_t>(ceil_div(uint64_t{1} << (31 + shift), d));
  number("uint", formatted("{}_MAGIC", name), magic);
  return integer(formatted("{}_SHIFT", name), shift);
}

Kernel& Kernel::clamp(std::string_view name, const Clamp& limits) {
  return real(formatted("{}_MIN", name), limits.min).real(formatted("{}_MAX", name), limits.max);
}

Kernel& Kernel::quantizer(std::string_view name, const Quantizer& quantizer) {
  const auto centred = [&](int64_t q) { return static_cast<float>(q - quantizer.zero_point); };
  return clamp(name, {centred(quantizer.min), centred(quantizer.max)})
      .integer(formatted("{}_ZERO", name), quantizer.zero_point);
}

Kernel& Kernel::read(std::string_view name, const Operand& operand) {
  return tensor(name, "__global const", operand);
}

Kernel& Kernel::write(std::string_view name, const Operand& operand) {
  return tensor(name, "__global", operand);
}

// A buffer and an offset, since drivers differ on sub-buffers that overlap.
Kernel& Kernel::tensor(std::string_view name, std::string_view qualifier, const Operand& operand) {
  define(formatted("{}_STORED", name), stored_type(operand.dtype));
  define(formatted("{}_T", name), working_type(operand.dtype));
  define(formatted("{}_CODING", name), coding(operand.dtype));
  define(name, formatted("(({} {}_STORED*)({}_BUFFER + {}_OFFSET))", qualifier, name, name, name));
  const size_t word = words_.size();
  words_.resize(word + 2);
  declare("const ulong", formatted("{}_OFFSET", name));
  unpacking_ += formatted(" const ulong {}_OFFSET = upsample(words_.at[{}], words_.at[{}]);", name,
                          word + 1, word);
  const BufferId buffer = operand.tensors == Tensors::kApart
                              ? BufferId(nullptr, operand.place, operand.index + 1)
                              : BufferId(operand.weights.get(), {}, 0);
  return pointer(formatted("{} uchar*", qualifier), formatted("{}_BUFFER", name), buffer,
                 {operand, word});
}

Kernel& Kernel::fault(std::string_view name, std::string message) {
  define(formatted("{}()", name), formatted("atomic_cmpxchg({}_WORD, 0, {}_CODE)", name, name));
  pointer("volatile __global int*", formatted("{}_WORD", name), {},
          {std::make_shared<const std::string>(std::move(message)), words_.size()});
  return number("int", formatted("{}_CODE", name), 0);
}

Kernel& Kernel::over(Extent items, Extent group) {
  const auto whole = [](int64_t count, int64_t size) {
    return static_cast<size_t>(round_up(count, size));
  };
  grid_ = {{whole(items.x, group.x), whole(items.y, group.y), whole(items.z, group.z)},
           {whole(1, group.x), whole(1, group.y), whole(1, group.z)}};
  return define("GROUP_X", group.x).define("GROUP_Y", group.y).define("GROUP_Z", group.z);
}

Kernel& Kernel::number(std::string_view type, std::string_view name, uint32_t bits) {
  declare(formatted("const {}", type), name);
  unpacking_ += formatted(" const {} {} = as_{}(words_.at[{}]);", type, name, type, words_.size());
  words_.push_back(bits);
  return *this;
}

Kernel& Kernel::pointer(std::string_view type, std::string_view name, const BufferId& buffer,
                        Pointer pointer) {
  const std::pair argument(std::string(type), buffer);
  pointer.argument = std::find(buffers_.begin(), buffers_.end(), argument) - buffers_.begin();
  if (pointer.argument == buffers_.size()) buffers_.push_back(argument);
  declare(type, name);
  unpacking_ += formatted(" {} const {} = buffer{}_;", type, name, pointer.argument);
  pointers_.push_back(std::move(pointer));
  return *this;
}

void Kernel::declare(std::string_view type, std::string_view name) {
  const char* comma = names_.empty() ? "" : ", ";
  declarations_ += formatted("{}{} {}", comma, type, name);
  names_.append(comma) += name;
}

std::string Kernel::source() const {
  std::string text = definitions_;
  text += formatted("typedef struct { uint at[{}]; } Words;\n", words_.size());
  text += formatted("#define PARAMETERS {}\n#define ARGUMENTS {}\n", declarations_, names_);
  text += formatted(
      "#define BEGIN_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, "
      "GROUP_Z))) void twite_{}(",
      name_);
  // Only the kernel says restrict: Oclgrind cannot run an inlined function that does.
  for (size_t i = 0; i < buffers_.size(); ++i) {
    text += formatted("{} RESTRICT buffer{}_, ", buffers_[i].first, i);
  }
  text += "const Words words_) {" + unpacking_ + "\n";
  const auto append = [&](const std::string& file) {
    require(!template_text(file).empty(), "there is no template {}.cl", file);
    text.append(formatted("#line 1 \"{}.cl\"\n", file)) += template_text(file);
  };
  std::for_each(includes_.begin(), includes_.end(), append);
  append(name_);
  // No macro can reach inside the brace, and in a nested block there can be no local memory.
  constexpr std::string_view kOpening = "\nKERNEL {";
  for (size_t at = text.find(kOpening); at != std::string::npos; at = text.find(kOpening, at)) {
    text.replace(at, kOpening.size(), "\nBEGIN_KERNEL");
  }
  return text;
}

}  // namespace twite::opencl
