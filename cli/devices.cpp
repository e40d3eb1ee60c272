// twite devices
#include "commands.h"
#include "twite/opencl.h"

namespace twite::cli {

DevicesReport list_devices() {
  DevicesReport report;
  for (const DeviceInfo& info : devices()) {
    ListedDevice device{info};
    try {
      device.features = device_features(std::to_string(report.devices.size()));
    } catch (const Error& error) {
      device.failure = error.what();
    }
    report.devices.push_back(std::move(device));
  }
  return report;
}

}  // namespace twite::cli
