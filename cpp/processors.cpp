#include "processors.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace sigmafit {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// Reading fails where there is no quota: the file is absent, or says "max" or -1.
std::size_t read_quota(std::istream& quota_file, std::istream& period_file) {
  long long quota = 0;
  long long period = 0;
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) {
    return unlimited;
  }
  return static_cast<std::size_t>((quota + period - 1) / period);
}

std::size_t container_quota() {
  std::ifstream quota_v1("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period_v1("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  std::size_t limit = read_quota(quota_v1, period_v1);

  // Under cgroup v2, the quotas of the process's group and of all above it apply.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      std::ifstream both("/sys/fs/cgroup" / group / "cpu.max");
      limit = std::min(limit, read_quota(both, both));
      if (!group.has_relative_path()) break;
    }
  }
  return limit;
}

std::size_t allowed_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return static_cast<std::size_t>(CPU_COUNT(&allowed));
  }
#endif
  return std::thread::hardware_concurrency();
}

}  // namespace

std::size_t default_threads() {
  static const std::size_t quota = container_quota();
  return std::clamp<std::size_t>(allowed_processors(), 1, quota);
}

}  // namespace sigmafit
