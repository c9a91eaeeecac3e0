#include "postgres/patch/diff.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

constexpr int kMostFilesListed = 100;

std::string PathIn(std::string_view header) {
  std::string_view path = header.substr(4, header.find('\t') - 4);
  if (path.starts_with("a/") || path.starts_with("b/")) path.remove_prefix(2);
  return ValidUtf8(path, 255);
}

void AddChange(const v1::FileChange& change, v1::AppliedPatch& patch) {
  patch.set_lines_added(patch.lines_added() + change.added());
  patch.set_lines_removed(patch.lines_removed() + change.removed());
  const auto listed =
      std::ranges::find(*patch.mutable_files(), change.path(), &v1::FileChange::path);
  if (listed != patch.mutable_files()->end()) {
    listed->set_added(listed->added() + change.added());
    listed->set_removed(listed->removed() + change.removed());
    return;
  }
  patch.set_files_changed(patch.files_changed() + 1);
  if (patch.files_size() < kMostFilesListed) *patch.add_files() = change;
}

}  // namespace

bool IsFileHeader(std::string_view line, std::string_view next) {
  return (line.starts_with("--- ") && next.starts_with("+++ ")) ||
         (line.starts_with("*** ") && next.starts_with("--- ") && !line.ends_with(" ****"));
}

std::string DiffIn(std::string_view text) {
  const std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  for (std::size_t index = 0; index + 1 < lines.size(); ++index) {
    if (lines[index].starts_with("diff --git ") || IsFileHeader(lines[index], lines[index + 1])) {
      std::string diff = WithUnixLineEnds(text.substr(lines[index].data() - text.data()));
      if (!diff.ends_with('\n')) diff += '\n';
      return diff;
    }
  }
  return "";
}

bool IsTestOutput(std::string_view diff) {
  const std::vector<std::string_view> lines = absl::StrSplit(diff, '\n');
  const auto folder = [](std::string_view header) {
    return std::filesystem::path(header.substr(4, header.find('\t') - 4)).parent_path().filename();
  };
  bool has_file = false;
  for (std::size_t i = 0; i + 1 < lines.size(); ++i) {
    if (!IsFileHeader(lines[i], lines[i + 1])) continue;
    if (folder(lines[i]) != "expected" || folder(lines[i + 1]) != "results") return false;
    has_file = true;
  }
  return has_file;
}

Ending EndingOf(std::string_view diff, bool has_line_end) {
  const std::vector<std::string_view> lines = absl::StrSplit(diff, '\n');
  const std::string_view last = lines[lines.size() - 2];
  if (last.starts_with("diff --git ") ||
      (lines.size() > 2 && IsFileHeader(lines[lines.size() - 3], last)))
    return Ending::kHeader;
  if (has_line_end) return Ending::kOther;
  if (last.starts_with('+') || last.starts_with("! ")) return Ending::kAddedLine;
  // These end a context diff that only removes lines, and a git diff that adds an empty file.
  if (last.ends_with(" ----") || absl::StrContains(last, "..e69de29")) return Ending::kOther;
  for (const std::string_view start : {"diff ", "index ", "Index: ", "====", "--- ", "*** ", "****",
                                       "@@ ", "new file ", "deleted file ", "From "}) {
    if (last.starts_with(start) || start.starts_with(last)) return Ending::kHeader;
  }
  return Ending::kOther;
}

LastFile LastFileOf(std::string_view diff) {
  static const RE2 header(R"(\nindex \w+\.\.(\w{7,}).*\n--- .*\n\+\+\+ b/([^\t\n]+))", RE2::Latin1);
  LastFile file;
  const std::size_t start = diff.rfind("\ndiff --git ");
  RE2::PartialMatch(diff.substr(start == std::string_view::npos ? 0 : start), header, &file.object,
                    &file.path);
  return file;
}

void CountChanges(std::string_view diff, v1::AppliedPatch& patch) {
  static const RE2 unified(R"(^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@)");
  static const RE2 context(R"((\*\*\*|---) [\d,]+ (?:\*\*\*\*|----))");
  const std::vector<std::string_view> lines = absl::StrSplit(diff, '\n');
  std::vector<v1::FileChange> changes;
  const auto count = [&](bool added, bool removed) {
    changes.back().set_added(changes.back().added() + (added ? 1 : 0));
    changes.back().set_removed(changes.back().removed() + (removed ? 1 : 0));
  };
  // What is left of a unified hunk, whose lines may look like headers.
  int old_lines = 0;
  int new_lines = 0;
  // Which half of a context hunk this is, if any.
  std::string half;
  for (std::size_t i = 0; i + 1 < lines.size(); ++i) {
    const std::string_view line = lines[i];
    std::optional<int> before;
    std::optional<int> after;
    if (line.starts_with('\\')) continue;
    if (old_lines > 0 || new_lines > 0) {
      count(line.starts_with('+'), line.starts_with('-'));
      if (!line.starts_with('+')) --old_lines;
      if (!line.starts_with('-')) --new_lines;
    } else if (IsFileHeader(line, lines[i + 1])) {
      const std::string path = PathIn(lines[++i]);
      changes.emplace_back().set_path(path == "/dev/null" ? PathIn(line) : path);
      half.clear();
    } else if (changes.empty() || RE2::FullMatch(line, context, &half)) {
      continue;
    } else if (RE2::PartialMatch(line, unified, &before, &after)) {
      old_lines = before.value_or(1);
      new_lines = after.value_or(1);
    } else if (line.starts_with("+ ") || line.starts_with("- ") || line.starts_with("! ")) {
      count(half == "---", half == "***");
    }
  }
  for (const v1::FileChange& change : changes) AddChange(change, patch);
}

}  // namespace pgresidue
