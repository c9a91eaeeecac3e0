#include "jobs/bench/host.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace pgresidue::bench {
namespace {

namespace fs = std::filesystem;

// In the first line of a file that starts with `start`, what follows `separator`.
std::string Field(const fs::path& file, const std::string& start, const std::string& separator) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t at = line.find(separator);
    if (line.starts_with(start) && at != std::string::npos) {
      return line.substr(at + separator.size());
    }
  }
  return "";
}

}  // namespace

std::string CpuModel() { return Field("/proc/cpuinfo", "model name", ": "); }

int UsableCpus() {
  cpu_set_t cpus = {};
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

std::string Kernel() {
  utsname names = {};
  return uname(&names) == 0 ? std::string(names.sysname) + " " + names.release : "";
}

double LoadAverage() {
  double load = 0;
  return getloadavg(&load, 1) == 1 ? load : 0;
}

std::string FileSystemOf(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) return "";
  const std::string mount =
      Field("/proc/self/fdinfo/" + std::to_string(descriptor), "mnt_id:", "\t");
  close(descriptor);
  const std::string rest = Field("/proc/self/mountinfo", mount + " ", " - ");
  return rest.substr(0, rest.find(' '));
}

void FlushFileSystem(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  syncfs(descriptor);
  close(descriptor);
}

absl::Status CheckDataFolder(const fs::path& folder) {
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError("data_dir: " + folder.string() + " " + why);
  };
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (error || !fs::is_directory(real, error)) return refuse("is not a folder");
  if (access(real.c_str(), W_OK | X_OK) != 0) return refuse("cannot be written to");
  if (geteuid() != 0) return absl::OkStatus();
  for (fs::path part : {folder, real}) {
    for (; part.has_relative_path(); part = part.parent_path()) {
      struct stat status = {};
      if (stat(part.c_str(), &status) == 0 && (status.st_mode & S_IXOTH) != 0) continue;
      return refuse("is out of reach of root's servers, which run as nobody; chmod o+x " +
                    part.string());
    }
  }
  return absl::OkStatus();
}

CpuPin::CpuPin() {
  const int current = sched_getcpu();
  if (current < 0 || sched_getaffinity(0, sizeof(before_), &before_) != 0) return;
  cpu_set_t one = {};
  CPU_SET(current, &one);
  pinned_ = sched_setaffinity(0, sizeof(one), &one) == 0;
}

CpuPin::~CpuPin() {
  if (pinned_) sched_setaffinity(0, sizeof(before_), &before_);
}

}  // namespace pgresidue::bench
