// The instruction sets to test on.
#pragma once

#include <cstdlib>
#include <vector>

#include "base/cpu.h"
#include "twite/error.h"

namespace twite::testing {

// All that this processor has, or those that TWITE_TEST_ISAS lists with commas, which it must have.
inline std::vector<Isa> tested_isas() {
  const char* list = std::getenv("TWITE_TEST_ISAS");
  std::vector<Isa> isas;
  for (const Isa isa : all_isas()) {
    if (list ? formatted(",{},", list).find(formatted(",{},", name(isa))) != std::string::npos
             : supports(isa)) {
      require(supports(isa), "this processor lacks {}", name(isa));
      isas.push_back(isa);
    }
  }
  require(!isas.empty(), "TWITE_TEST_ISAS names no instruction set");
  return isas;
}

}  // namespace twite::testing
