#include "base/cores.h"

#include <filesystem>
#include <fstream>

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
