#include "postgres/scripts/includes.h"

#include "absl/strings/str_replace.h"
#include "postgres/scripts/meta_commands.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

std::string ReplaceInLine(
    std::string_view text, const std::filesystem::path& script, const std::filesystem::path& folder,
    const std::function<std::optional<std::string>(const std::filesystem::path&)>& replace) {
  // psql drops the semicolons that end a bare name.
  static const RE2 include(
      R"re((?:^|;)[ \t]*(\\(i|include|ir|include_relative)[ \t]+(?:'((?:[^'\n]|'')*)'|([^\s;\\]+));*))re",
      RE2::Latin1);
  std::string result;
  size_t copied = 0;
  std::string_view whole;
  std::string command;
  std::string quoted;
  std::string bare;
  for (std::string_view rest = text;
       RE2::FindAndConsume(&rest, include, &whole, &command, &quoted, &bare);) {
    const bool is_relative = command == "ir" || command == "include_relative";
    const std::filesystem::path base = is_relative ? (folder / script).parent_path() : folder;
    const auto replacement =
        replace((base / (bare + absl::StrReplaceAll(quoted, {{"''", "'"}}))).lexically_normal());
    if (!replacement) continue;
    const size_t start = whole.data() - text.data();
    result.append(text.substr(copied, start - copied)).append(*replacement);
    copied = start + whole.size();
  }
  return result.append(text.substr(copied));
}

}  // namespace

std::string ReplaceIncludes(
    std::string_view text, const std::filesystem::path& script, const std::filesystem::path& folder,
    const std::function<std::optional<std::string>(const std::filesystem::path&)>& replace) {
  return RewriteMetaCommands(
      text, [&](const std::string& line) { return ReplaceInLine(line, script, folder, replace); });
}

}  // namespace pgresidue
