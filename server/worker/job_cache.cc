#include "server/worker/job_cache.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/tools.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Each mount slows the sandbox's start, and keeps its entry from being pruned.
constexpr int kEntriesOfAKind = 64;
constexpr off_t kSmallFileBytes = 4096;

// These two follow no link.
bool IsRealFolder(const fs::path& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// -1 for anything but a regular file.
off_t RealFileSize(const fs::path& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

bool IsSmallFile(const fs::path& path) {
  const off_t size = RealFileSize(path);
  return size >= 0 && size <= kSmallFileBytes;
}

// An entry of the kind "trees" has the tree that builds take turns in, and the copy "first" that
// they can start from. Only the copy is passed on.
bool IsWorkingTree(const fs::path& part) {
  return part.parent_path().parent_path().filename() == "trees" && part.stem() == "tree";
}

// Returns false if the job compiled nothing there.
bool MakeWorkingTreeFirst(const fs::path& entry) {
  if (!IsRealFolder(entry / "tree") || RealFileSize(entry / "tree.manifest") < 0) return false;
  RemoveAll(entry / "first");
  return Rename(entry / "tree", entry / "first").ok() &&
         Rename(entry / "tree.manifest", entry / "first.manifest").ok();
}

}  // namespace

absl::StatusOr<JobCache> JobCache::Mount(const fs::path& shared,
                                         const std::vector<fs::path>& layers, Sandbox& sandbox) {
  JobCache cache;
  cache.place_ = shared;
  cache.layer_ = layers.front();
  ASSIGN_OR_RETURN(cache.folder_, sandbox.AddScratch(shared));
  const std::vector<CacheEntry> common = CacheEntry::HoldRecent(shared, kEntriesOfAKind);
  std::vector<CacheEntry> entries;
  std::ranges::copy_if(common, std::back_inserter(entries), [](const CacheEntry& entry) {
    return entry.path().parent_path().filename() != "trees";
  });
  for (const fs::path& layer : layers)
    std::ranges::move(CacheEntry::HoldRecent(layer, kEntriesOfAKind), std::back_inserter(entries));
  entries.insert(entries.end(), common.begin(), common.end());
  for (const CacheEntry& entry : entries) RETURN_IF_ERROR(cache.MountEntry(entry, sandbox));
  return cache;
}

// Part by part, since the engine leaves marks in an entry's own folder.
absl::Status JobCache::MountEntry(const CacheEntry& entry, Sandbox& sandbox) {
  const fs::path kind = entry.path().parent_path().filename();
  const fs::path name = kind / entry.path().filename();
  if (kind == "trees" && !Exists(entry.path() / "first.manifest")) return absl::OkStatus();
  if (!mounted_.emplace(name, entry).second) return absl::OkStatus();
  RETURN_IF_ERROR(Sandbox::MakeWritable(folder_ / kind));
  RETURN_IF_ERROR(Sandbox::MakeWritable(folder_ / name));
  for (const fs::path& part : ListFolder(entry.path())) {
    if (IsWorkingTree(part)) continue;
    if (IsSmallFile(part)) {
      RETURN_IF_ERROR(Copy(part, folder_ / name / part.filename()));
    } else if (IsRealFolder(part) || RealFileSize(part) >= 0) {
      RETURN_IF_ERROR(sandbox.ShowAs(part, place_ / name / part.filename()));
    }
  }
  return absl::OkStatus();
}

Aliases JobCache::Keep(bool renew_trees) {
  Aliases aliases;
  std::map<fs::path, fs::path> mounted;
  for (const auto& [name, entry] : std::exchange(mounted_, {})) {
    if (CacheEntry::WasOpened(folder_ / name)) entry.Touch();
    mounted[name] = entry.path();
  }
  for (const fs::path& kind : ListFolder(folder_)) {
    // bubblewrap follows links on its way to a place, so nothing that is kept may lie on the way to
    // an input or to the toolchain.
    if (!IsRealFolder(kind) || kind.filename() == "sandboxes") continue;
    for (const fs::path& entry : ListFolder(kind)) {
      const fs::path name = kind.filename() / entry.filename();
      if (!RE2::FullMatch(name.string(), R"([\w-]+/[0-9a-f]{20})") || !IsRealFolder(entry) ||
          !IsSmallFile(entry / "title") || !CacheEntry::WasOpened(entry)) {
        continue;
      }
      const bool is_tree = kind.filename() == "trees";
      const bool is_renewed = is_tree && renew_trees && MakeWorkingTreeFirst(entry);
      if (mounted.contains(name) && !is_renewed) {
        if (!is_tree) aliases[place_ / name] = mounted[name];
        continue;
      }
      if (is_tree) {
        if (RealFileSize(entry / "first.manifest") < 0) continue;
        // Removing it is slow, so that is left for the end.
        Rename(entry / "tree", kind / (entry.filename() += ".spare")).IgnoreError();
      }
      // If another run got there first, its entry does as well.
      CacheEntry::Adopt(entry, layer_ / name, /*replace=*/is_renewed).IgnoreError();
      if (!is_tree) aliases[place_ / name] = layer_ / name;
    }
  }
  return aliases;
}

}  // namespace pgresidue
