#include "postgres/source/source.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/tools.h"
#include "postgres/source/archive.h"
#include "postgres/source/git.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Has `write` make the tree unless the cache has it. It may set the origin and the checksum.
absl::StatusOr<Source> CachedSource(
    const fs::path& cache, const std::string& key, const std::string& title,
    const std::function<absl::Status(const fs::path& tree, Source& facts)>& write) {
  Source source;
  ASSIGN_OR_RETURN(source.entry, CacheEntry::Open(cache, "sources", key));
  RETURN_IF_ERROR(source.entry.Fill(title, [&](const fs::path& entry) -> absl::Status {
    Source facts;
    RETURN_IF_ERROR(write(entry / "tree", facts));
    ASSIGN_OR_RETURN(const Manifest manifest, ScanTree(entry / "tree"));
    const std::string listing = SerializeManifest(manifest);
    RETURN_IF_ERROR(WriteFile(entry / "origin", facts.origin));
    RETURN_IF_ERROR(
        WriteFile(entry / "sha256", facts.sha256.empty() ? Sha256(listing) : facts.sha256));
    return WriteFile(entry / "manifest", listing);
  }));
  source.root = source.entry.path() / "tree";
  ASSIGN_OR_RETURN(source.origin, ReadFile(source.entry.path() / "origin"));
  ASSIGN_OR_RETURN(source.sha256, ReadFile(source.entry.path() / "sha256"));
  ASSIGN_OR_RETURN(const std::string listing, ReadFile(source.entry.path() / "manifest"));
  source.manifest = ParseManifest(listing);
  return source;
}

absl::StatusOr<Source> GetTarball(const fs::path& file, const fs::path& cache) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  const std::string sha256 = Sha256(bytes);
  ASSIGN_OR_RETURN(Source source, CachedSource(cache, CacheKey({"tarball", sha256}), file,
                                               [&](const fs::path& tree, Source& facts) {
                                                 facts.sha256 = sha256;
                                                 return UnpackTree(file, tree);
                                               }));
  source.origin = file;
  return source;
}

absl::StatusOr<Source> GetCommit(const fs::path& repository, const std::string& commit,
                                 const std::string& origin, const fs::path& cache) {
  // The folder is part of the key since it may be a part of its repository.
  ASSIGN_OR_RETURN(Source source, CachedSource(cache, CacheKey({repository.string(), commit}),
                                               absl::StrCat(origin, " at ", commit.substr(0, 10)),
                                               [&](const fs::path& tree, Source&) {
                                                 return ExportCommit(repository, commit, tree);
                                               }));
  source.origin = origin;
  source.commit = commit;
  return source;
}

absl::StatusOr<Source> GetRef(const std::string& url, const std::string& ref, const fs::path& cache,
                              Reporter& reporter) {
  const std::string shown = WithoutCredentials(url);
  const std::string origin = absl::StrCat(shown, "#", ref);
  if (url.starts_with('/')) {
    ASSIGN_OR_RETURN(const std::string commit, ResolveCommit(url, ref));
    return GetCommit(url, commit, origin, cache);
  }
  reporter.Phase("fetching " + origin, std::nullopt);
  ASSIGN_OR_RETURN(const CacheEntry clone,
                   CacheEntry::Open(cache, "sources", CacheKey({"clone", shown})));
  RETURN_IF_ERROR(clone.Fill("a clone of " + shown, MakeFolders));
  ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> lock, clone.LockForWriting());
  ASSIGN_OR_RETURN(const std::string commit, FetchCommit(clone.path() / "git", url, ref));
  return GetCommit(clone.path() / "git", commit, origin, cache);
}

// Narrows a tree to its source. A build leaves files that only .gitignore tells apart from it.
absl::Status ScanSource(Source& source) {
  std::vector<std::string> files = {""};
  if (Exists(source.root / ".git")) {
    ASSIGN_OR_RETURN(files, WorkingTreeFiles(source.root));
    ASSIGN_OR_RETURN(source.uncommitted_changes, HasUncommittedChanges(source.root));
    source.commit = ResolveCommit(source.root, "HEAD").value_or("");  // There may be none yet.
  } else if (Exists(source.root / "config.status")) {
    if (!Exists(source.root / ".gitignore")) {
      return absl::InvalidArgumentError(
          source.origin +
          " has been built in, and has no .gitignore that tells the products from "
          "the source; run make distclean there");
    }
    ASSIGN_OR_RETURN(files, UnignoredFiles(source.root));
  }
  ASSIGN_OR_RETURN(source.manifest, ScanTree(source.root, files));
  if (source.sha256.empty()) source.sha256 = Sha256(SerializeManifest(source.manifest));
  return absl::OkStatus();
}

// The part of GIT_URL#REF before the "#".
std::string UrlOf(const std::string& location) {
  return Exists(location) ? location : location.substr(0, location.rfind('#'));
}

}  // namespace

int MajorVersion(std::string_view location) {
  const bool is_number = !location.empty() && location.size() <= 2 &&
                         std::ranges::all_of(location, absl::ascii_isdigit);
  return is_number ? std::stoi(std::string(location)) : 0;
}

absl::StatusOr<Source> GetRelease(const Release& release, const fs::path& cache,
                                  Reporter& reporter) {
  const std::string name = absl::StrCat("PostgreSQL ", release.major);
  ASSIGN_OR_RETURN(Source source,
                   CachedSource(cache, CacheKey({name, release.sha256}), "the source of " + name,
                                [&](const fs::path& tree, Source& facts) -> absl::Status {
                                  reporter.Phase("downloading " + name, std::nullopt);
                                  ASSIGN_OR_RETURN(const GuardedFolder folder,
                                                   GuardedFolder::Create(tree.parent_path()));
                                  ASSIGN_OR_RETURN(const Download tarball,
                                                   DownloadRelease(release, cache, folder.path()));
                                  facts.origin = tarball.origin;
                                  facts.sha256 = tarball.sha256;
                                  reporter.Phase("unpacking " + name, std::nullopt);
                                  return UnpackTree(tarball.file, tree);
                                }));
  if (!release.sha256.empty() && source.sha256 != release.sha256) {
    source.unavailable_release = release.version;
    reporter.Notice(absl::StrCat("PostgreSQL ", release.version,
                                 " was not served, so the source is ", source.origin, "."));
  }
  return source;
}

absl::StatusOr<Source> GetSource(const std::string& location, const fs::path& cache,
                                 Reporter& reporter) {
  if (const int major = MajorVersion(location)) {
    return GetRelease(PinnedRelease(major), cache, reporter);
  }
  const std::string repository = UrlOf(location);
  if (repository.starts_with('/') && !Exists(repository)) {
    return absl::InvalidArgumentError(repository + " does not exist");
  }
  const bool is_bare = Exists(repository + "/HEAD") && IsFolder(repository + "/objects");
  if (repository != location || !location.starts_with('/') || is_bare) {
    const std::string ref = location.substr(std::min(repository.size() + 1, location.size()));
    return GetRef(repository, ref.empty() ? "HEAD" : ref, cache, reporter);
  }
  reporter.Phase("reading " + location, std::nullopt);
  Source source = {.origin = location, .root = location};
  if (!IsFolder(location)) {
    ASSIGN_OR_RETURN(source, GetTarball(location, cache));
    if (!source.manifest.contains("config.status")) return source;
  }
  RETURN_IF_ERROR(ScanSource(source));
  return source;
}

absl::StatusOr<Repository> GetRepository(const std::string& location, const fs::path& cache,
                                         Reporter& reporter) {
  const std::string url = UrlOf(location);
  if (MajorVersion(location) != 0 || (url.starts_with('/') && !IsFolder(url))) {
    return absl::InvalidArgumentError("a range of commits needs a git source, unlike " + location);
  }
  Repository repository{
      url, url.size() + 1 < location.size() ? location.substr(url.size() + 1) : "HEAD"};
  if (url.starts_with('/')) return repository;
  const std::string shown = WithoutCredentials(url);
  reporter.Phase("fetching the history of " + shown, std::nullopt);
  // Later fetches would make the clone of GetRef() shallow again.
  ASSIGN_OR_RETURN(repository.entry,
                   CacheEntry::Open(cache, "sources", CacheKey({"history", shown})));
  RETURN_IF_ERROR(repository.entry.Fill("the history of " + shown, MakeFolders));
  ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> lock, repository.entry.LockForWriting());
  repository.path = repository.entry.path() / "git";
  ASSIGN_OR_RETURN(repository.tip,
                   FetchCommit(repository.path, url, repository.tip, /*with_history=*/true));
  RETURN_IF_ERROR(FetchHistory(repository.path, url));
  return repository;
}

absl::StatusOr<Source> GetBase(const std::string& location, const Source& source,
                               const std::string& ref, const fs::path& cache, Reporter& reporter) {
  const std::string repository = UrlOf(location);
  if (repository.starts_with('/') && !IsFolder(repository)) {
    return absl::InvalidArgumentError("a base commit needs a git source, unlike " + repository);
  }
  const bool is_relative = ref == "HEAD" || ref.starts_with("HEAD~") || ref.starts_with("HEAD^");
  // An ancestor is its own merge base, and needs no history fetched.
  if (is_relative || source.commit.empty()) {
    return GetRef(repository, source.commit.empty() ? ref : source.commit + ref.substr(4), cache,
                  reporter);
  }
  ASSIGN_OR_RETURN(const Repository history, GetRepository(location, cache, reporter));
  std::string tip;
  if (repository.starts_with('/')) {
    ASSIGN_OR_RETURN(tip, ResolveCommit(history.path, ref));
  } else {
    // The ref may be neither a branch nor a tag.
    ASSIGN_OR_RETURN(const Repository fetched,
                     GetRepository(absl::StrCat(repository, "#", ref), cache, reporter));
    tip = fetched.tip;
  }
  ASSIGN_OR_RETURN(const std::string base, MergeBase(history.path, tip, source.commit));
  return GetCommit(history.path, base, absl::StrCat(WithoutCredentials(repository), "#", ref),
                   cache);
}

}  // namespace pgresidue
