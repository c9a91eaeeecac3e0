#include "postgres/source/download.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/tools.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

std::function<absl::Status(int major)> instead_of_downloading;

// Each of Debian's suites carries one major version; the newest passes through the last two.
std::vector<std::string> SuitesOf(int major) {
  if (major == 13) return {"bullseye"};
  if (major == 15) return {"bookworm"};
  if (major == 17) return {"trixie"};
  if (major >= 18) return {"forky", "sid"};
  return {};
}

absl::StatusOr<Download> Checksummed(const fs::path& file, std::string origin) {
  const absl::StatusOr<std::string> content = ReadFile(file);
  if (!content.ok()) return absl::UnavailableError(content.status().message());
  return Download{file, std::move(origin), Sha256(*content)};
}

std::optional<Download> FindSupplied(const fs::path& cache, std::string_view sha256) {
  for (const fs::path& file : ListFolder(cache / "downloads")) {
    const absl::StatusOr<Download> found = Checksummed(file, file);
    if (found.ok() && found->sha256 == sha256) return *found;
  }
  return std::nullopt;
}

// The newest tarball of the major version, by the name that postgresql.org or Debian gives it.
std::optional<Download> FindSuppliedMinor(const fs::path& cache, int major) {
  const RE2 pattern(
      absl::StrCat("postgresql-(?:", major, "_)?", major,
                   R"((?:\.(\d+)|[a-z~]+\d*)(?:\.orig)?\.(?:tar\.(?:gz|bz2|xz|zst)|tar|tgz))"));
  std::pair<int, fs::path> newest = {-1, {}};
  for (const fs::path& file : ListFolder(cache / "downloads")) {
    if (std::optional<int> minor; RE2::FullMatch(file.filename().string(), pattern, &minor))
      newest = std::max(newest, {minor.value_or(-1), file});
  }
  const absl::StatusOr<Download> found = Checksummed(newest.second, newest.second);
  return found.ok() ? std::optional(*found) : std::nullopt;
}

// Has apt fetch from a suite of the machine's own mirror, with lists of its own: the system's state
// does not change. apt checks the file against the index, and the index against Debian's keys.
absl::StatusOr<Download> FromMirror(const std::string& mirror, bool is_source,
                                    const std::string& suite, const std::string& package,
                                    const fs::path& folder) {
  ASSIGN_OR_RETURN(const fs::path apt, FindTool("apt-get"));
  ASSIGN_OR_RETURN(const GuardedFolder guard, GuardedFolder::Create(folder));
  const std::string state = guard.path();
  for (const char* part : {"lists/partial", "cache/archives/partial", "parts"}) {
    RETURN_IF_ERROR(MakeFolders(guard.path() / part));
  }
  RETURN_IF_ERROR(WriteFile(
      state + "/list", absl::StrCat(is_source ? "deb-src" : "deb",
                                    " [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ",
                                    mirror, " ", suite, " main\n")));
  const passwd* user = getpwuid(geteuid());
  Program program = {{apt, "-qq"}, NetworkEnvironment()};
  for (const std::string& option :
       {"Dir::Etc::sourcelist=" + state + "/list", "Dir::Etc::sourceparts=" + state + "/parts",
        "Dir::State::lists=" + state + "/lists", "Dir::Cache=" + state + "/cache",
        absl::StrCat("APT::Sandbox::User=", user != nullptr ? user->pw_name : "root"),
        absl::StrCat("APT::Update::Error-Mode=any"), absl::StrCat("Acquire::Languages=none"),
        absl::StrCat("APT::Get::AllowUnauthenticated=false"),
        absl::StrCat("Acquire::http::Timeout=30")}) {
    program.argv.insert(program.argv.end(), {"-o", option});
  }
  program.folder = folder / suite;
  RETURN_IF_ERROR(MakeFolders(program.folder));
  const auto run = [&](const std::vector<std::string>& arguments) {
    Program step = program;
    step.argv.insert(step.argv.end(), arguments.begin(), arguments.end());
    return RunChecked(step, "apt-get " + arguments[0]).status();
  };
  RETURN_IF_ERROR(run({"update"}));
  RETURN_IF_ERROR(is_source ? run({"source", "--download-only", "--tar-only", package})
                            : run({"download", package}));
  for (const fs::path& file : ListFolder(program.folder)) {
    if (file.extension() == ".deb" || file.stem().string().ends_with(".orig.tar")) {
      return Checksummed(file, absl::StrCat(file.filename().string(), " from Debian ", suite));
    }
  }
  return absl::UnavailableError("apt-get fetched nothing for " + package);
}

absl::StatusOr<Download> FromDebian(bool is_source, const std::string& suite,
                                    const std::string& package, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> mirrors, DebianMirrors());
  absl::StatusOr<Download> found = absl::UnavailableError("apt has no Debian mirror");
  for (const std::string& mirror : mirrors) {
    found = FromMirror(mirror, is_source, suite, package, folder);
    if (found.ok() || absl::IsCancelled(found.status())) break;
  }
  return found;
}

absl::StatusOr<std::string> Fetch(const std::string& url) {
  ASSIGN_OR_RETURN(const fs::path curl, FindTool("curl"));
  return RunChecked({{curl, "--disable", "--fail", "--silent", "--show-error", "--location",
                      "--connect-timeout", "15", "--speed-limit", "1000", "--speed-time", "60",
                      "--proto", "=http,https", "--proto-redir", "=https", "--url", url},
                     NetworkEnvironment()},
                    "fetching " + url);
}

absl::StatusOr<Download> FromUpstream(Release release, const fs::path& folder) {
  const char* mirror = std::getenv("PGRESIDUE_POSTGRES_URL");
  std::string base = mirror != nullptr ? mirror : "https://ftp.postgresql.org/pub/source";
  if (!base.ends_with('/')) base += '/';
  if (release.version.empty()) {
    ASSIGN_OR_RETURN(const std::string index, Fetch(base));
    const std::string start = absl::StrCat("v", release.major, ".");
    int newest = -1;
    for (std::size_t at = 0; (at = index.find(start, at)) != std::string::npos; ++at) {
      newest = std::max(newest, LeadingNumber(index.c_str() + at + start.size()));
    }
    if (newest < 0) return absl::UnavailableError(base + " lists no such release");
    release.version = absl::StrCat(release.major, ".", newest);
  }
  const std::string name = absl::StrCat("postgresql-", release.version, ".tar.bz2");
  const std::string url = absl::StrCat(base, "v", release.version, "/", name);
  if (release.sha256.empty()) {
    ASSIGN_OR_RETURN(const std::string published, Fetch(url + ".sha256"));
    release.sha256 = published.substr(0, 64);
  }
  ASSIGN_OR_RETURN(const std::string content, Fetch(url));
  if (Sha256(content) != release.sha256) {
    return absl::DataLossError(
        absl::StrCat(url, " has the checksum ", Sha256(content), ", not ", release.sha256));
  }
  RETURN_IF_ERROR(WriteFile(folder / name, content));
  return Download{folder / name, WithoutCredentials(url), release.sha256};
}

}  // namespace

absl::StatusOr<std::vector<std::string>> DebianMirrors() {
  ASSIGN_OR_RETURN(const fs::path apt, FindTool("apt-get"));
  const auto ask = [&](const char* option) {
    return RunChecked(
        {{apt, "indextargets", option, "--format", "$(REPO_URI)\t$(LABEL)"}, NetworkEnvironment()},
        "apt-get");
  };
  ASSIGN_OR_RETURN(const std::string described, ask("--release-info"));
  ASSIGN_OR_RETURN(const std::string configured, ask("--no-release-info"));
  std::vector<std::string> mirrors;
  for (const std::string_view line : absl::StrSplit(described + configured, '\n')) {
    const std::string uri(line.substr(0, line.find('\t')));
    // Until apt has fetched a repository's index, there is only its address to go by.
    const bool might_be = !absl::StrContains(described, uri + "\t") &&
                          (uri.ends_with("/debian/") || uri.ends_with("/debian.list/"));
    if ((line.ends_with("\tDebian") || might_be) && std::ranges::count(mirrors, uri) == 0)
      mirrors.push_back(uri);
  }
  return mirrors;
}

Release PinnedRelease(int major) {
  if (major == 18) {
    return {18, "18.6", "555610c24d53e4316da5b7d3fc25c279d96856d5e0e23ee308c328c5fa881d9f"};
  }
  if (major == 15) {
    return {15, "15.18", "11df0df97fe3ea4ba9a791faaf39cee1d2fe571e78885b5b55d8517d27c323b4"};
  }
  return {major};
}

void ReplaceReleaseDownloads(std::function<absl::Status(int major)> instead) {
  instead_of_downloading = std::move(instead);
}

absl::StatusOr<Download> DownloadRelease(const Release& release, const fs::path& cache,
                                         const fs::path& folder) {
  if (instead_of_downloading) return instead_of_downloading(release.major);
  if (std::optional<Download> supplied = FindSupplied(cache, release.sha256)) return *supplied;
  std::string problems;
  std::optional<Download> other_minor = FindSuppliedMinor(cache, release.major);
  if (other_minor && release.sha256.empty()) return *other_minor;
  for (const std::string& suite : SuitesOf(release.major)) {
    absl::StatusOr<Download> found =
        FromDebian(true, suite, absl::StrCat("postgresql-", release.major), folder);
    if (absl::IsCancelled(found.status())) return found;
    if (!found.ok()) {
      absl::StrAppend(&problems, "\nDebian ", suite, ": ", found.status().message());
      continue;
    }
    if (release.sha256.empty() || found->sha256 == release.sha256) return found;
    if (!other_minor) other_minor = *found;
    break;
  }
  absl::StatusOr<Download> found = FromUpstream(release, folder);
  if (found.ok() || absl::IsCancelled(found.status())) return found;
  if (other_minor) return *other_minor;
  return absl::UnavailableError(
      WithoutCredentials(absl::StrCat("cannot get the source of PostgreSQL ", release.major,
                                      "; a tarball or folder can be given instead.", problems,
                                      "\npostgresql.org: ", found.status().message())));
}

absl::StatusOr<Download> DownloadPackage(std::string_view package, std::string_view sha256,
                                         const fs::path& cache, const fs::path& folder) {
  if (std::optional<Download> supplied = FindSupplied(cache, sha256)) return *supplied;
  absl::StatusOr<Download> found = FromDebian(false, SuitesOf(18)[0], std::string(package), folder);
  if (!found.ok()) {
    return absl::Status(found.status().code(), WithoutCredentials(found.status().message()));
  }
  if (found->sha256 == sha256) return found;
  return absl::UnavailableError(found->origin + " is not the package with the pinned checksum");
}

std::string WithoutCredentials(std::string_view text) {
  std::string clean;
  for (std::size_t scheme = 0; (scheme = text.find("://")) != std::string_view::npos;) {
    clean += text.substr(0, scheme + 3);
    text.remove_prefix(scheme + 3);
    std::string_view url = text.substr(0, text.find_first_of(" \n"));
    text.remove_prefix(url.size());
    // A password may hold an unescaped "/", but a path may hold "@" too.
    const std::string_view authority = url.substr(0, url.find('/'));
    const std::size_t at = (authority.find(':') < authority.find('@') ? url : authority).rfind('@');
    if (at != std::string_view::npos) url.remove_prefix(at + 1);
    clean += url.substr(0, url.find('?'));
  }
  return clean.append(text);
}

}  // namespace pgresidue
