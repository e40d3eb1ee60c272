// Finds devices, and what kernels need to know of one.
#pragma once

#include <string_view>

#include "backends/opencl/driver.h"
#include "twite/devices.h"
#include "twite/digest.h"

namespace twite::opencl {

struct Device : DeviceInfo {
  explicit Device(cl_device_id device);

  bool has_extension(std::string_view extension) const;
  Digest identity() const;  // Changes with the device or its driver.

  cl_device_id id;
  std::string extensions;
  int64_t max_group = 0;  // Work-items in one work-group: a power of two, up to 256.
  int64_t local_bytes = 0;
  uint64_t max_buffer_bytes = 0;
  bool divides_exactly = false;  // It can round f32 quotients correctly.
};

// `choice` is a position in devices(), a part of a name in any case, or empty for the first.
// Throws Unsupported, with the reason, if the machine has no device at all.
Device choose_device(std::string_view choice);

}  // namespace twite::opencl
