#include "postgres/build/changes.h"

#include <iterator>
#include <sstream>

#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::set<int>> NewLines(const fs::path& before, const fs::path& after) {
  ASSIGN_OR_RETURN(const fs::path diff, FindTool("diff"));
  ASSIGN_OR_RETURN(const ProcessResult result,
                   RunProcess({{diff, "--text", "--unchanged-line-format=", "--old-line-format=",
                                "--new-line-format=%dn ", before, after},
                               CleanEnvironment()}));
  if (result.exit_code > 1) return Failure(absl::StatusCode::kUnavailable, "diff", result.output);
  std::istringstream numbers(result.output);
  return std::set<int>(std::istream_iterator<int>(numbers), {});
}

}  // namespace

bool ChangedFile::IsServerUnit() const {
  return !path.ends_with(".h") && path.find_first_of(" \t\n$(),%") == std::string::npos &&
         (path.starts_with("src/backend/") || path.starts_with("src/pl/") ||
          path.starts_with("contrib/"));
}

absl::StatusOr<std::vector<ChangedFile>> ChangesOf(const v1::Subject& subject,
                                                   const std::vector<std::string>& whole_files,
                                                   const fs::path& cache, Reporter& reporter) {
  ASSIGN_OR_RETURN(const Recipes recipes,
                   ChooseRecipes(subject, /*assertions=*/true, cache, reporter));
  if (!recipes.target || (!recipes.baseline && whole_files.empty())) {
    return absl::InvalidArgumentError(
        "the changed lines are those in which two sources differ: give a source with --patch, "
        "--base or --baseline-postgres");
  }
  reporter.Phase("finding the changed lines", std::nullopt);
  ASSIGN_OR_RETURN(const GuardedFolder scratch, CreateScratchFolder(cache));
  const fs::path tree = scratch.path() / "source";
  RETURN_IF_ERROR(WritePatched(*recipes.target, tree, reporter).status());
  ASSIGN_OR_RETURN(const Manifest manifest, ScanTree(tree));
  const Source base = whole_files.empty() ? recipes.baseline->source : Source();

  std::vector<ChangedFile> changes;
  const std::vector<std::string> paths =
      whole_files.empty() ? Differences(base.manifest, manifest) : whole_files;
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    const bool is_code =
        manifest.contains(path) &&
        std::set<fs::path>{".c", ".h", ".l", ".y"}.contains(fs::path(path).extension());
    if (!is_code && !whole_files.empty())
      return absl::InvalidArgumentError("the target's source has no C file " + path);
    if (!is_code) continue;
    ChangedFile file{.path = path};
    ASSIGN_OR_RETURN(file.text, ReadFile(tree / path));
    ASSIGN_OR_RETURN(
        file.lines,
        NewLines(base.manifest.contains(path) ? base.root / path : "/dev/null", tree / path));
    if (!file.lines.empty()) changes.push_back(std::move(file));
  }
  return changes;
}

}  // namespace pgresidue
