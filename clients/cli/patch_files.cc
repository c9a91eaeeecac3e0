#include "clients/cli/patch_files.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "clients/cli/text_file.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<fs::path>> ListedIn(const fs::path& series) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(series));
  std::vector<fs::path> files;
  for (const std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    std::size_t end = line.size();
    for (const char* suffix : {" #", "\t#", " -p", "\t-p"}) end = std::min(end, line.find(suffix));
    const std::string_view name = absl::StripAsciiWhitespace(line.substr(0, end));
    if (!name.empty() && name[0] != '#') files.push_back(series.parent_path() / name);
  }
  return files;
}

bool IsPatch(const fs::path& file) {
  const std::string name = absl::AsciiStrToLower(file.filename().string());
  const auto ends_name = [&](const char* part) { return name.ends_with(part); };
  const auto is_in_name = [&](const char* part) { return absl::StrContains(name, part); };
  if (name[0] == '.' || is_in_name("0000-cover-letter") ||
      std::ranges::any_of(std::array{"~", ".orig", ".rej", ".bak"}, ends_name)) {
    return false;
  }
  if (std::ranges::any_of(std::array{".patch", ".diff", ".mbox", ".eml", ".gz"}, is_in_name)) {
    return true;
  }
  const std::string text = ReadText(file).value_or("");
  return !name.starts_with("readme") &&
         (absl::StrContains(text, "\n@@ -") || absl::StrContains(text, "\n***************"));
}

}  // namespace

absl::StatusOr<std::vector<fs::path>> PatchFiles(const fs::path& path) {
  std::error_code error;
  const fs::path series = fs::is_directory(path, error) ? path / "series" : path;
  std::vector<fs::path> files;
  if (series.filename() == "series" && fs::exists(series, error)) {
    ASSIGN_OR_RETURN(files, ListedIn(series));
  } else if (series == path) {
    files = {path};
  } else {
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
      if (!entry.is_directory(error) && IsPatch(entry.path())) files.push_back(entry.path());
    }
    std::ranges::sort(files, [](const fs::path& one, const fs::path& other) {
      return strverscmp(one.c_str(), other.c_str()) < 0;
    });
  }
  if (files.empty()) return absl::InvalidArgumentError(path.string() + " holds no patches");
  return files;
}

}  // namespace pgresidue::cli
