#include "base/cpu.h"
#include "twite/session.h"

namespace twite {

std::string_view version() { return TWITE_VERSION; }

std::string_view instruction_set() { return name(best_isa()); }

}  // namespace twite
