#pragma once

// The machine that a benchmark runs on.

#include <sched.h>

#include <filesystem>
#include <string>

#include "base/status.h"

namespace pgresidue::bench {

// These are empty or 0 where the kernel does not say.
std::string CpuModel();
int UsableCpus();
std::string Kernel();
double LoadAverage();
std::string FileSystemOf(const std::filesystem::path& folder);

// Waits until all that was written to the folder's file system is on the disk.
void FlushFileSystem(const std::filesystem::path& folder);

// INVALID_ARGUMENT unless servers, whichever user they run as, can keep data under the folder.
absl::Status CheckDataFolder(const std::filesystem::path& folder);

// While it lives, keeps this thread, and the processes that it starts meanwhile, on the CPU where
// it is now. A client and its backend take turns anyway; left alone, their rate jumps whenever the
// scheduler moves them together or apart.
class CpuPin {
 public:
  CpuPin();
  CpuPin(const CpuPin&) = delete;
  ~CpuPin();

  bool pinned() const { return pinned_; }

 private:
  cpu_set_t before_ = {};
  bool pinned_ = false;
};

}  // namespace pgresidue::bench
