// What takes a driver's context to know or do. twite/devices.h needs none.
#pragma once

#include <string>
#include <vector>

#include "twite/session.h"

#pragma GCC visibility push(default)
namespace twite {

// Opens the device that a session with these options would use, and gives null if it would use
// none. That can take a good part of a second, once in a process, so an application may do it
// early.
const DeviceInfo* open_device(const SessionOptions& options);

// What kernels may use on a device beyond OpenCL 1.2, found by running small ones on it. `device`
// is as in SessionOptions.
std::vector<std::string> device_features(const std::string& device);

}  // namespace twite
#pragma GCC visibility pop
