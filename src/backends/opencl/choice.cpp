#include "backends/opencl/choice.h"

#include <algorithm>

#include "backends/opencl/target.h"
#include "twite/opencl.h"

namespace twite {

std::shared_ptr<opencl::Context> context_for(const SessionOptions& options) {
  const bool is_pinned = std::any_of(options.pins.begin(), options.pins.end(), [](const Pin& pin) {
    return pin.backend == BackendKind::kOpenCl;
  });
  const bool is_auto = options.backend == BackendKind::kAuto;
  if (options.backend != BackendKind::kOpenCl && !is_pinned && !(is_auto && options.strict)) {
    if (!is_auto) return nullptr;
    const std::vector<DeviceInfo> found = devices();
    if (found.empty() || (options.device.empty() && found[0].kind == DeviceKind::kCpu))
      return nullptr;
  }
  return opencl::Context::shared(opencl::choose_device(options.device));
}

const DeviceInfo* open_device(const SessionOptions& options) {
  const std::shared_ptr<opencl::Context> context = context_for(options);
  return context ? &context->device() : nullptr;  // Contexts last as long as the process.
}

std::vector<std::string> device_features(const std::string& device) {
  const opencl::Target target(opencl::Context::shared(opencl::choose_device(device)), nullptr);
  return target.features().names();
}

}  // namespace twite
