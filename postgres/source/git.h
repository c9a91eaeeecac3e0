#pragma once

// Reading git repositories. Nothing here writes to a user's checkout, not even to its index.

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"

namespace pgresidue {

// The files of a working tree that are tracked or not ignored.
absl::StatusOr<std::vector<std::string>> WorkingTreeFiles(const std::filesystem::path& folder);

// The files that the .gitignore files leave, in a folder that is not a repository.
absl::StatusOr<std::vector<std::string>> UnignoredFiles(const std::filesystem::path& folder);

absl::StatusOr<bool> HasUncommittedChanges(const std::filesystem::path& folder);

// The full name of a commit. INVALID_ARGUMENT if the repository has none of that name.
absl::StatusOr<std::string> ResolveCommit(const std::filesystem::path& repository,
                                          const std::string& ref);

// The newest commit that both have. INVALID_ARGUMENT if there is none.
absl::StatusOr<std::string> MergeBase(const std::filesystem::path& repository,
                                      const std::string& one, const std::string& another);

// Fetches a ref into a bare repository of ours, creating that if need be, and returns its commit.
// History is fetched only if the ref needs it, or `with_history`. No message holds the URL's
// credentials.
absl::StatusOr<std::string> FetchCommit(const std::filesystem::path& repository,
                                        const std::string& url, const std::string& ref,
                                        bool with_history = false);

// Gives such a repository the whole history of the URL's branches and tags.
absl::Status FetchHistory(const std::filesystem::path& repository, const std::string& url);

// The commits that `bad` has and no good one does. Those that halve them best come first.
absl::StatusOr<std::vector<std::string>> CommitsBetween(const std::filesystem::path& repository,
                                                        const std::vector<std::string>& good,
                                                        const std::string& bad);

absl::StatusOr<std::string> SubjectOf(const std::filesystem::path& repository,
                                      const std::string& commit);

// Writes a commit's files to a new folder.
absl::Status ExportCommit(const std::filesystem::path& repository, const std::string& commit,
                          const std::filesystem::path& folder);

}  // namespace pgresidue
