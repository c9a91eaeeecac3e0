#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "postgres/source/cache.h"
#include "server/worker/sandbox.h"

namespace pgresidue {

// Texts by which a sandbox knows things, with those by which users know them.
using Aliases = std::map<std::string, std::string>;

// What a job needs from outside its sandbox. It is fetched with the service's network and
// credentials, so nothing here runs what it fetches.
class Inputs {
 public:
  Inputs(std::filesystem::path cache, Reporter& reporter)
      : cache_(std::move(cache)), reporter_(reporter) {}

  // Rewrites the spec so that it needs neither: a git URL becomes a clone in the cache and a
  // commit, and the path of a patch its content. With `pin_target`, a local ref becomes a commit
  // too.
  absl::Status Fetch(v1::RunSpec& spec, bool pin_target);

  // The same for one more source. Returns its new location.
  absl::StatusOr<std::string> FetchSource(const std::string& location, bool with_history = false);

  // Shows the folders and files that those name, but not the remotes of a repository.
  absl::Status ShowIn(Sandbox& sandbox) const;

  const Aliases& aliases() const { return aliases_; }

 private:
  absl::StatusOr<std::string> FetchRemote(const std::string& url, const std::string& ref,
                                          bool with_history);
  absl::Status FetchTarget(v1::RunSpec& spec, bool pin);
  absl::Status AddRepository(const std::filesystem::path& folder);
  absl::Status AddGitConfig(const std::filesystem::path& file);
  absl::Status AddInstall(const std::filesystem::path& prefix);

  const std::filesystem::path cache_;
  Reporter& reporter_;
  std::vector<std::filesystem::path> paths_;
  std::map<std::filesystem::path, std::string> git_configs_;
  std::vector<CacheEntry> in_use_;
  Aliases aliases_;
};

// Whether a running server of the subject's can be reached only by the network.
bool NeedsNetwork(const v1::Subject& subject);

// Lets a job reach its running servers, and write in its benchmark's folder.
absl::Status OpenWaysOut(const v1::RunSpec& spec, Sandbox& sandbox);

}  // namespace pgresidue
