#include "backends/opencl/features.h"

#include "backends/opencl/target.h"

namespace twite::opencl {

void Features::define_in(Kernel& kernel) const { kernel.define("HAS_PTX", ptx); }

Features probe_features(Target& /*target*/) { return {}; }

}  // namespace twite::opencl
