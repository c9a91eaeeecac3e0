#pragma once

// The cache of sources, builds and initdb's output. Any number of processes may use it at once.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pgresidue {

struct CacheItem {
  // "sources", "builds", "trees" (compiled source that builds derive from) or "clusters".
  std::string kind;
  std::string key;
  std::string title;  // Such as "PostgreSQL 18.6 with my.patch".
  std::filesystem::path path;
  std::uintmax_t bytes = 0;  // A file with several hard links is split among them.
  std::chrono::system_clock::time_point last_used;
  bool in_use = false;
};

// What the cache and its layers hold, most recently used first. Thread-safe.
std::vector<CacheItem> ListCache(const std::filesystem::path& cache);

// Removes and returns the items that are not in use and were last used at least `unused_for` ago,
// or with `dry_run` only returns them. Never touches the toolchain. Thread-safe.
absl::StatusOr<std::vector<CacheItem>> PruneCache(const std::filesystem::path& cache,
                                                  std::chrono::seconds unused_for,
                                                  bool dry_run = false);

// A cache within the cache, for what the sandboxes of `serve` have built. Other users cannot reach
// it.
absl::StatusOr<std::filesystem::path> OpenLayer(const std::filesystem::path& cache,
                                                std::string_view key);

// The disk space of a file or a folder. A file with several hard links is split among them.
std::uintmax_t BytesIn(const std::filesystem::path& path);

// A key that differs whenever any of the parts does.
std::string CacheKey(std::initializer_list<std::string_view> parts);

// A lock on a file, which its holder's death releases.
class FileLock {
 public:
  enum Mode { kShared, kExclusive };
  // Calls `on_wait` once if it has to wait. CANCELLED after a stop request.
  static absl::StatusOr<std::shared_ptr<FileLock>> Acquire(
      const std::filesystem::path& path, Mode mode, const std::function<void()>& on_wait = {});

  explicit FileLock(int descriptor) : descriptor_(descriptor) {}
  FileLock(const FileLock&) = delete;
  ~FileLock();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// A folder in the cache, which no prune removes while a copy of this object exists.
class CacheEntry {
 public:
  CacheEntry() = default;
  static absl::StatusOr<CacheEntry> Open(const std::filesystem::path& cache, std::string_view kind,
                                         std::string_view key);

  // The entries that were used last, so many of each kind. Holding one does not count as a use.
  static std::vector<CacheEntry> HoldRecent(const std::filesystem::path& cache, int of_each_kind);

  // Moves a folder to CACHE/KIND/KEY. An entry that is there gives way only with `replace`, and
  // only if it is not in use.
  static absl::Status Adopt(const std::filesystem::path& folder, const std::filesystem::path& entry,
                            bool replace);

  // Whether Open has ever been called for CACHE/KIND/KEY.
  static bool WasOpened(const std::filesystem::path& entry);

  const std::filesystem::path& path() const { return path_; }
  bool exists() const;
  // Records a use.
  void Touch() const;

  // Keeps out other writers for as long as the result lives.
  absl::StatusOr<std::shared_ptr<FileLock>> LockForWriting(
      const std::function<void()>& on_wait = {}) const;

  // Unless the entry exists, has `make` fill an empty folder, which then becomes the entry in one
  // step. Of several callers one makes it and the others wait.
  absl::Status Fill(std::string_view title,
                    const std::function<absl::Status(const std::filesystem::path&)>& make,
                    const std::function<void()>& on_wait = {}) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<FileLock> in_use_;
};

}  // namespace pgresidue
