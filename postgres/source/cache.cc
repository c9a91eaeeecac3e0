#include "postgres/source/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/stop.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// An entry is KIND/KEY, and KIND/KEY.partial while it is being made or removed. Its lock files stay
// for good, since removing one would let two processes lock different files of one name.
fs::path LockPath(const fs::path& entry, std::string_view purpose) {
  return entry.parent_path() / ".locks" / absl::StrCat(entry.stem().string(), ".", purpose);
}

fs::path PartialPath(fs::path entry) { return entry.replace_extension("partial"); }

absl::StatusOr<std::shared_ptr<FileLock>> OpenLock(const fs::path& path) {
  RETURN_IF_ERROR(MakeFolders(path.parent_path()));
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot lock ", path.string(), ": ", std::strerror(errno)));
  }
  return std::make_shared<FileLock>(descriptor);
}

// Null if the entry is in use.
std::shared_ptr<FileLock> LockIfUnused(const fs::path& entry) {
  const auto lock = OpenLock(LockPath(entry, "use"));
  return lock.ok() && flock((*lock)->descriptor(), LOCK_EX | LOCK_NB) == 0 ? *lock : nullptr;
}

constexpr const char* kLayers = "sandboxes";

// One cache's items, most recently used first, with only what is quick to find out.
std::vector<CacheItem> Entries(const fs::path& cache) {
  std::vector<CacheItem> items;
  for (const fs::path& kind : ListFolder(cache)) {
    // The cache may be a folder that holds other things too: only what has a lock is ours.
    if (!IsFolder(kind / ".locks")) continue;
    for (const fs::path& path : ListFolder(kind)) {
      struct stat status = {};
      if (stat(LockPath(path, "use").c_str(), &status) != 0) continue;
      items.push_back({.kind = kind.filename(),
                       .key = path.stem(),
                       .path = path,
                       .last_used = std::chrono::system_clock::from_time_t(status.st_mtime)});
    }
  }
  std::ranges::stable_sort(items, std::greater(), &CacheItem::last_used);
  return items;
}

// Renames it first, so that an interruption leaves nothing that looks whole.
absl::Status RemoveEntry(const fs::path& entry) {
  const fs::path partial = PartialPath(entry);
  RemoveAll(partial);
  if (Exists(entry)) RETURN_IF_ERROR(Rename(entry, partial));
  RemoveAll(partial);
  if (!Exists(partial)) return absl::OkStatus();
  return absl::UnavailableError("cannot remove " + partial.string());
}

}  // namespace

std::uintmax_t BytesIn(const fs::path& path) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return 0;
  std::uintmax_t bytes = status.st_blocks * 512;
  if (!S_ISDIR(status.st_mode)) return bytes / std::max<nlink_t>(status.st_nlink, 1);
  for (const fs::path& entry : ListFolder(path)) bytes += BytesIn(entry);
  return bytes;
}

absl::StatusOr<fs::path> OpenLayer(const fs::path& cache, std::string_view key) {
  RETURN_IF_ERROR(MakeFolders(cache));
  mkdir((cache / kLayers).c_str(), 0700);
  RETURN_IF_ERROR(MakeFolders(cache / kLayers / key));
  return cache / kLayers / key;
}

std::vector<CacheItem> ListCache(const fs::path& cache) {
  std::vector<CacheItem> items = Entries(cache);
  for (const fs::path& layer : ListFolder(cache / kLayers))
    std::ranges::move(Entries(layer), std::back_inserter(items));
  for (CacheItem& item : items) {
    const fs::path& path = item.path;
    item.title = path == PartialPath(path) ? "unfinished" : ReadFile(path / "title").value_or("");
    item.bytes = BytesIn(path);
    item.in_use = LockIfUnused(path) == nullptr;
  }
  std::ranges::stable_sort(items, std::greater(), &CacheItem::last_used);
  return items;
}

absl::StatusOr<std::vector<CacheItem>> PruneCache(const fs::path& cache,
                                                  std::chrono::seconds unused_for, bool dry_run) {
  std::vector<CacheItem> pruned;
  for (CacheItem& item : ListCache(cache)) {
    if (std::chrono::system_clock::now() - item.last_used < unused_for) continue;
    const std::shared_ptr<FileLock> lock = LockIfUnused(item.path);
    if (lock == nullptr) continue;
    if (!dry_run) RETURN_IF_ERROR(RemoveEntry(item.path));
    pruned.push_back(std::move(item));
  }
  return pruned;
}

std::string CacheKey(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) absl::StrAppend(&text, part.size(), ":", part);
  return Sha256(text).substr(0, 20);
}

absl::StatusOr<std::shared_ptr<FileLock>> FileLock::Acquire(const fs::path& path, Mode mode,
                                                            const std::function<void()>& on_wait) {
  ASSIGN_OR_RETURN(std::shared_ptr<FileLock> lock, OpenLock(path));
  const int operation = (mode == kShared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  for (bool first = true; flock(lock->descriptor(), operation) != 0; first = false) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      return absl::UnavailableError(
          absl::StrCat("cannot lock ", path.string(), ": ", std::strerror(errno)));
    }
    if (StopRequested()) return absl::CancelledError("stopped");
    if (first && on_wait) on_wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
  }
  return lock;
}

FileLock::~FileLock() { close(descriptor_); }

absl::StatusOr<CacheEntry> CacheEntry::Open(const fs::path& cache, std::string_view kind,
                                            std::string_view key) {
  RETURN_IF_ERROR(MakeFolders(cache / kind));
  CacheEntry entry;
  entry.path_ = fs::canonical(cache / kind) / key;
  ASSIGN_OR_RETURN(entry.in_use_,
                   FileLock::Acquire(LockPath(entry.path_, "use"), FileLock::kShared));
  entry.Touch();
  return entry;
}

std::vector<CacheEntry> CacheEntry::HoldRecent(const fs::path& cache, int of_each_kind) {
  std::vector<CacheEntry> held;
  std::map<std::string, int> counts;
  for (const CacheItem& item : Entries(cache)) {
    if (item.path == PartialPath(item.path) || ++counts[item.kind] > of_each_kind) continue;
    CacheEntry entry;
    entry.path_ = item.path;
    entry.in_use_ =
        FileLock::Acquire(LockPath(item.path, "use"), FileLock::kShared).value_or(nullptr);
    if (entry.in_use_ != nullptr && entry.exists()) held.push_back(std::move(entry));
  }
  return held;
}

absl::Status CacheEntry::Adopt(const fs::path& folder, const fs::path& entry, bool replace) {
  if (const auto unused = replace ? LockIfUnused(entry) : nullptr)
    RETURN_IF_ERROR(RemoveEntry(entry));
  // Not Open(), which gives up after a stop request: a cancelled run's builds are worth keeping.
  ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> use, OpenLock(LockPath(entry, "use")));
  futimens(use->descriptor(), nullptr);
  return Rename(folder, entry);
}

bool CacheEntry::WasOpened(const fs::path& entry) { return Exists(LockPath(entry, "use")); }

void CacheEntry::Touch() const { futimens(in_use_->descriptor(), nullptr); }

bool CacheEntry::exists() const { return Exists(path_); }

absl::StatusOr<std::shared_ptr<FileLock>> CacheEntry::LockForWriting(
    const std::function<void()>& on_wait) const {
  return FileLock::Acquire(LockPath(path_, "write"), FileLock::kExclusive, on_wait);
}

absl::Status CacheEntry::Fill(std::string_view title,
                              const std::function<absl::Status(const fs::path&)>& make,
                              const std::function<void()>& on_wait) const {
  if (exists()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> lock, LockForWriting(on_wait));
  if (exists()) return absl::OkStatus();
  const fs::path partial = PartialPath(path_);
  RemoveAll(partial);
  RETURN_IF_ERROR(MakeFolders(partial));
  absl::Status status = make(partial);
  if (status.ok()) status = WriteFile(partial / "title", title);
  if (status.ok()) status = Rename(partial, path_);
  if (!status.ok()) RemoveAll(partial);
  return status;
}

}  // namespace pgresidue
