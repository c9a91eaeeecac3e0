#include "jobs/script/purpose.h"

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

bool Loads(std::string_view sql, const std::string& extension) {
  return RE2::PartialMatch(sql,
                           Pattern(R"(\b(?:LOAD\s+'[^']*|CREATE\s+EXTENSION\s[^;]*))" + extension));
}

}  // namespace pgresidue
