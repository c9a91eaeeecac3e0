#include "postgres/scripts/dump.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/source/archive.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

constexpr size_t kMostBytes = 256 << 20;

bool IsCustom(std::string_view bytes) { return bytes.starts_with("PGDMP"); }

bool IsPlainDump(std::string_view text) {
  return RE2::PartialMatch(text.substr(0, 200),
                           RE2(R"(^--\s+-- [\w ]+ database dump\s)", RE2::Latin1));
}

absl::StatusOr<std::string> Restored(std::string_view dump) {
  ASSIGN_OR_RETURN(const std::filesystem::path restore, FindTool("pg_restore"));
  ASSIGN_OR_RETURN(ProcessResult result,
                   RunProcess({{restore, "--file=-"}, CleanEnvironment()},
                              {.input = dump, .separate_errors = true, .max_output = kMostBytes}));
  if (result.exit_code == 0) return std::move(result.output);
  return Failure(absl::StatusCode::kInvalidArgument, "pg_restore",
                 result.output_overflowed ? "the dump holds over 256 MB" : result.errors);
}

// As pg_dump spells them: quoted if they need it.
std::set<std::string> RolesIn(std::string_view dump) {
  static const std::string name = R"((?:"(?:[^"]|"")+"|[a-z_][a-z0-9_$]*))";
  static const RE2 list(absl::StrCat("(?m)^(?:ALTER .* OWNER TO|GRANT .* TO|REVOKE .* FROM|CREATE "
                                     "POLICY .*? TO|CREATE USER MAPPING FOR|"
                                     "SET SESSION AUTHORIZATION) (",
                                     name, "(?:, ", name, ")*)"),
                        RE2::Latin1);
  static const RE2 defaults(absl::StrCat("(?m)^ALTER DEFAULT PRIVILEGES FOR ROLE (", name,
                                         ") .* (?:TO|FROM) (", name, ")?"),
                            RE2::Latin1);
  static const RE2 one("(" + name + ")", RE2::Latin1);
  std::set<std::string> roles;
  std::string first;
  std::string second;
  for (std::string_view rest = dump; RE2::FindAndConsume(&rest, list, &first);) {
    for (std::string_view names = first; RE2::FindAndConsume(&names, one, &second);)
      roles.insert(second);
  }
  for (std::string_view rest = dump; RE2::FindAndConsume(&rest, defaults, &first, &second);)
    roles.insert({first, second});
  roles.erase("");
  return roles;
}

}  // namespace

bool IsDump(std::string_view bytes) {
  const std::string content = Decompress(bytes, kMostBytes).value_or("");
  return IsCustom(content) || IsPlainDump(DecodeText(content).value_or(""));
}

absl::StatusOr<std::string> SetUpScript(std::string_view bytes) {
  ASSIGN_OR_RETURN(std::string text, Decompress(bytes, kMostBytes));
  ASSIGN_OR_RETURN(text, IsCustom(text) ? Restored(text) : DecodeText(text));
  text = WithUnixLineEnds(text);
  if (!IsPlainDump(text)) return text;
  // The lines keep their numbers, for errors to name. Tablespaces are the dumped machine's.
  static const RE2 left_out(
      R"((?m)^(?:\\(?:un)?restrict \w+|SET transaction_timeout = 0;|SET default_tablespace = .*;)$)",
      RE2::Latin1);
  RE2::GlobalReplace(&text, left_out, "");
  std::string roles;
  for (const std::string& role : RolesIn(text)) {
    absl::StrAppend(&roles, "DO ",
                    SqlLiteral("BEGIN CREATE ROLE " + role +
                               "; EXCEPTION WHEN duplicate_object OR reserved_name THEN END"),
                    "; ");
  }
  return roles + text;
}

}  // namespace pgresidue
