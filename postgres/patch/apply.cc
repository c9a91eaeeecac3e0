// ApplyPatch, which patch.h declares.

#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/patch/diff.h"
#include "postgres/patch/patch.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// The number of leading folders to drop from the diff's paths for them to fit the tree best.
int StripLevel(std::string_view diff, const fs::path& tree) {
  std::vector<int> scores(16);
  const std::vector<std::string_view> lines = absl::StrSplit(diff, '\n');
  for (std::size_t index = 0; index + 1 < lines.size(); ++index) {
    if (lines[index].starts_with("diff --git a/")) return 1;
    if (!IsFileHeader(lines[index], lines[index + 1])) continue;
    for (const std::string_view line : {lines[index], lines[index + 1]}) {
      std::string_view path = line.substr(4, line.find('\t', 4) - 4);
      for (int& score : scores) {
        if (!path.starts_with('/') && Exists(tree / path)) {
          score += 4;
        } else if (const std::size_t slash = path.find('/'); slash != std::string_view::npos) {
          score += slash > 0 && IsFolder(tree / path.substr(0, slash)) ? 1 : 0;
        } else {
          break;
        }
        if (!absl::StrContains(path, '/')) break;
        path.remove_prefix(path.find('/') + 1);
      }
    }
  }
  const auto best = std::ranges::max_element(scores);
  return *best == 0 ? 1 : static_cast<int>(best - scores.begin());
}

std::string GitObjectName(std::string_view content) {
  const std::string blob = absl::StrCat("blob ", content.size(), std::string(1, '\0'), content);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(blob.data()), blob.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest);
}

// An editor may drop the last line end, but so does a download that breaks off. The line is whole
// if the source has it as it is, or if git's name for the patched file is right. `output` is
// patch's.
bool IsCutOff(std::string_view diff, bool has_line_end, std::string_view output,
              const fs::path& tree) {
  const Ending ending = EndingOf(diff, has_line_end);
  if (ending == Ending::kHeader ||
      (!has_line_end && absl::StrContains(LastLines(output, 1), " with fuzz "))) {
    return true;
  }
  if (ending != Ending::kAddedLine) return false;
  const LastFile file = LastFileOf(diff);
  return file.object.empty() ||
         !GitObjectName(ReadFile(tree / file.path).value_or("")).starts_with(file.object);
}

}  // namespace

absl::StatusOr<bool> ApplyPatch(const PatchFile& patch, const fs::path& tree, Reporter& reporter) {
  ASSIGN_OR_RETURN(const fs::path tool, FindTool("patch"));
  ASSIGN_OR_RETURN(const GuardedFolder scratch, GuardedFolder::Create(tree.parent_path()));
  const fs::path rejects = scratch.path() / "rejects";
  bool took_fuzz = false;
  for (const std::string& diff : patch.diffs) {
    ASSIGN_OR_RETURN(const ProcessResult result,
                     RunProcess({{tool, "--batch", "--forward", "--no-backup-if-mismatch",
                                  "--get=0", absl::StrCat("--strip=", StripLevel(diff, tree)),
                                  "--reject-file=" + rejects.string()},
                                 CleanEnvironment(),
                                 tree},
                                {.input = diff}));
    std::string complaints;
    for (const std::string_view line : absl::StrSplit(result.output, '\n', absl::SkipEmpty())) {
      if (absl::StrContains(line, " succeeded at ")) continue;
      // Only the name of a file that has a complaint is worth showing.
      const std::size_t last = complaints.rfind('\n') + 1;
      if (line.starts_with("patching ") && complaints.compare(last, 9, "patching ") == 0) {
        complaints.resize(last == 0 ? 0 : last - 1);
      }
      absl::StrAppend(&complaints, complaints.empty() ? "" : "\n",
                      line.substr(0, line.find(" -- saving rejects")));
    }
    if (result.exit_code != 0) {
      const std::string hunks = ReadFile(rejects).value_or("");
      reporter.Artifact("patch.log", result.output + hunks);
      const bool is_applied = absl::StrContains(result.output, "previously applied") ||
                              absl::StrContains(result.output, "which already exists");
      return Failure(absl::StatusCode::kInvalidArgument, "applying the patch " + patch.name,
                     absl::StrCat(is_applied ? "It seems to be applied already.\n" : "",
                                  complaints.substr(0, 3000), "\n", hunks.substr(0, 4000)));
    }
    if (IsCutOff(diff, patch.has_last_line_end || &diff != &patch.diffs.back(), result.output,
                 tree)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the patch ", patch.name, " is cut off at \"", ValidUtf8(LastLines(diff, 1), 100), "\"",
          patch.has_last_line_end ? "" : "; if that line is whole, add its line end"));
    }
    if (absl::StrContains(result.output, " with fuzz ")) {
      reporter.Artifact("patch.log", result.output);
      took_fuzz = true;
    }
  }
  return took_fuzz;
}

}  // namespace pgresidue
