#pragma once

#include <filesystem>
#include <memory>

#include "base/status.h"
#include "base/supervisor.h"

namespace pgresidue {

// A new folder, for its owner alone, that goes with this object or this process. So does the System
// V segment of a killed PostgreSQL server whose data is in its subfolder "data".
class GuardedFolder {
 public:
  static absl::StatusOr<GuardedFolder> Create(const std::filesystem::path& parent);

  // Removes those in `parent` whose process was killed together with its watcher.
  static void ReclaimAbandoned(const std::filesystem::path& parent);

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<const int> lock_;  // The watcher holds it too.
  std::unique_ptr<Watcher> watcher_;
};

// Removes the segment that a killed server has left, which its postmaster.pid names.
void RemoveSharedMemory(const std::filesystem::path& data);

}  // namespace pgresidue
