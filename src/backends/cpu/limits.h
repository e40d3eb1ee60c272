// Times the matrix tiles and a plain copy, at their best.
#pragma once

#include "base/cpu.h"
#include "base/thread_pool.h"
#include "twite/dtype.h"
#include "twite/machine_limits.h"

namespace twite::cpu {

MachineLimits measure_limits(Isa isa, DType float_factors, ThreadPool& pool);

}  // namespace twite::cpu
