#include "postgres/build/changes.h"

#include <array>
#include <iterator>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// A line for each file: its path, its changed lines, and those after deletions, parted by tabs.
constexpr char kIndexFile[] = "index";

std::set<int> NumbersIn(const std::string& text) {
  std::istringstream numbers(text);
  return {std::istream_iterator<int>(numbers), {}};
}

// The numbers that diff prints with these formats, and with none for anything else.
absl::StatusOr<std::set<int>> DiffNumbers(const fs::path& before, const fs::path& after,
                                          const std::string& new_line,
                                          const std::string& old_group) {
  ASSIGN_OR_RETURN(const fs::path diff, FindTool("diff"));
  ASSIGN_OR_RETURN(const ProcessResult result,
                   RunProcess({{diff, "--text", "--unchanged-line-format=", "--old-line-format=",
                                "--new-line-format=" + new_line, "--old-group-format=" + old_group,
                                "--changed-group-format=%>", before, after},
                               CleanEnvironment()}));
  if (result.exit_code > 1) return Failure(absl::StatusCode::kUnavailable, "diff", result.output);
  return NumbersIn(result.output);
}

}  // namespace

bool ChangedFile::IsServerUnit() const {
  return !path.ends_with(".h") && path.find_first_of(" \t\n$(),%") == std::string::npos &&
         (path.starts_with("src/backend/") || path.starts_with("src/pl/") ||
          path.starts_with("contrib/"));
}

std::string ChangeScope::Key() const {
  return absl::StrCat("changed lines ", base.sha256, absl::StrJoin(whole_files, "\n"));
}

absl::StatusOr<std::vector<ChangedFile>> FindChanges(const fs::path& tree, const Manifest& manifest,
                                                     const ChangeScope& scope) {
  const auto& [base, whole_files] = scope;
  std::vector<ChangedFile> changes;
  const std::vector<std::string> paths =
      whole_files.empty() ? Differences(base.manifest, manifest) : whole_files;
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    const bool is_code =
        manifest.contains(path) &&
        std::set<fs::path>{".c", ".h", ".l", ".y"}.contains(fs::path(path).extension());
    if (!is_code && !whole_files.empty())
      return absl::InvalidArgumentError("the target's source has no C file " + path);
    if (!is_code || path.find_first_of("\t\n") != std::string::npos) continue;
    ChangedFile file{.path = path};
    ASSIGN_OR_RETURN(file.text, ReadFile(tree / path));
    const fs::path before = base.manifest.contains(path) ? base.root / path : "/dev/null";
    ASSIGN_OR_RETURN(file.lines, DiffNumbers(before, tree / path, "%dn ", ""));
    ASSIGN_OR_RETURN(file.after_deletions, DiffNumbers(before, tree / path, "", "%dF "));
    if (!file.lines.empty() || !file.after_deletions.empty()) changes.push_back(std::move(file));
  }
  return changes;
}

absl::Status SaveChanges(const std::vector<ChangedFile>& changes, const fs::path& folder) {
  RETURN_IF_ERROR(MakeFolders(folder));
  std::string index;
  for (size_t i = 0; i < changes.size(); ++i) {
    absl::StrAppend(&index, changes[i].path, "\t", absl::StrJoin(changes[i].lines, " "), "\t",
                    absl::StrJoin(changes[i].after_deletions, " "), "\n");
    RETURN_IF_ERROR(WriteFile(folder / absl::StrCat(i), changes[i].text));
  }
  return WriteFile(folder / kIndexFile, index);
}

absl::StatusOr<std::vector<ChangedFile>> LoadChanges(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::string index, ReadFile(folder / kIndexFile));
  std::vector<ChangedFile> changes;
  for (const std::string_view line : absl::StrSplit(index, '\n', absl::SkipEmpty())) {
    const std::array<std::string, 3> fields = absl::StrSplit(line, '\t');
    ASSIGN_OR_RETURN(std::string text, ReadFile(folder / absl::StrCat(changes.size())));
    changes.push_back({fields[0], std::move(text), NumbersIn(fields[1]), NumbersIn(fields[2])});
  }
  return changes;
}

}  // namespace pgresidue
