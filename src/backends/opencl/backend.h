// The back end for GPUs, through OpenCL 1.2. docs/opencl-kernels.md describes it.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/opencl/context.h"
#include "twite/session.h"

namespace twite {

// From finish(): the steps cannot run, and will differ if they are configured again.
struct StepsOutdated : std::exception {};

class DeviceBackend : public Backend {
 public:
  // Times the variants of the steps that will compute `nodes`, if the options ask for it.
  virtual void tune(std::span<const Node* const> nodes, const Lowering& lowering) const = 0;
};

// Programs and tuning are kept in `store`, if there is one.
std::unique_ptr<DeviceBackend> make_opencl_backend(
    std::shared_ptr<opencl::Context> context, const SessionOptions& options, Store* store,
    opencl::Tensors tensors = opencl::Tensors::kInArena);

}  // namespace twite
