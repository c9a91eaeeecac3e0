#include "postgres/patch/patch.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/patch/diff.h"
#include "postgres/patch/mail.h"
#include "postgres/source/archive.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxPatchBytes = std::size_t{64} << 20;
constexpr std::size_t kMostPatches = 1000;
constexpr int kDeepestNesting = 4;
constexpr std::string_view kNoDiff = "it holds no unified or context diff";
constexpr std::string_view kTestOutput = "it is the output of a failed regression test";

// The files of a folder or an archive, or a mail's attachments.
struct Bundle {
  std::vector<std::string> names;
  std::function<absl::StatusOr<std::string>(const std::string& name)> read;
  // How the names are shown: " in series.zip".
  std::string place;
  int depth = 0;
  // An archive beside patches is most likely the same patches again, unless it came by mail.
  bool takes_archives = false;
};

absl::Status AddFile(const std::string& name, std::string_view bytes, int depth, PatchSet& set);

void PassOver(std::string_view name, std::string_view reason, std::vector<v1::PassedOver>& list) {
  list.emplace_back().set_name(ValidUtf8(name, 255));
  list.back().set_reason(reason);
}

absl::StatusOr<std::string> PlainText(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::string decompressed, Decompress(bytes, kMaxPatchBytes));
  ASSIGN_OR_RETURN(const std::string text, DecodeText(decompressed));
  return WithUnixLineEnds(text);
}

absl::StatusOr<std::vector<std::string>> SeriesNames(const fs::path& series,
                                                     std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::string text, PlainText(bytes));
  std::vector<std::string> names;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (line.empty() || line.starts_with('#')) continue;
    // Any strip level is found by looking, so quilt's -pN can go.
    const std::size_t option = line.find_last_of(" \t");
    if (option != std::string_view::npos && line.substr(option + 1).starts_with("-p")) {
      line = absl::StripAsciiWhitespace(line.substr(0, option));
    }
    names.push_back((series.parent_path() / line).lexically_normal());
  }
  return names;
}

// Empty if the file is to be applied. One whose name says that it is a patch is never dropped for
// its content: if that is wrong, reading it says so.
std::string WhyNotAPatch(const Bundle& bundle, const std::string& path) {
  const std::string name = absl::AsciiStrToLower(fs::path(path).filename().string());
  if (path.ends_with('/')) return "it is a folder";
  if (name.starts_with('.')) return "it is hidden";
  if (name.starts_with("nocfbot")) return "its name asks cfbot to leave it out";
  if (absl::StrContains(name, "0000-cover-letter")) return "it is a cover letter";
  for (const char* ending : {"~", ".orig", ".rej", ".bak"}) {
    if (name.ends_with(ending)) return "it is a backup or a reject file";
  }
  const absl::StatusOr<std::string> bytes = bundle.read(path);
  if (bytes.ok() && IsTestOutput(PlainText(*bytes).value_or("")) && !name.ends_with(".eml") &&
      !name.ends_with(".mbox")) {
    return std::string(kTestOutput);
  }
  for (const char* part : {".patch", ".diff", ".mbox", ".eml"}) {
    if (absl::StrContains(name, part)) return "";
  }
  if (name.starts_with("readme")) return "it is a README";
  // Patches are also posted as .txt, or with no extension at all.
  if (!bytes.ok()) return "it cannot be read, or is over 64 MB";
  if (ReadArchive(*bytes, kMaxPatchBytes).value_or(std::map<std::string, std::string>()))
    return bundle.takes_archives ? "" : "it is an archive; give it by itself to apply it";
  PatchSet trial;
  const absl::Status status = AddFile(path, *bytes, bundle.depth, trial);
  // What is not text, such as a picture, holds no diff. A damaged mail might.
  if (!status.ok() && PlainText(*bytes).ok()) return "";
  return trial.patches.empty() ? std::string(kNoDiff) : "";
}

// The names to apply, in order.
absl::StatusOr<std::vector<std::string>> Choose(Bundle bundle,
                                                std::vector<v1::PassedOver>& passed_over) {
  // So that 2 comes before 10.
  std::ranges::sort(bundle.names, [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  const auto series = std::ranges::find(bundle.names, "series",
                                        [](const fs::path& name) { return name.filename(); });
  std::vector<std::string> chosen;
  if (series != bundle.names.end()) {
    ASSIGN_OR_RETURN(const std::string bytes, bundle.read(*series));
    ASSIGN_OR_RETURN(chosen, SeriesNames(*series, bytes));
    for (const std::string& name : bundle.names) {
      if (name != *series && std::ranges::none_of(chosen, [&](const std::string& listed) {
            return listed == name || (name.ends_with('/') && listed.starts_with(name));
          }))
        PassOver(name + bundle.place, "the series file does not list it", passed_over);
    }
    return chosen;
  }
  for (const std::string& name : bundle.names) {
    if (const std::string reason = WhyNotAPatch(bundle, name); reason.empty()) {
      chosen.push_back(name);
    } else {
      PassOver(name + bundle.place, reason, passed_over);
    }
  }
  return chosen;
}

absl::Status AddMembers(const std::string& container,
                        const std::map<std::string, std::string>& members, bool is_mail, int depth,
                        PatchSet& set) {
  if (members.empty()) return absl::OkStatus();
  if (depth == kDeepestNesting)
    return absl::InvalidArgumentError("its mails and archives are nested over 4 deep");
  Bundle bundle = {.place = " in " + container, .depth = depth + 1, .takes_archives = is_mail};
  for (const auto& [name, bytes] : members) bundle.names.push_back(name);
  bundle.read = [&](const std::string& name) -> absl::StatusOr<std::string> {
    if (members.contains(name)) return members.at(name);
    return absl::InvalidArgumentError("its series file lists " + name + ", which it lacks");
  };
  ASSIGN_OR_RETURN(const std::vector<std::string> chosen, Choose(bundle, set.passed_over));
  for (const std::string& name : chosen) {
    ASSIGN_OR_RETURN(const std::string bytes, bundle.read(name));
    const std::size_t before = set.patches.size();
    RETURN_IF_ERROR(AddFile(name + bundle.place, bytes, bundle.depth, set));
    if (set.patches.size() > before) continue;
    if (ReadArchive(bytes, kMaxPatchBytes).value_or(std::nullopt)) continue;
    return absl::InvalidArgumentError(absl::StrCat(name, ": ", kNoDiff));
  }
  return absl::OkStatus();
}

absl::Status AddFile(const std::string& name, std::string_view bytes, int depth, PatchSet& set) {
  ASSIGN_OR_RETURN(const auto entries, ReadArchive(bytes, kMaxPatchBytes));
  if (entries) return AddMembers(name, *entries, /*is_mail=*/false, depth, set);
  ASSIGN_OR_RETURN(const std::string text, PlainText(bytes));
  ASSIGN_OR_RETURN(const std::vector<Mail> mails, ParseMails(text));
  const std::string sha256 = Sha256(bytes);
  bool continues = false;  // Whether the last patch is this file's own.
  for (const Mail& mail : mails) {
    std::map<std::string, std::string> attachments;
    for (const auto& [attached, content] : mail.attachments) {
      std::string key = attached;
      while (!attachments.try_emplace(key, content).second) key += " (again)";
    }
    const std::size_t before = set.patches.size();
    RETURN_IF_ERROR(AddMembers(name, attachments, /*is_mail=*/true, depth, set));
    const bool has_attached_patches = set.patches.size() > before;
    continues &= !has_attached_patches;
    for (const std::string& body : mail.bodies) {
      const std::string plain = PlainText(body).value_or("");
      std::string diff = DiffIn(plain);
      if (diff.empty()) continue;
      if (IsTestOutput(diff)) {
        PassOver(name, kTestOutput, set.passed_over);
        continue;
      }
      if (has_attached_patches) {
        PassOver("the diff in the body of " + name, "the mail has patches attached",
                 set.passed_over);
        continue;
      }
      if (!std::exchange(continues, true)) set.patches.push_back({name, sha256});
      set.patches.back().diffs.push_back(std::move(diff));
      set.patches.back().has_last_line_end = plain.ends_with('\n');
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AddPatches(std::string_view name, std::string_view bytes, PatchSet& set) {
  const std::size_t before = set.patches.size();
  absl::Status status = AddFile(std::string(name), bytes, 0, set);
  if (status.ok() && set.patches.size() == before) {
    const bool has_reason = !set.passed_over.empty() && set.passed_over.back().name() == name;
    status = absl::InvalidArgumentError(has_reason ? set.passed_over.back().reason() : kNoDiff);
  }
  if (status.ok() && set.patches.size() > kMostPatches)
    status = absl::InvalidArgumentError("with it there are over 1,000 patches");
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("cannot read the patch ", name, ": ", status.message())};
}

absl::StatusOr<std::vector<fs::path>> PatchFiles(const fs::path& path,
                                                 std::vector<v1::PassedOver>& passed_over) {
  const fs::path folder = IsFolder(path) ? path : path.parent_path();
  if (folder != path && path.filename() != "series") return std::vector{path};
  Bundle bundle = {
      .read = [&](const std::string& name) { return ReadFile(folder / name, kMaxPatchBytes); }};
  for (const fs::path& file : ListFolder(folder))
    bundle.names.push_back(file.filename().string() + (IsFolder(file) ? "/" : ""));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, Choose(bundle, passed_over));
  if (names.empty()) return absl::InvalidArgumentError(path.string() + " holds no patches");
  if (names.size() > kMostPatches)
    return absl::InvalidArgumentError(path.string() + " holds over 1,000 patches");
  std::vector<fs::path> files;
  files.reserve(names.size());
  for (const std::string& name : names) files.push_back(folder / name);
  return files;
}

absl::Status AddPatchesAt(const fs::path& path, PatchSet& set) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, PatchFiles(path, set.passed_over));
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file, kMaxPatchBytes));
    RETURN_IF_ERROR(AddPatches(file.filename().string(), bytes, set));
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
