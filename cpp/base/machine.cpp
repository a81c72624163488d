#include "base/machine.hpp"

#include <sys/resource.h>
#include <unistd.h>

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

using Path = std::filesystem::path;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// The least of limit_in(folder) over the process's control groups for a controller, and all above
/// them. A line of /proc/self/cgroup is "id:controllers:path", with no controllers for version 2.
template <class Limit>
std::size_t group_limit(const std::string& controller, Limit limit_in) {
  std::size_t limit = unlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(":/", first);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first, second - first);
    const bool applies =
        (',' + controllers + ',').find(',' + controller + ',') != std::string::npos;
    if (!controllers.empty() && !applies) continue;
    const Path mount = Path("/sys/fs/cgroup") / (applies ? controller : "");
    for (Path group = line.substr(second + 2);; group = group.parent_path()) {
      limit = std::min(limit, limit_in(mount / group));
      if (!group.has_relative_path()) break;
    }
  }
  return limit;
}

/// Reading fails where there is no limit: the file is absent, or says "max" or -1.
std::size_t read_limit(std::istream& file) {
  long long limit = 0;
  return file >> limit && limit > 0 ? static_cast<std::size_t>(limit) : unlimited;
}

std::size_t read_limit(const Path& path) {
  std::ifstream file(path);
  return read_limit(file);
}

std::size_t processors_in(const Path& group) {
  std::ifstream both(group / "cpu.max");
  const std::size_t quota = both ? read_limit(both) : read_limit(group / "cpu.cfs_quota_us");
  if (quota == unlimited) return unlimited;
  return (quota - 1) / (both ? read_limit(both) : read_limit(group / "cpu.cfs_period_us")) + 1;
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

double usable_memory() {
  static const std::size_t installed =
      std::min(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
               group_limit("memory", [](const Path& group) {
                 return std::min(read_limit(group / "memory.max"),
                                 read_limit(group / "memory.limit_in_bytes"));
               }));
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return 0.8 * static_cast<double>(std::min<std::uint64_t>(installed, address_space.rlim_cur));
}

}  // namespace

std::size_t default_threads() {
  static const std::size_t quota = group_limit("cpu", processors_in);
  return std::clamp<std::size_t>(allowed_processors(), 1, quota);
}

void check_memory(const char* contents, double bytes) {
  constexpr double always_there = 64e6;
  if (bytes < always_there) return;
  if (const double limit = usable_memory(); bytes > limit) throw TooLarge(contents, bytes, limit);
}

}  // namespace sigmafit
