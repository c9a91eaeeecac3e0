#include "postgres/scripts/dump.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/scripts/adapt_dump.h"
#include "postgres/source/archive.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using Members = std::map<std::string, std::string>;

constexpr size_t kMostBytes = 256 << 20;

bool IsCustom(std::string_view bytes) { return bytes.starts_with("PGDMP"); }

bool IsPlainDump(std::string_view text) {
  return RE2::PartialMatch(text.substr(0, 200),
                           RE2(R"(^--\s+-- [\w ]+ database (?:cluster )?dump\s)", RE2::Latin1));
}

bool HasTableOfContents(const Members& members) {
  return std::ranges::any_of(
      members, [](const auto& member) { return fs::path(member.first).filename() == "toc.dat"; });
}

// The script for the folder among `arguments`, or else of `dump`.
absl::StatusOr<std::string> RunPgRestore(std::vector<std::string> arguments,
                                         std::string_view dump = "") {
  ASSIGN_OR_RETURN(const fs::path restore, FindTool("pg_restore"));
  // Only with --create does it write the database's own settings.
  arguments.insert(arguments.begin(), {restore, "--create", "--file=-"});
  ASSIGN_OR_RETURN(ProcessResult result,
                   RunProcess({std::move(arguments), CleanEnvironment()},
                              {.input = dump, .separate_errors = true, .max_output = kMostBytes}));
  if (result.exit_code == 0) return AdaptDump(result.output, /*keeps_databases=*/false);
  return Failure(absl::StatusCode::kInvalidArgument, "pg_restore",
                 result.output_overflowed ? "the dump holds over 256 MB" : result.errors);
}

}  // namespace

bool IsDump(std::string_view bytes) {
  const std::string content = Decompress(bytes, kMostBytes).value_or("");
  return IsCustom(content) || IsPlainDump(DecodeText(content).value_or("")) ||
         HasTableOfContents(
             ReadArchive(content, kMostBytes).value_or(std::nullopt).value_or(Members()));
}

absl::StatusOr<std::string> SetUpScript(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::string content, Decompress(bytes, kMostBytes));
  if (IsCustom(content)) return RunPgRestore({}, content);
  ASSIGN_OR_RETURN(const std::optional<Members> members, ReadArchive(content, kMostBytes));
  if (!members) {
    ASSIGN_OR_RETURN(const std::string decoded, DecodeText(content));
    const std::string text = WithUnixLineEnds(decoded);
    return IsPlainDump(text) ? AdaptDump(text, /*keeps_databases=*/true) : text;
  }
  // Only the tar format has this script. Any other archive must hold the directory format.
  if (members->contains("restore.sql")) return RunPgRestore({"--format=tar"}, content);
  if (!HasTableOfContents(*members))
    return absl::InvalidArgumentError("it has no toc.dat, so it is not the output of pg_dump");
  ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  for (const auto& [name, member] : *members)
    RETURN_IF_ERROR(WriteFile(folder.path() / fs::path(name).filename(), member));
  return RunPgRestore({folder.path()});
}

}  // namespace pgresidue
