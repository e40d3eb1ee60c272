// The back end for GPUs, through OpenCL 1.2. docs/opencl-kernels.md describes it.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/opencl/context.h"
#include "twite/session.h"

namespace twite {

// Programs and tuning are kept in `store`, if there is one.
std::unique_ptr<DeviceBackend> make_opencl_backend(
    std::shared_ptr<opencl::Context> context, const SessionOptions& options, Store* store,
    opencl::Tensors tensors = opencl::Tensors::kInArena);

}  // namespace twite
