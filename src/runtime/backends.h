// The back ends and threads that options ask for.
#pragma once

#include "backends/opencl/backend.h"
#include "base/cpu.h"

namespace twite {

struct Backends {
  // `context` is the device's, if there is one. It keeps its programs and tuning in `store`.
  Backends(const SessionOptions& options, const std::shared_ptr<opencl::Context>& context,
           Store* store, opencl::Tensors tensors = opencl::Tensors::kInArena);

  const Backend& of(BackendKind kind) const;  // Not kAuto.

  Isa isa;
  DType float_factors;                    // See Lowering.
  std::unique_ptr<DeviceBackend> device;  // May be null.
  // In order of preference. The last is the reference, which takes whatever the others decline.
  std::vector<std::unique_ptr<Backend>> host;
};

int thread_count(int requested);  // Zero asks for the default. Throws if it is out of range.

}  // namespace twite
