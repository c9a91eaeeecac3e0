#include "base/files.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

std::string Cannot(std::string_view action, const std::filesystem::path& path) {
  return absl::StrCat("cannot ", action, " ", path.string(), ": ", std::strerror(errno));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, std::size_t max_bytes) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::InvalidArgumentError(Cannot("read", path));
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  std::string content;
  std::array<char, 65536> buffer;
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return absl::InvalidArgumentError(Cannot("read", path));
    content.append(buffer.data(), count);
    if (content.size() > max_bytes) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), " is longer than the limit of ", max_bytes, " bytes"));
    }
  }
  return content;
}

absl::Status WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return absl::UnavailableError(std::strerror(errno));
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view content) {
  const std::string temporary = absl::StrCat(path.string(), ".", syscall(SYS_gettid), ".new");
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) return absl::UnavailableError(Cannot("write", path));
  const bool written = WriteAll(descriptor, content).ok();
  if (close(descriptor) == 0 && written && rename(temporary.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  const std::string message = Cannot("write", path);
  unlink(temporary.c_str());
  return absl::UnavailableError(message);
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create(const std::filesystem::path& parent) {
  std::string name = parent / "pgresidue-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    return absl::UnavailableError(Cannot("create a folder in", parent));
  }
  return TemporaryFolder(name);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace pgresidue
