#include "jobs/script/purpose.h"

#include <set>
#include <string>

#include "re2/re2.h"

namespace pgresidue {
namespace {

// Scripts need not be UTF-8, and keywords have any case.
RE2 Pattern(const std::string& expression) {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  options.set_dot_nl(true);
  return {expression, options};
}

// After any blanks and comments.
RE2 Starting(std::string_view words) {
  return Pattern(std::string(R"(^(?:\s|--[^\n]*|/\*.*?\*/)*(?:)").append(words).append(R"()\b)"));
}

}  // namespace

std::vector<std::string_view> PurposesOf(std::string_view sql) {
  static const RE2 preparation = Starting(
      "BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|SET|RESET|LOAD|DROP|"
      R"(SELECT\s+pg_catalog\.set_config)");
  static const RE2 table =
      Starting(R"(CREATE\s*(?:/\*\s*GLOBAL\s*\*/|GLOBAL|LOCAL)?\s*TEMP(?:ORARY)?\s+TABLE)");
  static const RE2 write = Starting("INSERT|MERGE|UPDATE|COPY");
  if (RE2::PartialMatch(sql, preparation)) return {};
  if (RE2::PartialMatch(sql, table)) return {"work", "temporary tables"};
  if (RE2::PartialMatch(sql, write)) return {"work", "writes"};
  return {"work"};
}

std::string_view GlobalKeywordIn(std::string_view sql) {
  static const RE2 in_comment = Pattern(R"(\bCREATE\s*/\*\s*GLOBAL\s*\*/\s*TEMP)");
  static const RE2 plain = Pattern(R"(\bCREATE\s+GLOBAL\s+TEMP)");
  if (RE2::PartialMatch(sql, in_comment)) return "/* GLOBAL */";
  return RE2::PartialMatch(sql, plain) ? "GLOBAL" : "";
}

std::optional<bool> DeletesRowsIn(std::string_view sql, const std::string& table) {
  static const RE2 comment = Pattern(R"(--[^\n]*|/\*.*?\*/)");
  static const RE2 action = Pattern(R"(\bON\s+COMMIT\s+DELETE\s+ROWS\b)");
  const RE2 creation =
      Pattern(R"(\bCREATE\s+(?:\w+\s+){0,2}TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?(?:\w+\.)?"?)" +
              RE2::QuoteMeta(table) + R"("?([\s(][^;]*))");
  std::string code(sql);
  RE2::GlobalReplace(&code, comment, " ");
  std::set<bool> answers;
  std::string_view definition;
  for (std::string_view rest = code; RE2::FindAndConsume(&rest, creation, &definition);)
    answers.insert(RE2::PartialMatch(definition, action));
  return answers.size() == 1 ? std::optional(*answers.begin()) : std::nullopt;
}

bool Loads(std::string_view sql, const std::string& extension) {
  return RE2::PartialMatch(sql,
                           Pattern(R"(\b(?:LOAD\s+'[^']*|CREATE\s+EXTENSION\s[^;]*))" + extension));
}

}  // namespace pgresidue
