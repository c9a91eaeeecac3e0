#pragma once

// An installed PostgreSQL, and copies of it that another user can run.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/guarded_folder.h"
#include "base/status.h"
#include "base/supervisor.h"

namespace pgresidue {

struct Install {
  std::filesystem::path bin;
  std::filesystem::path share;    // Holds postgres.bki.
  std::filesystem::path modules;  // $libdir.
  std::string version;            // Such as "18.6" or "19devel".
  int major = 0;
  // Changes whenever initdb's output might.
  std::string identity;
  // Files to lay over it: folders as `make install DESTDIR=...` fills them.
  std::vector<std::filesystem::path> additions;

  // What its programs run with.
  Environment environment;
  std::optional<Account> account;
  // Keeps a temporary copy in existence.
  std::shared_ptr<GuardedFolder> copy;
};

// Reads the layout and version. INVALID_ARGUMENT unless it is a working PostgreSQL 10 or later.
absl::StatusOr<Install> InspectInstall(const std::filesystem::path& prefix);

// The libraries that its server can load, without the others of a shared prefix.
std::vector<std::filesystem::path> ModulesOf(const Install& install);

// The install as a server can run it. For root, whom PostgreSQL refuses, that is as "nobody". It is
// a temporary copy if there are additions, or if nobody cannot read the original, which is never
// changed: only files in `cache` and the toolchain are hard-linked.
absl::StatusOr<Install> MakeRunnable(Install install, const std::filesystem::path& cache);

absl::Status GiveFolder(const std::filesystem::path& folder, const Account& account);

}  // namespace pgresidue
