#include "server/worker/isolation.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

// Landlock's interface, from the kernel's documentation: the toolchain's headers are older.
namespace landlock {
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr int kAskVersion = 1;
constexpr int kPathBeneath = 1;
constexpr std::uint64_t kWriteFile = 1 << 1;
constexpr std::uint64_t kReadFile = 1 << 2;
constexpr std::uint64_t kRemoveFile = 1 << 5;
constexpr std::uint64_t kRefer = 1 << 13;     // From version 2.
constexpr std::uint64_t kTruncate = 1 << 14;  // From version 3.
struct [[gnu::packed]] Rule {
  std::uint64_t allowed;
  std::int32_t descriptor;
};
}  // namespace landlock

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

bool HoldsAny(const fs::path& folder, const Paths& paths) {
  return std::ranges::any_of(paths, [&](const fs::path& path) { return IsWithin(path, folder); });
}

bool WriteSetting(const char* file, const std::string& text) {
  const int descriptor = open(file, O_WRONLY | O_CLOEXEC);
  const bool written = write(descriptor, text.data(), text.size()) == std::ssize(text);
  close(descriptor);
  return written;
}

// Root gives up what would undo a mount or see around it; anyone else gives up all that the user
// namespace lent.
bool DropCapabilities() {
  constexpr int kPerfmon = 38;
  constexpr int kBpf = 39;
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets = {};
  if (geteuid() == 0 && syscall(SYS_capget, &header, sets.data()) != 0) return false;
  for (const int capability : {CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_SYS_RAWIO,
                               CAP_SYS_MODULE, CAP_MKNOD, kPerfmon, kBpf}) {
    prctl(PR_CAPBSET_DROP, capability);
    __user_cap_data_struct& set = sets[capability / 32];
    for (__u32* mask : {&set.effective, &set.permitted, &set.inheritable}) {
      *mask &= ~(1U << capability % 32);
    }
  }
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

bool CoverPaths(const Paths& paths) {
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  if (geteuid() != 0 &&
      (unshare(CLONE_NEWUSER) != 0 || !WriteSetting("/proc/self/setgroups", "deny") ||
       !WriteSetting("/proc/self/uid_map", user + " " + user + " 1") ||
       !WriteSetting("/proc/self/gid_map", group + " " + group + " 1"))) {
    return false;
  }
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    return false;
  }
  for (const fs::path& path : paths) {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) continue;  // It lay within another.
    const int failed = fs::is_directory(path, ignored)
                           ? mount("hidden", path.c_str(), "tmpfs", MS_RDONLY, "size=4k,mode=0")
                           : mount("/dev/null", path.c_str(), nullptr, MS_BIND, nullptr);
    if (failed != 0) return false;
  }
  return DropCapabilities();
}

// Landlock can only allow, so this allows all that lies beside the ways to the hidden paths.
void AllowAround(const fs::path& path, const Paths& hidden, int ruleset, std::uint64_t rights) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::is_symlink(status) || std::ranges::count(hidden, path) != 0) return;
  if (HoldsAny(path, hidden)) {
    for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
      AllowAround(entry->path(), hidden, ruleset, rights);
    }
    return;
  }
  if (!fs::is_directory(status)) rights &= ~(landlock::kRemoveFile | landlock::kRefer);
  const landlock::Rule rule = {rights, open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  syscall(landlock::kAddRule, ruleset, landlock::kPathBeneath, &rule, 0);
  close(rule.descriptor);
}

// What is created later in a folder that holds a hidden path would be out of reach too.
bool LandlockLeavesRoomToWork(const Paths& hidden, const fs::path& cache) {
  const char* temporary = std::getenv("TMPDIR");
  const Paths folders = {cache, "/tmp", "/dev/shm", temporary != nullptr ? temporary : "/tmp"};
  return std::ranges::none_of(folders, [&](const fs::path& folder) {
    std::error_code error;
    const fs::path canonical = fs::canonical(folder, error);
    return !error && HoldsAny(canonical, hidden);
  });
}

}  // namespace

bool HideByMounts(const Paths& paths) {
  // A process cannot leave a user namespace that proves useless, so a child tries first.
  const pid_t child = fork();
  if (child == 0) _exit(CoverPaths(paths) ? 0 : 1);
  int status = 1;
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0 && CoverPaths(paths);
}

bool HideByLandlock(const Paths& paths) {
  const long version = syscall(landlock::kCreateRuleset, nullptr, 0, landlock::kAskVersion);
  if (version < 2) return false;  // Version 1 forbids every move between folders.
  const std::uint64_t rights = landlock::kReadFile | landlock::kWriteFile | landlock::kRemoveFile |
                               landlock::kRefer | (version >= 3 ? landlock::kTruncate : 0);
  const int ruleset =
      static_cast<int>(syscall(landlock::kCreateRuleset, &rights, sizeof rights, 0));
  if (ruleset < 0) return false;
  AllowAround("/", paths, ruleset, rights);
  const bool restricted = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                          syscall(landlock::kRestrictSelf, ruleset, 0) == 0;
  close(ruleset);
  return restricted;
}

bool HidePaths(const Paths& paths, const fs::path& cache) {
  std::error_code error;
  fs::create_directories(cache, error);
  Paths hidden;
  bool has_socket = false;
  for (const fs::path& path : paths) {
    const fs::path canonical = fs::canonical(path, error);
    if (error) continue;
    hidden.push_back(canonical);
    has_socket |= fs::is_socket(canonical, error);
  }
  // Only a mount hides a socket. But in a user namespace root's files seem to be nobody's, which
  // ssh objects to, so Landlock comes first where it does as well.
  const bool mounts_first = geteuid() == 0 || has_socket;
  if (mounts_first && HideByMounts(hidden)) return true;
  if (LandlockLeavesRoomToWork(hidden, cache) && HideByLandlock(hidden)) return true;
  return !mounts_first && HideByMounts(hidden);
}

}  // namespace pgresidue
