// The CPU back end.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "base/cpu.h"

namespace twite {

std::unique_ptr<Backend> make_cpu_backend(Isa isa = best_isa());

}  // namespace twite
