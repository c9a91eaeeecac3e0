#pragma once

#include <filesystem>
#include <vector>

namespace pgresidue {

// Keeps this process and all that it starts from reading or changing these files and folders, by
// the best means that the kernel allows: docs/service.md says what each one holds. It cannot be
// undone. `cache` stays usable. Returns false if no means is available. Needs a single thread.
bool HidePaths(const std::vector<std::filesystem::path>& paths, const std::filesystem::path& cache);

// The means that HidePaths chooses from. They take canonical paths.
bool HideByMounts(const std::vector<std::filesystem::path>& paths);
bool HideByLandlock(const std::vector<std::filesystem::path>& paths);

}  // namespace pgresidue
