// What the processor can do.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace twite {

// Within an architecture, later is better. The last two only add tiles for 16-bit floats to
// another set: see with_bf16 and with_f16.
enum class Isa : uint8_t {
  kScalar,
  kAvx2,
  kAvxVnni,
  kAvx512,
  kAvx512Vnni,
  kNeon,
  kDotprod,
  kI8mm,
  kAvx512Bf16,
  kNeonF16,
};

std::span<const Isa> all_isas();  // Those that TWITE_MAX_ISA names, the plainest first.
std::string_view name(Isa isa);
bool supports(Isa isa);

// The best supported set that TWITE_MAX_ISA allows. The variable is read at each call.
Isa best_isa();

// Whether this processor, capped at `isa`, multiplies such floats.
bool with_bf16(Isa isa);
bool with_f16(Isa isa);

// Whether float additions have ports of their own beside the multiply-adds: AMD's, from Zen 3 on.
bool has_separate_adders();

}  // namespace twite
