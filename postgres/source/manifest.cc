#include "postgres/source/manifest.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/stop.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

class Scanner {
 public:
  explicit Scanner(fs::path root) : root_(std::move(root)) {}

  absl::Status Add(const fs::path& relative) {
    if (StopRequested()) return absl::CancelledError("stopped");
    const fs::path path = root_ / relative;
    struct stat status = {};
    if (IsProduct(relative) || lstat(path.c_str(), &status) != 0) return absl::OkStatus();
    if (S_ISDIR(status.st_mode)) {
      if (access(path.c_str(), R_OK | X_OK) != 0) {
        return absl::InvalidArgumentError("cannot read the folder " + path.string());
      }
      for (const fs::path& entry : ListFolder(path))
        RETURN_IF_ERROR(Add(relative / entry.filename()));
    } else if (S_ISLNK(status.st_mode)) {
      std::error_code error;
      const fs::path target = fs::read_symlink(path, error);
      const fs::path lexical = (relative.parent_path() / target).lexically_normal();
      if (target.is_relative() && !lexical.native().starts_with("..") &&
          IsWithin(fs::canonical(path, error), root_)) {
        manifest_[relative] = "link " + target.string();
      }
    } else if (S_ISREG(status.st_mode)) {
      ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
      manifest_[relative] = ((status.st_mode & S_IXUSR) != 0 ? "x " : "- ") + Sha256(content);
    }
    if (manifest_.size() <= 200'000) return absl::OkStatus();
    return absl::InvalidArgumentError(root_.string() + " holds over 200,000 files");
  }

  Manifest Take() { return std::move(manifest_); }

 private:
  bool IsProduct(const fs::path& relative) {
    if (relative.empty()) return false;
    const std::string name = relative.filename();
    for (const char* suffix : {".o", ".a", ".so", ".bc", ".gcda", ".gcno"}) {
      if (name.ends_with(suffix)) return true;
    }
    return name == ".git" || name == ".deps" || IsInBuildFolder(relative.parent_path());
  }

  bool IsInBuildFolder(const fs::path& folder) {
    if (folder.empty()) return false;
    const auto [known, is_new] = build_folders_.try_emplace(folder);
    if (is_new) {
      known->second = Exists(root_ / folder / "meson-private") ||
                      Exists(root_ / folder / "src/Makefile.global") ||
                      IsInBuildFolder(folder.parent_path());
    }
    return known->second;
  }

  const fs::path root_;
  Manifest manifest_;
  std::map<std::string, bool> build_folders_;
};

}  // namespace

absl::StatusOr<Manifest> ScanTree(const fs::path& root, const std::vector<std::string>& paths) {
  std::error_code error;
  Scanner scanner(fs::canonical(root, error));
  if (error) {
    return absl::InvalidArgumentError(absl::StrCat(root.string(), ": ", error.message()));
  }
  for (const std::string& path : paths) RETURN_IF_ERROR(scanner.Add(path));
  return scanner.Take();
}

absl::Status CopyTree(const fs::path& from, const Manifest& manifest, const fs::path& to) {
  RETURN_IF_ERROR(MakeFolders(to));
  for (const auto& [path, content] : manifest) RETURN_IF_ERROR(Copy(from / path, to / path));
  ASSIGN_OR_RETURN(const Manifest copied, ScanTree(to));
  for (const std::string& path : Differences(manifest, copied)) {
    // A link to a file that was left out dangles in the copy.
    if (!manifest.contains(path) || !manifest.at(path).starts_with("link ")) {
      return absl::AbortedError((from / path).string() + " changed while it was being read");
    }
  }
  return absl::OkStatus();
}

std::string SerializeManifest(const Manifest& manifest) {
  std::string text;
  for (const auto& [path, content] : manifest) {
    text.append(path).append(1, '\0').append(content).append(1, '\0');
  }
  return text;
}

Manifest ParseManifest(std::string_view text) {
  return absl::StrSplit(text, absl::ByChar('\0'), absl::SkipEmpty());
}

std::vector<std::string> Differences(const Manifest& before, const Manifest& after) {
  std::vector<std::string> paths;
  for (const auto& [path, content] : before) {
    const auto found = after.find(path);
    if (found == after.end() || found->second != content) paths.push_back(path);
  }
  for (const auto& [path, content] : after) {
    if (!before.contains(path)) paths.push_back(path);
  }
  return paths;
}

}  // namespace pgresidue
