#include "jobs/script/plays.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMaxScriptBytes = std::size_t{16} << 20;
constexpr int kMostFiles = 256;

}  // namespace

std::string Plays::Place(const Transcript& transcript, std::size_t index) const {
  const Scripts::File& file =
      scripts.files[static_cast<size_t>(transcript[index].file) % scripts.files.size()];
  if (index == 0) return file.name + ", before the first statement";
  return absl::StrCat(file.name, " line ", LineOf(transcript, index, file.text), " (",
                      OneLine(transcript[index].sql, 120), ")");
}

bool Plays::HasGlobalTables() const {
  return std::ranges::any_of(expected.transcript, [](const StatementResult& entry) {
    return !GlobalKeywordIn(entry.sql).empty();
  });
}

absl::StatusOr<Scripts> DecodeScripts(const v1::Workload& workload) {
  if (workload.scripts().empty() ||
      workload.scripts_size() + workload.included_size() > kMostFiles) {
    return absl::InvalidArgumentError(
        absl::StrCat("a workload needs a script, and has at most ", kMostFiles, " files"));
  }
  if (workload.ByteSizeLong() > kMaxScriptBytes) {
    return absl::InvalidArgumentError(workload.scripts(0).name() +
                                      " and the files with it are longer than the limit of 16 MB");
  }
  Scripts scripts{.played = workload.scripts_size(), .folder = workload.folder()};
  for (const auto* files : {&workload.scripts(), &workload.included()}) {
    for (const v1::File& file : *files) {
      const std::string name = file.name().empty() ? "the script" : file.name();
      const absl::StatusOr<std::string> text = DecodeText(file.content());
      if (!text.ok() || absl::StrContains(*text, '\0')) {
        return absl::InvalidArgumentError(absl::StrCat(
            "cannot read ", name, ": ", text.ok() ? "it is not text" : text.status().message()));
      }
      scripts.files.push_back({name, WithUnixLineEnds(*text)});
    }
  }
  return scripts;
}

std::string OneLine(std::string_view text, std::size_t limit) {
  return ValidUtf8(
      absl::StrJoin(
          absl::StrSplit(text.substr(0, 4096), absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " "),
      limit);
}

std::string WithoutPlaces(std::string output) {
  static const RE2 place(R"((?m)^psql:.*?:\d+: )", RE2::Latin1);
  RE2::GlobalReplace(&output, place, "");
  return output;
}

}  // namespace pgresidue
