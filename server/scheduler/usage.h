#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <vector>

namespace pgresidue {

struct Usage {
  // Private resident memory. Files, and the buffers that a server's processes share, are left out.
  std::int64_t memory_bytes = 0;
  // The data folders of the PostgreSQL servers among the processes, on disk or on tmpfs.
  std::int64_t disk_bytes = 0;
};

// The process, then its descendants. Thread-safe.
std::vector<pid_t> WithDescendants(pid_t root);

// The data folder of a postmaster; empty for any other process. Thread-safe.
std::filesystem::path DataFolder(pid_t process);

// Whether a signal has stopped the process, or a fork that still runs its program. Thread-safe.
bool HasStoppedPart(pid_t root);

// What a process and all its descendants use now. Thread-safe.
Usage MeasureUsage(pid_t root);

}  // namespace pgresidue
