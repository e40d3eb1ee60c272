// Sets TWITE_OPENCL_FEATURES for a while.
#pragma once

#include <cstdlib>

#include "backends/opencl/target.h"

namespace twite::testing {

class FeatureSetting {
 public:
  explicit FeatureSetting(const std::string& names) {
    if (const char* old = std::getenv(kName)) old_ = old;
    setenv(kName, names.c_str(), 1);
  }
  FeatureSetting(const FeatureSetting&) = delete;
  FeatureSetting& operator=(const FeatureSetting&) = delete;
  ~FeatureSetting() { setenv(kName, old_.c_str(), 1); }

 private:
  static constexpr const char* kName = "TWITE_OPENCL_FEATURES";
  std::string old_;
};

inline opencl::Features device_features(Store* store = nullptr) {
  return opencl::Target(opencl::Context::shared(opencl::choose_device("")), store).features();
}

// The device's own tensor cores if it has them, and otherwise their emulation.
inline FeatureSetting with_tensor_cores() {
  return FeatureSetting(
      formatted("{},mma-f16,mma-int8", device_features().mma_f16 ? "ptx,dp4a" : "emulated"));
}

}  // namespace twite::testing
