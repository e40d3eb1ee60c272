#include "base/cores.h"

#include <filesystem>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <unistd.h>

#include "twite/error.h"

namespace twite {
namespace {

// A made-up machine, with the files that Linux's documentation describes.
class Cores : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& line) {
    const std::filesystem::path path = root_ + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << line << '\n';
  }
  int cores(const std::vector<int>& processors = {0, 1, 2, 3, 4, 5, 6, 7}) const {
    return usable_cores(processors, root_);
  }
  // Writes a number for each processor, but for those given 0.
  void describe(const std::string& name, const std::vector<int>& numbers) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] == 0) continue;
      write(formatted("/sys/devices/system/cpu/cpu{}/{}", i, name), std::to_string(numbers[i]));
    }
  }
  void capacities(const std::vector<int>& numbers) { describe("cpu_capacity", numbers); }
  void clocks(const std::vector<int>& numbers) { describe("cpufreq/cpuinfo_max_freq", numbers); }
  std::vector<int> places(int threads,
                          const std::vector<int>& processors = {0, 1, 2, 3, 4, 5, 6, 7}) const {
    return processors_for(threads, processors, root_);
  }

 private:
  std::string root_ = formatted("{}twite-cores-{}", ::testing::TempDir(), getpid());
};

TEST_F(Cores, HyperthreadsCountOnce) {
  EXPECT_EQ(cores(), 8);
  for (int i = 0; i < 8; ++i) {
    write(formatted("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", i),
          formatted("{},{}", i % 4, i % 4 + 4));
  }
  EXPECT_EQ(cores(), 4);
  EXPECT_EQ(cores({1, 5}), 1);
  EXPECT_EQ(cores({1, 6, 7}), 3);
}

TEST_F(Cores, LittleCoresAreLeftOut) {
  const auto expect = [&](const std::vector<int>& numbers, const std::vector<int>& big) {
    capacities(numbers);
    EXPECT_EQ(cores(), std::ssize(big));
    EXPECT_EQ(places(cores()), big);
  };
  expect({325, 325, 325, 325, 870, 870, 870, 1024}, {4, 5, 6, 7});               // 1 + 3 + 4.
  expect({160, 160, 160, 160, 490, 490, 1024, 1024}, {4, 5, 6, 7});              // 2 + 2 + 4.
  expect({380, 380, 380, 380, 380, 380, 1024, 1024}, {6, 7});                    // 2 + 6.
  expect({380, 380, 920, 920, 920, 870, 870, 1024}, {2, 3, 4, 5, 6, 7});         // 1 + 5 + 2.
  expect({1024, 1024, 1000, 1000, 400, 400, 420, 420}, {0, 1, 2, 3});            // Big ones first.
  expect({770, 770, 770, 770, 770, 770, 1024, 1024}, {0, 1, 2, 3, 4, 5, 6, 7});  // None is little.
}

TEST_F(Cores, ClockRatesServeWhereCapacitiesTellNothing) {
  clocks({1800, 1800, 1800, 1800, 2256, 2256, 2352, 2352});
  EXPECT_EQ(places(4), (std::vector{4, 5, 6, 7}));
  capacities(std::vector(8, 1024));
  EXPECT_EQ(cores(), 4);
  capacities({800, 800, 800, 800, 1024, 1024, 1024, 1024});
  EXPECT_EQ(cores(), 8);
}

TEST_F(Cores, FavouredCoresAreNoKindOfTheirOwn) {
  clocks({4600, 4750, 4900, 5050, 5200, 5350, 5500, 5500});
  EXPECT_EQ(cores(), 8);
}

TEST_F(Cores, AHybridWithHyperthreadsGetsAThreadForEachBigCore) {
  clocks({4700, 4700, 4900, 4900, 3500, 3500, 3500, 3500});
  describe("topology/thread_siblings_list", {10, 10, 11, 11});
  EXPECT_EQ(cores(), 2);
  EXPECT_EQ(places(2), (std::vector{0, 1, 2, 3}));
  EXPECT_EQ(places(3).size(), 8U);
}

TEST_F(Cores, OnlyAllowedProcessorsAreCompared) {
  capacities({325, 325, 325, 325, 870, 870, 870, 1024});
  EXPECT_EQ(cores({0, 1, 2, 3}), 4);
  EXPECT_EQ(places(2, {0, 1, 2, 3, 5, 6}), (std::vector{5, 6}));
  EXPECT_EQ(places(5).size(), 8U);
  write("/proc/self/cgroup", "0::/");
  write("/sys/fs/cgroup/cpu.max", "200000 100000");
  EXPECT_EQ(cores(), 2);
  EXPECT_EQ(places(2), (std::vector{4, 5, 6, 7}));
}

TEST_F(Cores, AProcessorOfUnknownSpeedIsKept) {
  clocks({1800, 1800, 1800, 1800, 2400, 2400, 0, 0});
  write("/sys/devices/system/cpu/cpu6/cpufreq/cpuinfo_max_freq", "<unknown>");
  EXPECT_EQ(places(4), (std::vector{4, 5, 6, 7}));
}

TEST(Affinity, IsSetForOneThreadAlone) {
  const std::vector<int> before = allowed_processors(), last = {before.back()};
  std::thread([&] {
    stay_on(last);
    EXPECT_EQ(allowed_processors(), last);
  }).join();
  EXPECT_EQ(allowed_processors(), before);
}

TEST_F(Cores, TheLeastQuotaAboveTheProcessHolds) {
  write("/proc/self/cgroup", "0::/outer/inner");
  write("/sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  EXPECT_EQ(cores(), 8);
  write("/sys/fs/cgroup/outer/cpu.max", "350000 100000");
  EXPECT_EQ(cores(), 3);
  EXPECT_EQ(cores({0, 1}), 2);
  write("/sys/fs/cgroup/outer/inner/cpu.max", "20000 100000");
  EXPECT_EQ(cores(), 1);
}

TEST_F(Cores, AVersionOneContainerSeesItsGroupAtTheTop) {
  write("/proc/self/cgroup", "5:cpuset:/box\n4:cpu,cpuacct:/box\n0::/");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(cores(), 8);
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000");
  EXPECT_EQ(cores(), 2);
}

}  // namespace
}  // namespace twite
