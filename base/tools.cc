#include "base/tools.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/stop.h"
#include "base/text.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

std::string SearchPath() {
  const char* path = std::getenv("PATH");
  return absl::StrCat(Toolchain().empty() ? "" : (Toolchain() / "bin:").string(),
                      path != nullptr && *path != '\0' ? path : "/usr/bin:/bin");
}

std::vector<std::string> RuntimeParents(FolderUse use) {
  const char* preferred = std::getenv("TMPDIR");
  std::vector<std::string> parents = {preferred != nullptr ? preferred : "", "/tmp", "/var/tmp"};
  parents.insert(use == FolderUse::kData ? parents.begin() : parents.end(), "/dev/shm");
  return parents;
}

absl::Status CannotCopy(const fs::path& from, const fs::path& to) {
  return absl::UnavailableError(
      absl::StrCat("cannot copy ", from.string(), " to ", to.string(), ": ", std::strerror(errno)));
}

bool CopyContent(const fs::path& from, const fs::path& to, const struct stat& status, mode_t mode,
                 const std::optional<Account>& owner) {
  const int source = open(from.c_str(), O_RDONLY | O_CLOEXEC);
  if (source < 0) return false;
  const absl::Cleanup source_closer = [source] { close(source); };
  const int copy = open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (copy < 0) return false;
  const absl::Cleanup copy_closer = [copy] { close(copy); };
  while (const ssize_t count = sendfile(copy, source, nullptr, 1 << 30)) {
    if (count < 0 && errno != EINTR) return false;
  }
  const std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
  return futimens(copy, times.data()) == 0 && fchmod(copy, mode) == 0 &&
         (!owner || fchown(copy, owner->user, owner->group) == 0);
}

absl::Status CopyEntry(const fs::path& from, const fs::path& to, const CopyOptions& options) {
  if (StopRequested()) return absl::CancelledError("stopped");
  struct stat status = {};
  if (lstat(from.c_str(), &status) != 0) return CannotCopy(from, to);
  const mode_t mask = options.owner ? 0700 : 0755;
  if (S_ISDIR(status.st_mode)) {
    if ((mkdir(to.c_str(), mask) != 0 && errno != EEXIST) || chmod(to.c_str(), mask) != 0 ||
        access(from.c_str(), R_OK | X_OK) != 0) {
      return CannotCopy(from, to);
    }
    for (const fs::path& entry : ListFolder(from)) {
      RETURN_IF_ERROR(CopyEntry(entry, to / entry.filename(), options));
    }
    if (options.owner && lchown(to.c_str(), options.owner->user, options.owner->group) != 0) {
      return CannotCopy(from, to);
    }
    return absl::OkStatus();
  }
  unlink(to.c_str());
  std::error_code error;
  if (S_ISLNK(status.st_mode)) {
    if (options.follow_links) {
      const fs::path target = fs::canonical(from, error);
      return error || IsWithin(from, target) ? absl::OkStatus() : CopyEntry(target, to, options);
    }
    return symlink(fs::read_symlink(from, error).c_str(), to.c_str()) == 0 ? absl::OkStatus()
                                                                           : CannotCopy(from, to);
  }
  if (!S_ISREG(status.st_mode)) return absl::OkStatus();
  const mode_t mode = ((status.st_mode & S_IXUSR) != 0 ? 0755 : 0644) & mask;
  const bool is_open_enough = (status.st_mode & mode & 7) == (mode & 7);
  if (options.share && is_open_enough && link(from.c_str(), to.c_str()) == 0) {
    return absl::OkStatus();
  }
  return CopyContent(from, to, status, mode, options.owner) ? absl::OkStatus()
                                                            : CannotCopy(from, to);
}

}  // namespace

fs::path Toolchain() {
  const char* prefix = std::getenv("PGRESIDUE_TOOLCHAIN");
  return prefix == nullptr ? "" : prefix;
}

absl::StatusOr<fs::path> FindTool(std::string_view name) {
  const std::string search_path = SearchPath();
  for (const std::string_view folder : absl::StrSplit(search_path, ':')) {
    fs::path tool = fs::path(folder) / name;
    if (tool.is_absolute() && access(tool.c_str(), X_OK) == 0 && !IsFolder(tool)) return tool;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the program ", name, " is needed, and is not on PATH"));
}

Environment CleanEnvironment() {
  // Any of PostgreSQL's programs may have sanitizers, and must then crash at a report. They leak on
  // purpose, and the server measures its stack by the addresses of variables. Our preloaded
  // libraries come before AddressSanitizer's, and pass their calls on to it.
  return {{"PATH", SearchPath()},
          {"LC_ALL", "C"},
          {"ASAN_OPTIONS",
           "abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0:"
           "verify_asan_link_order=0"},
          {"UBSAN_OPTIONS", "abort_on_error=1:print_stacktrace=1"}};
}

Environment NetworkEnvironment() {
  Environment environment = CleanEnvironment();
  for (const char* name :
       {"HOME", "XDG_CONFIG_HOME", "http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy",
        "ALL_PROXY", "no_proxy", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE",
        "GIT_SSL_CAINFO", "GIT_SSH_COMMAND", "SSH_AUTH_SOCK", "APT_CONFIG"}) {
    if (const char* value = std::getenv(name)) environment[name] = value;
  }
  return environment;
}

void TrustSystemCertificates() {
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/cert.pem"}) {
    if (Exists(file)) setenv("SSL_CERT_FILE", file, /*overwrite=*/0);
  }
  if (const char* file = std::getenv("SSL_CERT_FILE"))
    setenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", file, /*overwrite=*/0);
}

void ForgetLibpqEnvironment() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("PG") && !variable.starts_with("PGRESIDUE_")) {
      names.emplace_back(variable.substr(0, variable.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

absl::StatusOr<std::string> RunChecked(const Program& program, std::string_view what,
                                       absl::StatusCode on_failure) {
  ASSIGN_OR_RETURN(ProcessResult result, RunProcess(program, {.timeout = std::chrono::minutes(30),
                                                              .separate_errors = true}));
  if (result.timed_out) {
    return absl::DeadlineExceededError(absl::StrCat(what, " did not finish in 30 minutes"));
  }
  if (result.exit_code == 0) return std::move(result.output);
  return Failure(on_failure, what,
                 LastLines(result.errors.empty() ? result.output : result.errors, 15));
}

absl::Status Failure(absl::StatusCode code, std::string_view what, std::string_view output) {
  for (const char* sign : {"No space left on device", "Disk quota exceeded",
                           "Cannot allocate memory", "Killed signal terminated"}) {
    if (absl::StrContains(output, sign)) code = absl::StatusCode::kResourceExhausted;
  }
  return {code, absl::StrCat(what, " failed", output.empty() ? "" : ":\n", ValidUtf8(output))};
}

std::string LastLines(std::string_view text, int lines) {
  text = absl::StripTrailingAsciiWhitespace(text);
  std::size_t start = text.size();
  while (start > 0 && text.size() - start < 8192 && (text[start - 1] != '\n' || --lines > 0)) {
    --start;
  }
  return std::string(text.substr(start));
}

int LeadingNumber(const char* text) { return static_cast<int>(std::strtol(text, nullptr, 10)); }

bool Exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<fs::path> ListFolder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  std::ranges::sort(paths, {}, [](const fs::path& path) -> auto& { return path.native(); });
  return paths;
}

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && (path / "").native().starts_with((folder / "").native());
}

absl::Status MakeFolders(const fs::path& folder) {
  if (folder.empty() || IsFolder(folder)) return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolders(folder.parent_path()));
  if (mkdir(folder.c_str(), 0755) == 0) {
    chmod(folder.c_str(), 0755);
  } else if (const int error = errno; !IsFolder(folder)) {
    return absl::UnavailableError(
        absl::StrCat("cannot create ", folder.string(), ": ", std::strerror(error)));
  }
  return absl::OkStatus();
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot rename ", from.string(), ": ", std::strerror(errno)));
}

void RemoveAll(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

absl::Status Copy(const fs::path& from, const fs::path& to, const CopyOptions& options) {
  RETURN_IF_ERROR(MakeFolders(to.parent_path()));
  return CopyEntry(from, to, options);
}

bool IsOpenToOthers(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  for (const fs::path& spelling : {path, real}) {
    for (fs::path part = spelling; part.has_relative_path(); part = part.parent_path()) {
      struct stat status = {};
      if (stat(part.c_str(), &status) != 0 ||
          (status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)) == 0) {
        return false;
      }
    }
  }
  return true;
}

void ReclaimRuntimeFolders() {
  for (const std::string& parent : RuntimeParents(FolderUse::kData))
    GuardedFolder::ReclaimAbandoned(parent);
}

absl::StatusOr<GuardedFolder> CreateRuntimeFolder(FolderUse use) {
  constexpr std::uintmax_t kRoomForData = std::uintmax_t{2} << 30;
  constexpr std::size_t kLongestParent = 70;  // A socket's path holds 107 bytes.
  for (const std::string& parent : RuntimeParents(use)) {
    struct statfs system = {};
    // Lists of socket folders and of library folders give these characters a meaning.
    if (!parent.starts_with('/') || parent.size() > kLongestParent ||
        parent.find_first_of(",:;\"'\\$ ") != std::string::npos ||
        access(parent.c_str(), W_OK | X_OK) != 0 || statfs(parent.c_str(), &system) != 0 ||
        (geteuid() == 0 && !IsOpenToOthers(parent))) {
      continue;
    }
    const bool is_cramped = parent == "/dev/shm" && system.f_bavail * system.f_bsize < kRoomForData;
    if (use == FolderUse::kData ? !is_cramped : (system.f_flags & ST_NOEXEC) == 0) {
      return GuardedFolder::Create(parent);
    }
  }
  return absl::FailedPreconditionError(
      "no temporary folder is usable: set TMPDIR to a short path that every user can reach and "
      "that allows programs to run");
}

}  // namespace pgresidue
