#include "postgres/source/git.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/tools.h"
#include "postgres/source/archive.h"
#include "postgres/source/download.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> Git(const fs::path& folder, const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const fs::path tool, FindTool("git"));
  Program git = {{tool, "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "gc.auto=0",
                  "-c", "maintenance.auto=false", "-c", "core.autocrlf=false", "-C", folder},
                 NetworkEnvironment()};
  git.environment["GIT_TERMINAL_PROMPT"] = "0";
  git.argv.insert(git.argv.end(), arguments.begin(), arguments.end());
  absl::StatusOr<std::string> output =
      RunChecked(git, "git " + arguments[0], absl::StatusCode::kInvalidArgument);
  if (output.ok()) return output;
  return absl::Status(output.status().code(), WithoutCredentials(output.status().message()));
}

absl::StatusOr<std::vector<std::string>> ListFiles(const fs::path& folder,
                                                   std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"-z", "--others", "--exclude-standard"});
  ASSIGN_OR_RETURN(const std::string output, Git(folder, arguments));
  std::vector<std::string> files;
  for (const std::string_view file :
       absl::StrSplit(output, absl::ByChar('\0'), absl::SkipEmpty())) {
    files.emplace_back(absl::StripSuffix(file, "/"));
  }
  return files;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WorkingTreeFiles(const fs::path& folder) {
  return ListFiles(folder, {"ls-files", "--cached"});
}

absl::StatusOr<std::vector<std::string>> UnignoredFiles(const fs::path& folder) {
  ASSIGN_OR_RETURN(const GuardedFolder empty, CreateRuntimeFolder(FolderUse::kData));
  RETURN_IF_ERROR(Git(empty.path(), {"init", "--quiet", "--bare"}).status());
  return ListFiles(folder, {"--git-dir=" + empty.path().string(), "--work-tree=.", "ls-files"});
}

absl::StatusOr<bool> HasUncommittedChanges(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::string changes,
                   Git(folder, {"status", "--porcelain", "--untracked-files=normal"}));
  return !changes.empty();
}

absl::StatusOr<std::string> ResolveCommit(const fs::path& repository, const std::string& ref) {
  if (ref.starts_with('-')) return absl::InvalidArgumentError(ref + " is not a git ref");
  const absl::StatusOr<std::string> commit =
      Git(repository, {"rev-parse", "--verify", ref + "^{commit}"});
  if (commit.ok()) return LastLines(*commit, 1);
  return absl::Status(commit.status().code(),
                      absl::StrCat("cannot find the commit \"", ref, "\" in ", repository.string(),
                                   ": ", LastLines(commit.status().message(), 4)));
}

absl::StatusOr<std::string> MergeBase(const fs::path& repository, const std::string& one,
                                      const std::string& another) {
  const absl::StatusOr<std::string> base = Git(repository, {"merge-base", one, another});
  if (base.ok()) return LastLines(*base, 1);
  if (!absl::IsInvalidArgument(base.status())) return base.status();
  return absl::InvalidArgumentError(
      absl::StrCat("the commits ", one.substr(0, 10), " and ", another.substr(0, 10),
                   " have no merge base; a shallow clone needs git fetch --unshallow, and an "
                   "unrelated source --baseline-postgres"));
}

absl::StatusOr<std::string> FetchCommit(const fs::path& repository, const std::string& url,
                                        const std::string& ref, bool with_history) {
  if (ref.starts_with('-') || absl::StrContains(ref, ':')) {
    return absl::InvalidArgumentError(ref + " is not a git ref");
  }
  RETURN_IF_ERROR(MakeFolders(repository));
  // The caller holds the only lock that counts; these are what a killed git leaves.
  for (const char* lock : {"shallow.lock", "config.lock", "HEAD.lock", "packed-refs.lock"}) {
    RemoveAll(repository / lock);
  }
  RETURN_IF_ERROR(Git(repository, {"init", "--quiet", "--bare"}).status());
  // git takes this depth to mean all of it.
  const char* depth = with_history ? "--depth=2147483647" : "--depth=1";
  if (Git(repository, {"fetch", "--quiet", "--force", depth, "--", url, ref + ":refs/wanted"})
          .ok()) {
    return ResolveCommit(repository, "refs/wanted");
  }
  // Such as main~2, or an abbreviated commit.
  RETURN_IF_ERROR(FetchHistory(repository, url));
  absl::StatusOr<std::string> commit = ResolveCommit(repository, ref);
  if (!absl::IsInvalidArgument(commit.status())) return commit;
  return absl::InvalidArgumentError(
      absl::StrCat("cannot find the commit \"", ref, "\" in ", WithoutCredentials(url)));
}

absl::Status FetchHistory(const fs::path& repository, const std::string& url) {
  absl::Status status = Git(repository, {"fetch", "--quiet", "--force",
                                         Exists(repository / "shallow") ? "--unshallow" : "--quiet",
                                         "--update-head-ok", "--prune", "--", url,
                                         "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"})
                            .status();
  if (absl::IsInvalidArgument(status) &&
      !absl::StrContains(status.message(), "not appear to be a git repository") &&
      !absl::StrContains(status.message(), "not found")) {
    return absl::UnavailableError(status.message());
  }
  return status;
}

absl::StatusOr<std::vector<std::string>> CommitsBetween(const fs::path& repository,
                                                        const std::vector<std::string>& good,
                                                        const std::string& bad) {
  std::vector<std::string> arguments = {"rev-list", "--bisect-all", bad, "--not"};
  arguments.insert(arguments.end(), good.begin(), good.end());
  ASSIGN_OR_RETURN(const std::string output, Git(repository, arguments));
  std::vector<std::string> commits;
  for (const std::string_view line : absl::StrSplit(output, '\n', absl::SkipEmpty()))
    commits.emplace_back(line.substr(0, line.find(' ')));
  return commits;
}

absl::StatusOr<std::string> SubjectOf(const fs::path& repository, const std::string& commit) {
  ASSIGN_OR_RETURN(
      const std::string subject,
      Git(repository, {"show", "--no-patch", "--no-show-signature", "--format=%s", commit}));
  return LastLines(subject, 1);
}

absl::Status ExportCommit(const fs::path& repository, const std::string& commit,
                          const fs::path& folder) {
  const fs::path archive = folder.string() + ".tar";
  RETURN_IF_ERROR(
      Git(repository, {"archive", "--format=tar", "--output", archive, commit}).status());
  RETURN_IF_ERROR(Unpack(archive, folder));
  RemoveAll(archive);
  return absl::OkStatus();
}

}  // namespace pgresidue
