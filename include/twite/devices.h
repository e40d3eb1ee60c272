// The OpenCL devices of this machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace twite {

enum class DeviceKind : uint8_t { kGpu, kAccelerator, kCpu };

struct DeviceInfo {
  std::string name;
  std::string vendor;
  std::string platform;
  std::string version;  // Of OpenCL, in the driver's words.
  std::string driver;
  DeviceKind kind = DeviceKind::kGpu;
  int compute_units = 0;
  uint64_t memory_bytes = 0;
};

// GPUs come first, and the first device is the default. Empty if there is no driver.
std::vector<DeviceInfo> devices();

std::string_view to_string(DeviceKind kind);

}  // namespace twite
#pragma GCC visibility pop
