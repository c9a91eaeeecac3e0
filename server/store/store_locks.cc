#include "server/store/store_locks.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

constexpr off_t kSetupByte = 0;
constexpr off_t kMachineByte = 1;

off_t OwnerByte(OwnerId owner) { return kMachineByte + owner; }

struct flock Byte(off_t offset, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

bool Lock(int descriptor, off_t offset, short type, int command = F_OFD_SETLK) {
  struct flock lock = Byte(offset, type);
  return TEMP_FAILURE_RETRY(fcntl(descriptor, command, &lock)) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<StoreLocks>> StoreLocks::Open(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "locks";
  const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot open ", file.string(), ": ", std::strerror(errno)));
  }
  return std::unique_ptr<StoreLocks>(new StoreLocks(descriptor));
}

absl::StatusOr<std::unique_ptr<StoreLocks>> StoreLocks::OfNoStore() {
  const int descriptor = memfd_create("locks", MFD_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot create a file in memory");
  return std::unique_ptr<StoreLocks>(new StoreLocks(descriptor));
}

StoreLocks::~StoreLocks() { close(descriptor_); }

void StoreLocks::BeginSetup() const { Lock(descriptor_, kSetupByte, F_WRLCK, F_OFD_SETLKW); }

void StoreLocks::EndSetup() const { Lock(descriptor_, kSetupByte, F_UNLCK); }

bool StoreLocks::TryOwn(OwnerId owner) const {
  return Lock(descriptor_, OwnerByte(owner), F_WRLCK);
}

bool StoreLocks::IsAlive(OwnerId owner) const {
  struct flock lock = Byte(OwnerByte(owner), F_WRLCK);
  return fcntl(descriptor_, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

bool StoreLocks::TryUseMachine(bool exclusive) const {
  return Lock(descriptor_, kMachineByte, exclusive ? F_WRLCK : F_RDLCK);
}

void StoreLocks::ReleaseMachine() const { Lock(descriptor_, kMachineByte, F_UNLCK); }

}  // namespace pgresidue
