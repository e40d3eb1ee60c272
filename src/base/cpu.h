// What the processor can do.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace twite {

enum class Isa : uint8_t { kScalar, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni };

std::span<const Isa> all_isas();  // From the plainest to the best.
std::string_view name(Isa isa);   // As TWITE_MAX_ISA spells it.
bool supports(Isa isa);

// The best supported set that TWITE_MAX_ISA allows. The variable is read at each call.
Isa best_isa();

// The cores that this process may run on.
int available_cores();

}  // namespace twite
