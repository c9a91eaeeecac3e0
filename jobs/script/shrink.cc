#include "jobs/script/shrink.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "postgres/sql/script.h"

namespace pgresidue {
namespace {

std::vector<std::string> StatementsOf(const Scripts& scripts) {
  std::vector<std::string> statements;
  for (const Scripts::File& file : scripts.files) {
    if (!statements.empty()) statements.emplace_back("\\connect\n");
    for (const ScriptItem& item : SplitScript(file.text)) {
      const std::string_view text = absl::StripAsciiWhitespace(
          std::string_view(file.text).substr(item.start, item.end - item.start));
      // A file's last statement needs no semicolon.
      const bool is_open =
          item.meta_command.empty() && !text.ends_with(';') && !text.ends_with("\\.");
      statements.push_back(absl::StrCat(text, is_open ? "\n;\n" : "\n"));
    }
  }
  return statements;
}

}  // namespace

absl::StatusOr<std::optional<ShrunkScript>> ShrinkScripts(
    const Scripts& scripts, const std::function<absl::StatusOr<bool>(const Scripts&)>& shows,
    std::chrono::steady_clock::time_point deadline) {
  if (std::ssize(scripts.files) != scripts.played) return std::nullopt;
  std::vector<std::string> kept = StatementsOf(scripts);
  const auto all = std::ssize(kept);
  // From the end, since a statement can go only after those that build on it.
  for (auto length = all / 2; length > 0; length = std::min(length / 2, std::ssize(kept))) {
    for (auto end = std::ssize(kept); end > 0 && std::chrono::steady_clock::now() < deadline;
         end -= length) {
      std::vector<std::string> rest = kept;
      rest.erase(rest.begin() + std::max<ptrdiff_t>(0, end - length), rest.begin() + end);
      if (rest.empty()) continue;
      ASSIGN_OR_RETURN(const bool still_shows,
                       shows({.files = {{scripts.files[0].name, absl::StrJoin(rest, "")}}}));
      if (still_shows) kept = std::move(rest);
    }
  }
  if (std::ssize(kept) == all) return std::nullopt;
  return ShrunkScript{absl::StrJoin(kept, ""), static_cast<int>(kept.size())};
}

}  // namespace pgresidue
