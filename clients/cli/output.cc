#include "clients/cli/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "report/render.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;

// Replacing such a path would break a link or a device, or is not allowed.
bool IsWrittenInPlace(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::exists(status) &&
         (!fs::is_regular_file(status) || access(path.parent_path().c_str(), W_OK) != 0);
}

std::string CannotWrite(const fs::path& path, std::string_view cause) {
  return absl::StrCat("cannot write ", path.string(), ": ", cause);
}

}  // namespace

absl::StatusOr<ReportFile> ReportFile::At(const fs::path& path) {
  if (path == "/dev/stdout") return StandardOutput();
  std::error_code ignored;
  int error = 0;
  if (fs::is_directory(path, ignored)) {
    error = EISDIR;
  } else if (fs::exists(path, ignored) && access(path.c_str(), W_OK) != 0) {
    error = errno;
  } else if (!IsWrittenInPlace(path)) {
    std::string probe = path.string() + ".XXXXXX";
    const int descriptor = mkstemp(probe.data());
    error = descriptor < 0 ? errno : 0;
    if (descriptor >= 0 && close(descriptor) == 0) unlink(probe.c_str());
  }
  if (error != 0) return absl::InvalidArgumentError(CannotWrite(path, std::strerror(error)));
  return ReportFile(path);
}

absl::Status ReportFile::Write(std::string_view content) const {
  if (!is_standard_output() && !IsWrittenInPlace(path_)) return WriteFile(path_, content);
  const int descriptor = is_standard_output()
                             ? dup(STDOUT_FILENO)
                             : open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  const absl::Status status =
      descriptor < 0 ? absl::UnavailableError(std::strerror(errno)) : WriteAll(descriptor, content);
  // A reader that has seen enough, such as `head`, is no failure.
  const bool reader_left = errno == EPIPE;
  close(descriptor);
  if (status.ok() || reader_left) return absl::OkStatus();
  return absl::UnavailableError(
      CannotWrite(is_standard_output() ? "standard output" : path_, status.message()));
}

absl::Status Output::Report(std::string_view text, const google::protobuf::Message& message) const {
  absl::Status status = json_ ? json_->Write(report::ToJson(message)) : absl::OkStatus();
  if (json_ && json_->is_standard_output()) {
    WriteAll(STDERR_FILENO, Printable(text)).IgnoreError();
  } else {
    status.Update(ReportFile::StandardOutput().Write(Printable(text)));
  }
  return status;
}

bool Output::TextReachesStandardError() const {
  struct stat output = {};
  struct stat errors = {};
  return (json_ && json_->is_standard_output()) ||
         (fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
          output.st_dev == errors.st_dev && output.st_ino == errors.st_ino);
}

void Say(std::string_view line) {
  WriteAll(STDERR_FILENO, absl::StrCat("pgresidue: ", Printable(line), "\n")).IgnoreError();
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (text.substr(i).starts_with("\r\n")) continue;
    if (absl::ascii_iscntrl(c) && c != '\n' && c != '\t') {
      absl::StrAppendFormat(&printable, "\\x%02x", c);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace pgresidue::cli
