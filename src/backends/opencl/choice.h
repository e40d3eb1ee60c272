// Which device a session uses, if any.
#pragma once

#include "backends/opencl/context.h"
#include "twite/session.h"

namespace twite {

// The context of the device that these options choose, or null if they need none.
std::shared_ptr<opencl::Context> context_for(const SessionOptions& options);

}  // namespace twite
