// What the processor can do.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace twite {

enum class Isa : uint8_t { kScalar, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kAvx512Bf16 };

std::span<const Isa> all_isas();  // Those that TWITE_MAX_ISA names, the plainest first.
std::string_view name(Isa isa);
bool supports(Isa isa);

// The best supported set that TWITE_MAX_ISA allows. The variable is read at each call.
Isa best_isa();

// What to use instead of `isa` where floats may be multiplied as bf16.
Isa allowing_bf16(Isa isa);

// Whether float additions have ports of their own beside the multiply-adds: AMD's, from Zen 3 on.
bool has_separate_adders();

}  // namespace twite
