#include "server/worker/inputs.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/patch/patch.h"
#include "postgres/source/git.h"
#include "postgres/source/source.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// What git needs of a repository's configuration to read it.
constexpr const char* kHarmlessGitSettings =
    R"(^(core\.(repositoryformatversion|bare|filemode|symlinks|ignorecase|worktree|sparsecheckout))"
    R"(|extensions\.[a-z]+)$)";

// A location's folder, file or URL, and the ref after its "#" if it has one.
std::pair<std::string, std::string> SplitLocation(const std::string& location) {
  const std::size_t mark = Exists(location) ? std::string::npos : location.rfind('#');
  return {location.substr(0, mark), mark == std::string::npos ? "" : location.substr(mark + 1)};
}

// The lines that git prints, or none if it fails; the job will then meet the failure itself.
absl::StatusOr<std::vector<std::string>> AskGit(const fs::path& folder,
                                                const std::vector<std::string>& arguments) {
  Program git = {{FindTool("git").value_or("git"), "-C", folder}, NetworkEnvironment()};
  git.argv.insert(git.argv.end(), arguments.begin(), arguments.end());
  const absl::StatusOr<std::string> output = RunChecked(git, "git");
  if (absl::IsCancelled(output.status())) return output.status();
  return std::vector<std::string>(absl::StrSplit(output.value_or(""), '\n', absl::SkipEmpty()));
}

absl::Status ReadPatchesAtPaths(v1::Subject& subject) {
  std::vector<v1::PassedOver> passed_over;
  for (v1::Patch& patch : std::exchange(*subject.mutable_patches(), {})) {
    if (patch.has_file()) {
      *subject.add_patches() = std::move(patch);
      continue;
    }
    ASSIGN_OR_RETURN(const std::vector<fs::path> files, PatchFiles(patch.path(), passed_over));
    for (const fs::path& file : files) {
      v1::File& read = *subject.add_patches()->mutable_file();
      read.set_name(file.filename().string());
      ASSIGN_OR_RETURN(*read.mutable_content(), ReadFile(file, std::size_t{64} << 20));
    }
  }
  subject.mutable_passed_over()->Add(passed_over.begin(), passed_over.end());
  return absl::OkStatus();
}

std::vector<std::string> ListedIn(const v1::Connection& dsn, const char* keyword) {
  const auto found = dsn.parameters().find(keyword);
  return absl::StrSplit(found == dsn.parameters().end() ? "" : found->second, ',');
}

absl::Status ShowSockets(const v1::Connection& dsn, Sandbox& sandbox) {
  const std::vector<std::string> hosts = ListedIn(dsn, "host");
  const std::vector<std::string> ports = ListedIn(dsn, "port");
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const fs::path folder = hosts[i].empty() ? "/tmp" : hosts[i];
    const std::string& port = ports[std::min(i, ports.size() - 1)];
    // A restart makes a new socket, which shows only if its folder does. But any folder other than
    // the usual one may be the server's data, or everybody's.
    std::error_code absent;
    const bool has_only_sockets = fs::equivalent(folder, "/run/postgresql", absent);
    RETURN_IF_ERROR(sandbox.Show(
        has_only_sockets ? folder : folder / (".s.PGSQL." + (port.empty() ? "5432" : port))));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Inputs::Fetch(v1::RunSpec& spec, bool pin_target) {
  v1::Subject& subject = *spec.mutable_subject();
  RETURN_IF_ERROR(ReadPatchesAtPaths(subject));
  if (subject.target().has_source()) RETURN_IF_ERROR(FetchTarget(spec, pin_target));
  if (subject.baseline().has_source()) {
    ASSIGN_OR_RETURN(const std::string location, FetchSource(subject.baseline().source()));
    subject.mutable_baseline()->set_source(location);
  }
  for (std::string& extension : *subject.mutable_extensions()) {
    ASSIGN_OR_RETURN(extension, FetchSource(extension));
  }
  for (const v1::ServerSpec* server : {&subject.target(), &subject.baseline()}) {
    if (server->has_install()) RETURN_IF_ERROR(AddInstall(server->install()));
  }
  return absl::OkStatus();
}

absl::Status Inputs::FetchTarget(v1::RunSpec& spec, bool pin) {
  v1::Subject& subject = *spec.mutable_subject();
  const auto [url, ref] = SplitLocation(subject.target().source());
  const std::string base = subject.base_ref();
  const bool with_history = !base.empty() || !spec.bisection().good().empty();
  const bool is_remote = !url.starts_with('/') && MajorVersion(url) == 0;
  if (is_remote && !base.empty() && !RE2::FullMatch(base, "HEAD([~^].*)?")) {
    // It may be neither a branch nor a tag, and then the history lacks it.
    ASSIGN_OR_RETURN(const std::string fetched, FetchRemote(url, base, with_history));
    subject.set_base_ref(SplitLocation(fetched).second);
    aliases_["as that of " + subject.base_ref()] = "as that of " + base;
  }
  ASSIGN_OR_RETURN(std::string location, FetchSource(subject.target().source(), with_history));
  if (pin && !is_remote) {
    ASSIGN_OR_RETURN(const std::string commit, ResolveCommit(url, ref));
    const std::string pinned = absl::StrCat(url, "#", commit);
    aliases_[pinned] = std::exchange(location, pinned);
  }
  subject.mutable_target()->set_source(location);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Inputs::FetchSource(const std::string& location, bool with_history) {
  if (MajorVersion(location) != 0) return location;
  const auto [url, ref] = SplitLocation(location);
  if (!url.starts_with('/')) return FetchRemote(url, ref.empty() ? "HEAD" : ref, with_history);
  paths_.emplace_back(url);
  if (IsFolder(url) &&
      (with_history || url != location || Exists(url + "/.git") || IsFolder(url + "/objects"))) {
    RETURN_IF_ERROR(AddRepository(url));
  }
  return location;
}

absl::StatusOr<std::string> Inputs::FetchRemote(const std::string& url, const std::string& ref,
                                                bool with_history) {
  const std::string shown = WithoutCredentials(url);
  Repository clone;
  if (with_history) {
    ASSIGN_OR_RETURN(clone, GetRepository(absl::StrCat(url, "#", ref), cache_, reporter_));
  } else {
    reporter_.Phase(absl::StrCat("fetching ", shown, "#", ref), std::nullopt);
    ASSIGN_OR_RETURN(clone.entry, CacheEntry::Open(cache_, "sources", CacheKey({"clone", shown})));
    RETURN_IF_ERROR(clone.entry.Fill("a clone of " + shown, MakeFolders));
    ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> lock, clone.entry.LockForWriting());
    clone.path = clone.entry.path() / "git";
    ASSIGN_OR_RETURN(clone.tip, FetchCommit(clone.path, url, ref));
  }
  in_use_.push_back(clone.entry);
  paths_.push_back(clone.path);
  std::string location = absl::StrCat(clone.path.string(), "#", clone.tip);
  aliases_[clone.path] = shown;
  // Two refs may be at one commit. A target comes after its base, and before all else.
  if (with_history) aliases_.erase(location);
  aliases_.try_emplace(location, absl::StrCat(shown, "#", ref));
  return location;
}

absl::Status Inputs::AddRepository(const fs::path& folder) {
  ASSIGN_OR_RETURN(const auto top, AskGit(folder, {"rev-parse", "--show-toplevel"}));
  paths_.insert(paths_.end(), top.begin(), top.end());
  ASSIGN_OR_RETURN(const auto stores, AskGit(folder, {"count-objects", "-v"}));
  for (std::string_view line : stores) {
    if (absl::ConsumePrefix(&line, "alternate: ")) paths_.emplace_back(line);
  }
  ASSIGN_OR_RETURN(const auto common, AskGit(folder, {"rev-parse", "--git-common-dir"}));
  const fs::path git = folder / (common.empty() ? ".git" : common[0]);
  paths_.push_back(git);
  // git may have refused to answer for a bare repository that is another user's.
  for (const fs::path& config : {git / "config", (common.empty() ? folder : git) / "config"})
    RETURN_IF_ERROR(AddGitConfig(config));
  for (const char* nested : {"modules", "worktrees"}) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(git / nested, error), end; entry != end;
         entry.increment(error)) {
      if (entry->path().stem() == "config") RETURN_IF_ERROR(AddGitConfig(entry->path()));
    }
  }
  return absl::OkStatus();
}

absl::Status Inputs::AddGitConfig(const fs::path& file) {
  std::error_code error;
  const fs::path real = fs::canonical(file, error);
  if (error || IsFolder(real) || git_configs_.contains(real)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto settings,
                   AskGit("/", {"config", "--file", real, "--get-regexp", kHarmlessGitSettings}));
  std::string& text = git_configs_[real];
  for (std::string setting : settings) {
    RE2::Replace(&setting, R"(^(\w+)\.(\w+) (.*))", "[\\1]\n\t\\2 = \\3");
    if (setting.starts_with('[')) absl::StrAppend(&text, setting, "\n");
  }
  return absl::OkStatus();
}

absl::Status Inputs::AddInstall(const fs::path& prefix) {
  paths_.push_back(prefix);
  std::error_code error;
  const fs::path real = fs::canonical(prefix / "bin/postgres", error).parent_path().parent_path();
  if (error) return absl::OkStatus();
  paths_.push_back(real);
  // Where Debian's layout has the rest.
  paths_.push_back((real / "../../../share/postgresql" / real.filename()).lexically_normal());
  if (const fs::path entry = real.parent_path(); entry.parent_path() == cache_ / "builds") {
    ASSIGN_OR_RETURN(in_use_.emplace_back(),
                     CacheEntry::Open(cache_, "builds", entry.filename().string()));
  }
  return absl::OkStatus();
}

absl::Status Inputs::ShowIn(Sandbox& sandbox) const {
  for (const fs::path& path : paths_) RETURN_IF_ERROR(sandbox.Show(path));
  for (const auto& [file, text] : git_configs_) RETURN_IF_ERROR(sandbox.ShowText(text, file));
  return absl::OkStatus();
}

bool NeedsNetwork(const v1::Subject& subject) {
  for (const v1::ServerSpec* server : {&subject.target(), &subject.baseline()}) {
    for (const char* keyword : {"host", "hostaddr"}) {
      for (const std::string& host : ListedIn(server->dsn(), keyword)) {
        if (!host.empty() && !host.starts_with('/')) return true;
      }
    }
  }
  return false;
}

absl::Status OpenWaysOut(const v1::RunSpec& spec, Sandbox& sandbox) {
  if (NeedsNetwork(spec.subject())) sandbox.ShareNetwork();
  for (const v1::ServerSpec* server : {&spec.subject().target(), &spec.subject().baseline()}) {
    if (server->has_dsn()) RETURN_IF_ERROR(ShowSockets(server->dsn(), sandbox));
  }
  const fs::path data = spec.benchmark().data_dir();
  if (!IsFolder(data)) return absl::OkStatus();
  GuardedFolder::ReclaimAbandoned(data);
  return sandbox.AddScratch((data.lexically_normal() / "").parent_path(), data).status();
}

}  // namespace pgresidue
