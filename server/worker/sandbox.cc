#include "server/worker/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <link.h>
#include <poll.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/frames.h"
#include "base/stop.h"
#include "base/tools.h"
#include "postgres/source/cache.h"
#include "re2/re2.h"
#include "server/worker/worker.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Most of /etc is left out: it has the credentials of git, of apt and of the service.
constexpr std::array kSystemPaths = {"/usr",
                                     "/bin",
                                     "/sbin",
                                     "/lib",
                                     "/lib32",
                                     "/lib64",
                                     "/opt",
                                     "/sys",
                                     "/nix/store",
                                     "/etc/alternatives",
                                     "/etc/group",
                                     "/etc/hosts",
                                     "/etc/ld.so.cache",
                                     "/etc/localtime",
                                     "/etc/os-release",
                                     "/etc/pki/ca-trust",
                                     "/etc/pki/tls/certs",
                                     "/etc/resolv.conf",
                                     "/etc/ssl/cert.pem",
                                     "/etc/ssl/certs"};
constexpr std::array kCredentialsInHome = {
    ".ssh",   ".gitconfig", ".git-credentials", ".config/git",
    ".netrc", ".pgpass",    ".pg_service.conf", ".postgresql"};
constexpr std::array kPassedVariables = {"PATH",
                                         "LD_LIBRARY_PATH",
                                         "SSL_CERT_FILE",
                                         "PGRESIDUE_TOOLCHAIN",
                                         "PGRESIDUE_PGTT_SOURCE",
                                         "ASAN_OPTIONS",
                                         "TSAN_OPTIONS",
                                         "UBSAN_OPTIONS"};
constexpr const char* kHome = "/run/home";
// Too little for a cluster, which then goes in $TMPDIR.
constexpr const char* kSharedMemoryBytes = "1073741824";
constexpr std::chrono::seconds kSizeCheckPeriod(10);

// Whom a job runs as.
Account JobAccount() {
  constexpr Account kNobody = {65534, 65534};
  return geteuid() == 0 ? kNobody : Account{geteuid(), getegid()};
}

bool JobCanRead(const fs::path& path) {
  struct stat status = {};
  if (geteuid() != 0 || stat(path.c_str(), &status) != 0 || S_ISSOCK(status.st_mode)) return true;
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
  return status.st_uid == JobAccount().user || (status.st_mode & needed) == needed;
}

std::string VariableOrEmpty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::Status SystemError(std::string_view what) {
  return absl::UnavailableError(absl::StrCat(what, ": ", std::strerror(errno)));
}

// bubblewrap passes on no signal, but says which process the worker is.
void AskWorkerToStop(int information) {
  std::array<char, 256> text = {};
  pid_t worker = 0;
  if (pread(information, text.data(), text.size() - 1, 0) > 0 &&
      RE2::PartialMatch(text.data(), R"("child-pid": *([1-9]\d*)\D)", &worker)) {
    kill(worker, SIGTERM);
  }
}

// A folder that a job has closed could be neither kept nor removed.
void Reopen(const fs::path& path) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return;
  if ((status.st_mode & S_IRWXU) != S_IRWXU) chmod(path.c_str(), status.st_mode | S_IRWXU);
  for (const fs::path& entry : ListFolder(path)) Reopen(entry);
}

// The last 64 KB of a file.
std::string Tail(int file) {
  std::string text(64 << 10, '\0');
  const off_t start = std::max<off_t>(lseek(file, 0, SEEK_END) - std::ssize(text), 0);
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), start), 0));
  return text;
}

absl::Status EndedEarly(int exit_code, std::string_view output) {
  if (exit_code > 128) {
    return absl::UnavailableError(absl::StrCat("the worker died of signal ", exit_code - 128, " (",
                                               strsignal(exit_code - 128), ")"));
  }
  return absl::UnavailableError(absl::StrCat("the sandbox exited with code ", exit_code,
                                             output.empty() ? "" : ": ", LastLines(output, 3)));
}

}  // namespace

absl::StatusOr<Sandbox> Sandbox::Create(GuardedFolder scratch, std::vector<fs::path> hidden) {
  Sandbox sandbox;
  sandbox.folders_.push_back(std::move(scratch));
  if (const fs::path home = VariableOrEmpty("HOME"); home.is_absolute()) {
    for (const char* name : kCredentialsInHome) hidden.push_back(home / name);
  }
  for (const fs::path& path : hidden) {
    std::error_code error;
    if (fs::path real = fs::canonical(path, error); !error) sandbox.hidden_.push_back(real);
  }
  RETURN_IF_ERROR(sandbox.ShowSystem());
  RETURN_IF_ERROR(sandbox.ShowOurselves());
  RETURN_IF_ERROR(sandbox.AddTemporaryFolders());
  return sandbox;
}

absl::Status Sandbox::ShowSystem() {
  mounts_["/proc"] = {"--proc"};
  mounts_["/dev"] = {"--dev"};
  for (const char* path : kSystemPaths) RETURN_IF_ERROR(Show(path));
  const std::string libraries = VariableOrEmpty("LD_LIBRARY_PATH");
  for (const std::string_view folder : absl::StrSplit(libraries, ':'))
    RETURN_IF_ERROR(Show(folder));
  RETURN_IF_ERROR(Show(VariableOrEmpty("SSL_CERT_FILE")));
  // initdb needs a name, and the host may keep its users elsewhere than in this file.
  const Account account = JobAccount();
  const passwd* user = getpwuid(account.user);
  RETURN_IF_ERROR(ShowText(absl::StrCat(user != nullptr ? user->pw_name : "pgresidue", ":x:",
                                        account.user, ":", account.group, "::/tmp:/bin/sh\n"),
                           "/etc/passwd"));
  // Here every repository may seem to be another user's.
  return ShowText("[safe]\n\tdirectory = *\n", fs::path(kHome) / ".gitconfig");
}

absl::Status Sandbox::ShowOurselves() {
  RETURN_IF_ERROR(Show(Toolchain()));
  std::vector<fs::path> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* list) {
        static_cast<std::vector<fs::path>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &libraries);
  for (const fs::path& library : libraries) RETURN_IF_ERROR(Show(library.parent_path()));

  constexpr const char* kRunning = "/proc/self/exe";
  constexpr std::string_view kReplaced = " (deleted)";
  std::error_code error;
  const std::string name = fs::read_symlink(kRunning, error);
  if (!name.ends_with(kReplaced)) {
    program_ = name;
    return ShowAs(program_, program_);
  }
  // An upgrade has replaced the file, and the worker must be of our own version. It finds its
  // libraries by its path.
  program_ = name.substr(0, name.size() - kReplaced.size());
  const fs::path copy = NewName();
  if (!fs::copy_file(kRunning, copy, error)) return SystemError("cannot copy " + name);
  return ShowAs(copy, program_);
}

absl::Status Sandbox::AddTemporaryFolders() {
  mounts_["/dev/shm"] = {"--size", kSharedMemoryBytes, "--perms", "1777", "--tmpfs"};
  for (const char* place : {"/tmp", "/var/tmp"}) RETURN_IF_ERROR(AddScratch(place).status());
  // Clusters have the same path inside and outside, so that `shell` can reach a socket, and the
  // service can measure the data.
  ASSIGN_OR_RETURN(GuardedFolder clusters, CreateRuntimeFolder(FolderUse::kData));
  temporary_ = fs::canonical(clusters.path()) / "tmp";
  folders_.push_back(std::move(clusters));
  mounts_[temporary_] = {"--bind", temporary_};
  writable_.push_back(temporary_);
  return MakeWritable(temporary_);
}

fs::path Sandbox::NewName() { return folders_.front().path() / absl::StrCat(++names_); }

absl::Status Sandbox::Show(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error || !path.is_absolute() || std::ranges::any_of(hidden_, [&](const fs::path& secret) {
        return IsWithin(real, secret);
      })) {
    return absl::OkStatus();
  }
  const fs::path name = (path.lexically_normal() / "").parent_path();
  if (name != real) links_[name] = real;
  return mounts_.contains(real) ? absl::OkStatus() : ShowAs(real, real);
}

absl::Status Sandbox::ShowAs(const fs::path& source, const fs::path& place) {
  fs::path readable = source;
  if (!JobCanRead(source)) RETURN_IF_ERROR(Copy(source, readable = NewName()));
  mounts_[place] = {"--ro-bind", readable};
  return absl::OkStatus();
}

absl::Status Sandbox::ShowText(std::string_view content, const fs::path& place) {
  const fs::path file = NewName();
  RETURN_IF_ERROR(WriteFile(file, content));
  return ShowAs(file, place);
}

absl::StatusOr<fs::path> Sandbox::AddScratch(const fs::path& place, const fs::path& parent) {
  fs::path folder = NewName();
  if (!parent.empty()) {
    ASSIGN_OR_RETURN(GuardedFolder guard, GuardedFolder::Create(parent));
    folder = folders_.emplace_back(std::move(guard)).path() / "scratch";
  }
  RETURN_IF_ERROR(MakeWritable(folder));
  mounts_[place] = {"--bind", folder};
  writable_.push_back(folder);
  return folder;
}

absl::Status Sandbox::MakeWritable(const fs::path& folder) {
  RETURN_IF_ERROR(MakeFolders(folder));
  if (geteuid() != 0 || chown(folder.c_str(), JobAccount().user, JobAccount().group) == 0) {
    return absl::OkStatus();
  }
  return SystemError("a job must not run as root, and files cannot be given to the user nobody");
}

// The host's path for a place within a read-only mount; empty for any other.
fs::path Sandbox::SourceOf(const fs::path& place) const {
  for (fs::path folder = place; folder.has_relative_path(); folder = folder.parent_path()) {
    const auto mount = mounts_.find(folder);
    if (mount == mounts_.end()) continue;
    if (mount->second.front() != "--ro-bind") return {};
    const fs::path source = mount->second.back();
    return folder == place ? source : source / place.lexically_relative(folder);
  }
  return {};
}

absl::StatusOr<Program> Sandbox::Command() {
  ASSIGN_OR_RETURN(const fs::path bwrap, FindTool("bwrap"));
  Program program = {
      {bwrap, "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
       "--as-pid-1", "--new-session", "--die-with-parent", "--info-fd", "1", "--chdir", "/tmp"},
      {{"HOME", kHome}, {"TMPDIR", temporary_}}};
  const auto add = [&](const std::vector<std::string>& words) {
    program.argv.insert(program.argv.end(), words.begin(), words.end());
  };
  if (!has_network_) add({"--unshare-net"});
  // In a user namespace, root would still own root's files. So its worker becomes nobody instead.
  if (geteuid() == 0) {
    add({"--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"});
  } else {
    add({"--unshare-user", "--disable-userns"});
  }
  const fs::path empty = NewName();
  RETURN_IF_ERROR(MakeFolders(empty));
  std::ranges::sort(hidden_);
  fs::path covered;
  for (const fs::path& secret : hidden_) {
    // The copy of a folder has no sockets to cover.
    if (!Exists(SourceOf(secret)) || IsWithin(secret, covered)) continue;
    mounts_[covered = secret] = {"--ro-bind", IsFolder(secret) ? empty : "/dev/null"};
  }
  for (const auto& [place, words] : mounts_) {
    // bubblewrap would close the folders on the way to a file to all but root.
    add({"--perms", "0755", "--dir", place.parent_path()});
    add(words);
    add({place});
  }
  fs::path linked;
  for (const auto& [name, real] : links_) {
    if (SourceOf(name).empty() && !IsWithin(name, linked)) add({"--symlink", real, linked = name});
  }
  add({"--remount-ro", "/dev", "--remount-ro", "/", "--", program_, kWorkerCommand});
  for (const char* name : kPassedVariables) {
    if (const char* value = std::getenv(name)) program.environment[name] = value;
  }
  return program;
}

absl::Status Sandbox::CheckSize(std::int64_t max_bytes) const {
  std::uintmax_t bytes = 0;
  for (const fs::path& folder : writable_) bytes += BytesIn(folder);
  if (std::cmp_less_equal(bytes, max_bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("it used ", bytes >> 20, " MB of disk space, past the service's limit of ",
                   max_bytes >> 20, " MB"));
}

absl::Status Sandbox::Run(const v1::WorkerRequest& request, std::int64_t max_bytes,
                          const std::function<bool(v1::WorkerMessage&)>& receive) {
  ASSIGN_OR_RETURN(const Program program, Command());
  std::array<int, 2> sockets = {-1, -1};
  const int information = memfd_create("sandbox", MFD_CLOEXEC);
  const fs::path log = NewName();
  const int errors = open(log.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  writable_.push_back(log);
  const absl::Cleanup closer = [&] {
    if (geteuid() != 0) std::ranges::for_each(writable_, Reopen);
    if (request.has_spec()) WriteAll(STDERR_FILENO, Tail(errors)).IgnoreError();
    for (const int descriptor : {sockets[0], sockets[1], information, errors}) close(descriptor);
  };
  if (information < 0 || errors < 0 ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return SystemError("cannot start a sandbox");
  }
  ASSIGN_OR_RETURN(Supervised process, Supervised::Start(program, sockets[1], information, errors));
  close(std::exchange(sockets[1], -1));
  // If this fails the worker has died, and the loop says how.
  WriteAll(sockets[0], request.SerializeAsString()).IgnoreError();
  shutdown(sockets[0], SHUT_WR);

  auto next_check = std::chrono::steady_clock::now() + kSizeCheckPeriod;
  std::string received;
  std::array<char, 65536> buffer;
  while (true) {
    if (StopRequested()) AskWorkerToStop(information);
    if (max_bytes > 0 && std::chrono::steady_clock::now() >= next_check) {
      RETURN_IF_ERROR(CheckSize(max_bytes));
      next_check = std::chrono::steady_clock::now() + kSizeCheckPeriod;
    }
    pollfd ready = {sockets[0], POLLIN};
    if (poll(&ready, 1, 50) <= 0) continue;
    const ssize_t count = TEMP_FAILURE_RETRY(read(sockets[0], buffer.data(), buffer.size()));
    if (count <= 0) break;
    received.append(buffer.data(), count);
    while (true) {
      v1::WorkerMessage message;
      ASSIGN_OR_RETURN(const bool is_complete, TakeFrame(received, message));
      if (!is_complete) break;
      if (!receive(message)) return absl::OkStatus();
    }
  }
  const int exit_code = process.Wait(std::chrono::seconds(10)).value_or(128 + SIGKILL);
  return EndedEarly(exit_code, Tail(errors));
}

absl::Status EnterSandbox() {
  const Account account = JobAccount();
  if (geteuid() == 0 &&
      (setgroups(0, nullptr) != 0 || setgid(account.group) != 0 || setuid(account.user) != 0)) {
    return SystemError("a job must not run as root, and cannot become the user nobody");
  }
  prctl(PR_SET_DUMPABLE, 0);
  return absl::OkStatus();
}

}  // namespace pgresidue
