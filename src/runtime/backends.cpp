#include "runtime/backends.h"

#include "backends/cpu/backend.h"
#include "backends/reference/backend.h"
#include "base/cores.h"

namespace twite {

Backends::Backends(const SessionOptions& options, const std::shared_ptr<opencl::Context>& context,
                   Store* store, opencl::Tensors tensors)
    : isa(best_isa()),
      float_factors(options.precision == Precision::kBF16 && with_bf16(isa) ? DType::kBF16
                    : options.precision == Precision::kF16 && with_f16(isa) ? DType::kF16
                                                                            : DType::kF32),
      device(context ? make_opencl_backend(context, options, store, tensors) : nullptr) {
  if (options.backend != BackendKind::kReference || !options.pins.empty()) {
    host.push_back(make_cpu_backend(isa));
  }
  host.push_back(make_reference_backend());
}

const Backend& Backends::of(BackendKind kind) const {
  if (kind == BackendKind::kOpenCl) return *device;
  return kind == BackendKind::kCpu ? *host.front() : *host.back();
}

int thread_count(int requested) {
  constexpr int kMaxThreads = 1024;
  require(requested >= 0 && requested <= kMaxThreads, "threads must be from 1 to {}, not {}",
          kMaxThreads, requested);
  return requested == 0 ? usable_cores(allowed_processors()) : requested;
}

}  // namespace twite
