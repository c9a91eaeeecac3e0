#include "postgres/patch/patch.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/patch/mail.h"
#include "postgres/source/archive.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxPatchBytes = std::size_t{64} << 20;

absl::StatusOr<std::string> PlainText(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::string decompressed, Decompress(bytes, kMaxPatchBytes));
  ASSIGN_OR_RETURN(const std::string text, DecodeText(decompressed));
  return WithUnixLineEnds(text);
}

// Whether a line and the next name the two versions of a file.
bool IsFileHeader(std::string_view line, std::string_view next) {
  return (line.starts_with("--- ") && next.starts_with("+++ ")) ||
         (line.starts_with("*** ") && next.starts_with("--- ") && !line.ends_with(" ****"));
}

// The text from its first diff on, so that patch never takes a commit message for one.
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

absl::StatusOr<std::vector<std::string>> DiffsIn(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::string text, PlainText(bytes));
  if (text.size() > 262 && text.compare(257, 5, "ustar") == 0) {
    return absl::InvalidArgumentError("it is a tar archive; unpack it and give the folder");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> parts, MailParts(text));
  std::vector<std::string> diffs;
  for (const std::string& part : parts) {
    ASSIGN_OR_RETURN(const std::string plain, Decompress(part, kMaxPatchBytes));
    // An attachment that is not text, such as a picture, holds no diff.
    std::string diff = DiffIn(DecodeText(plain).value_or(""));
    if (!diff.empty()) diffs.push_back(std::move(diff));
  }
  if (diffs.empty()) return absl::InvalidArgumentError("it holds no unified or context diff");
  return diffs;
}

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

absl::StatusOr<std::vector<fs::path>> SeriesFiles(const fs::path& series) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(series, kMaxPatchBytes));
  ASSIGN_OR_RETURN(const std::string text, PlainText(bytes));
  std::vector<fs::path> files;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (line.empty() || line.starts_with('#')) continue;
    // Any strip level is found by looking, so quilt's -pN can go.
    const std::size_t option = line.find_last_of(" \t");
    if (option != std::string_view::npos && line.substr(option + 1).starts_with("-p")) {
      line = absl::StripAsciiWhitespace(line.substr(0, option));
    }
    files.push_back(series.parent_path() / line);
  }
  return files;
}

absl::StatusOr<std::vector<fs::path>> FolderFiles(const fs::path& folder) {
  if (Exists(folder / "series")) return SeriesFiles(folder / "series");
  std::vector<fs::path> files;
  for (const fs::path& file : ListFolder(folder)) {
    const std::string name = absl::AsciiStrToLower(file.filename().string());
    const auto is_one_of = [&](std::initializer_list<const char*> parts) {
      return std::ranges::any_of(parts, [&](auto part) { return absl::StrContains(name, part); });
    };
    if (IsFolder(file) || name.starts_with('.') || name.ends_with('~') || name.ends_with(".orig") ||
        name.ends_with(".rej") || name.ends_with(".bak") || is_one_of({"0000-cover-letter"})) {
      continue;
    }
    // Patches are also posted as .txt, or with no extension at all.
    if (is_one_of({".patch", ".diff", ".mbox", ".eml"}) ||
        (!name.starts_with("readme") &&
         DiffsIn(ReadFile(file, kMaxPatchBytes).value_or("")).ok())) {
      files.push_back(file);
    }
  }
  // So that 2 comes before 10.
  std::ranges::sort(files, [](const fs::path& left, const fs::path& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return files;
}

}  // namespace

absl::StatusOr<PatchFile> ParsePatch(std::string_view name, std::string_view bytes) {
  absl::StatusOr<std::vector<std::string>> diffs = DiffsIn(bytes);
  if (!diffs.ok()) {
    return absl::Status(diffs.status().code(), absl::StrCat("cannot read the patch ", name, ": ",
                                                            diffs.status().message()));
  }
  return PatchFile{std::string(name), Sha256(bytes), *std::move(diffs)};
}

absl::StatusOr<std::vector<fs::path>> PatchFiles(const fs::path& path) {
  std::vector<fs::path> files = {path};
  if (IsFolder(path)) {
    ASSIGN_OR_RETURN(files, FolderFiles(path));
  } else if (path.filename() == "series") {
    ASSIGN_OR_RETURN(files, SeriesFiles(path));
  }
  if (files.empty()) return absl::InvalidArgumentError(path.string() + " holds no patches");
  if (files.size() > 1000) {
    return absl::InvalidArgumentError(path.string() + " holds over 1,000 patches");
  }
  return files;
}

absl::StatusOr<std::vector<PatchFile>> ReadPatches(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, PatchFiles(path));
  std::vector<PatchFile> patches;
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file, kMaxPatchBytes));
    ASSIGN_OR_RETURN(patches.emplace_back(), ParsePatch(file.filename().string(), bytes));
  }
  return patches;
}

absl::Status ApplyPatch(const PatchFile& patch, const fs::path& tree, Reporter& reporter) {
  ASSIGN_OR_RETURN(const fs::path tool, FindTool("patch"));
  ASSIGN_OR_RETURN(const GuardedFolder scratch, GuardedFolder::Create(tree.parent_path()));
  const fs::path rejects = scratch.path() / "rejects";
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
    if (absl::StrContains(result.output, " with fuzz ")) {
      reporter.Artifact("patch.log", result.output);
      reporter.Notice(absl::StrCat("The patch ", patch.name,
                                   " applied only with some context ignored; see patch.log."));
    }
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
