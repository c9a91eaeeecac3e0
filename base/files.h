#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pgresidue {

// Reads a whole file or pipe. INVALID_ARGUMENT if it is missing, unreadable, a folder, or longer
// than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     std::size_t max_bytes = std::size_t{1} << 30);

// Replaces the file's content; a reader sees the old content or the new, never a part.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view content);

// Writes all of `bytes` to a descriptor.
absl::Status WriteAll(int descriptor, std::string_view bytes);

// A new folder, for its owner alone, that goes with this object.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> Create(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::filesystem::path path) : path_(std::move(path)) {}
  std::filesystem::path path_;
};

}  // namespace pgresidue
