#include "opencl/features.h"

#include <filesystem>

#include "base/store.h"
#include "support/testing.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

TEST(DeviceFeatures, TensorCoresOrTheirEmulationPassTheirProbes) {
  const FeatureSetting setting = with_tensor_cores();
  EXPECT_THAT(device_features().names(), IsSupersetOf({"mma-f16", "mma-int8"}));
}

TEST(DeviceFeatures, TheSettingRulesOutWhatItDoesNotName) {
  const auto names_under = [](const std::string& names) {
    const FeatureSetting setting(names);
    return device_features().names();
  };
  EXPECT_THAT(names_under("none"), IsEmpty());
  EXPECT_THAT(names_under("dp4a,mma-f16"), IsEmpty());  // They need ptx.
  EXPECT_THAT(names_under("emulated,mma-f16"), ElementsAre("mma-f16"));
  EXPECT_THAT([&] { names_under("ptx,fast"); },
              fails_with("'fast', which is not one of none, ptx"));
}

TEST(DeviceFeatures, OutcomesAreStored) {
  const FeatureSetting setting("emulated,mma-f16");
  const std::string folder = ::testing::TempDir() + to_hex(Digest::unique());
  for (const bool is_warm : {false, true}) {
    Store store(folder, Digest());
    EXPECT_TRUE(device_features(&store).mma_f16);
    store.save();
    EXPECT_EQ(store.has_sufficed(), is_warm);
  }
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace twite::testing
