#pragma once

// What a build's source changes, which the build keeps.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "postgres/source/source.h"

namespace pgresidue {

// A file of C, or of a grammar, as the target has it.
struct ChangedFile {
  std::string path;
  std::string text;
  // Those that the source without the change does not have, from 1.
  std::set<int> lines;
  // Those that follow where it has lines that are gone.
  std::set<int> after_deletions;

  // Whether it is compiled by itself into the server or one of its modules.
  bool IsServerUnit() const;
};

// What counts as changed: all of `whole_files` or, without any, what `base` does not have.
struct ChangeScope {
  Source base;
  std::vector<std::string> whole_files;

  // Differs between scopes.
  std::string Key() const;
};

// The changes in a patched tree. INVALID_ARGUMENT if it lacks one of the whole files.
absl::StatusOr<std::vector<ChangedFile>> FindChanges(const std::filesystem::path& tree,
                                                     const Manifest& manifest,
                                                     const ChangeScope& scope);

absl::Status SaveChanges(const std::vector<ChangedFile>& changes,
                         const std::filesystem::path& folder);
absl::StatusOr<std::vector<ChangedFile>> LoadChanges(const std::filesystem::path& folder);

}  // namespace pgresidue
