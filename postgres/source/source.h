#pragma once

// Source trees, from wherever users keep them. None is ever written to.

#include <filesystem>
#include <string>

#include "base/reporter.h"
#include "base/status.h"
#include "postgres/source/cache.h"
#include "postgres/source/download.h"
#include "postgres/source/manifest.h"

namespace pgresidue {

struct Source {
  std::string origin;  // For people; without credentials.
  std::string sha256;  // Of the tarball, or of the tree's manifest.
  std::string commit;
  bool uncommitted_changes = false;
  std::string unavailable_release;  // The release that this one stands in for, if it does.

  std::filesystem::path root;
  Manifest manifest;  // The files below `root` that count.
  CacheEntry entry;   // Holds `root`, unless that is the user's folder.
};

// The major version that `location` names, or 0 if it is something else.
int MajorVersion(std::string_view location);

absl::StatusOr<Source> GetRelease(const Release& release, const std::filesystem::path& cache,
                                  Reporter& reporter);

// Reads a major version, a folder, a tarball, or GIT_URL#REF, whose URL may be a folder. A git
// working tree counts with its edits and its untracked files, but not with those that are ignored.
absl::StatusOr<Source> GetSource(const std::string& location, const std::filesystem::path& cache,
                                 Reporter& reporter);

// The history of a git source, on this machine.
struct Repository {
  std::filesystem::path path;
  // What the source's location names: its REF, or HEAD.
  std::string tip;
  CacheEntry entry;  // Holds `path`, unless that is the user's folder.
};
absl::StatusOr<Repository> GetRepository(const std::string& location,
                                         const std::filesystem::path& cache, Reporter& reporter);

// The merge base of `ref` and the commit of `source`, which came from `location`. In `ref`, HEAD
// means that commit.
absl::StatusOr<Source> GetBase(const std::string& location, const Source& source,
                               const std::string& ref, const std::filesystem::path& cache,
                               Reporter& reporter);

}  // namespace pgresidue
