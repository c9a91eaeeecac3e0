#include "base/guarded_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// No other folder of ours, nor of a release that takes no lock, has a name of this form and length.
constexpr std::string_view kGuardedName = "pgresidue-gXXXXXX";
constexpr uid_t kNobody = 65534;

// Null if the folder is locked and `wait` is false, or has gone.
std::shared_ptr<const int> LockFolder(const fs::path& folder, bool wait) {
  const std::shared_ptr<const int> lock(
      new int(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
      [](const int* descriptor) {
        close(*descriptor);
        delete descriptor;
      });
  // Some file systems have no locks, and then nothing is reclaimed.
  const bool locked = TEMP_FAILURE_RETRY(flock(*lock, LOCK_EX | (wait ? 0 : LOCK_NB))) == 0;
  return (locked || wait) && Exists(folder) ? lock : nullptr;
}

void RemoveGuarded(const fs::path& folder) {
  RemoveSharedMemory(folder / "data");
  // Processes that are being ended at this same moment may still add files.
  std::error_code error;
  for (int attempt = 0; attempt < 50 && (fs::remove_all(folder, error), error); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

}  // namespace

void RemoveSharedMemory(const fs::path& data) {
  struct stat file = {};
  if (lstat((data / "postmaster.pid").c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return;
  const std::vector<std::string> lines =
      absl::StrSplit(ReadFile(data / "postmaster.pid", 1 << 16).value_or(""), '\n');
  if (lines.size() <= 7) return;
  // Line 7 has its key and its id.
  char* rest = nullptr;
  const auto key = static_cast<key_t>(std::strtoul(lines[6].c_str(), &rest, 10));
  const int id = LeadingNumber(rest);
  shmid_ds segment = {};
  if (key != IPC_PRIVATE && shmget(key, 0, 0) == id && shmctl(id, IPC_STAT, &segment) == 0 &&
      segment.shm_perm.uid == file.st_uid)
    shmctl(id, IPC_RMID, nullptr);
}

absl::StatusOr<GuardedFolder> GuardedFolder::Create(const fs::path& parent) {
  GuardedFolder folder;
  // Until it is locked, another process may take it for abandoned.
  while (folder.lock_ == nullptr) {
    std::string path = fs::absolute(parent) / kGuardedName;
    if (mkdtemp(path.data()) == nullptr) {
      return absl::UnavailableError(
          absl::StrCat("cannot create a folder in ", parent.string(), ": ", std::strerror(errno)));
    }
    folder.path_ = path;
    folder.lock_ = LockFolder(path, /*wait=*/true);
  }
  auto watcher = Watcher::Start({*folder.lock_}, [&](int, const std::function<bool()>& released) {
    while (!released()) {
    }
    RemoveGuarded(folder.path_);
  });
  if (!watcher.ok()) {
    rmdir(folder.path_.c_str());
    return watcher.status();
  }
  folder.watcher_ = *std::move(watcher);
  return folder;
}

void GuardedFolder::ReclaimAbandoned(const fs::path& parent) {
  for (const fs::path& folder : ListFolder(parent)) {
    const std::string name = folder.filename();
    struct stat status = {};
    if (name.size() != kGuardedName.size() ||
        !name.starts_with(kGuardedName.substr(0, kGuardedName.find('X'))) ||
        lstat(folder.c_str(), &status) != 0)
      continue;
    // Under root, servers and their folders are nobody's.
    if (status.st_uid != geteuid() && (geteuid() != 0 || status.st_uid != kNobody)) continue;
    if (const auto lock = LockFolder(folder, /*wait=*/false)) RemoveGuarded(folder);
  }
}

}  // namespace pgresidue
