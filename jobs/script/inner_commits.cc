#include "jobs/script/inner_commits.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/text.h"

namespace pgresidue {
namespace {

// Unlike PERFORM, this leaves FOUND as it is.
constexpr std::string_view kInnerCall = " IF pg_catalog.pgresidue_check() THEN END IF;";

bool StartsCommit(const SqlTokens& tokens, size_t at) {
  return at > 0 && tokens[at].Is("commit") &&
         std::ranges::any_of(std::array{";", "begin", "then", "else", "loop"},
                             [&](const char* word) { return tokens[at - 1].text == word; }) &&
         (HasWords(tokens, at + 1, {";"}) || HasWords(tokens, at + 1, {"and"}));
}

}  // namespace

std::string DefineInnerCheck(const TableActions& actions, const std::set<std::string>& repaired) {
  std::string deleting;
  std::string keeping;
  std::string emptied;
  for (const auto& [name, deletes_rows] : actions) {
    absl::StrAppend(deletes_rows ? &deleting : &keeping, ", ", SqlLiteral(name));
    if (repaired.contains(name)) absl::StrAppend(&emptied, ", ", SqlLiteral(name));
  }
  // The size of its file does not open a table, which would make a faulty gate truncate it.
  const std::string body = absl::Substitute(
      R"(DECLARE t record; kept int; outcome text;
         BEGIN
           FOR t IN SELECT oid::regclass AS id, relname FROM pg_class
                    WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r'
                      AND relname NOT IN (''$1) LOOP
             outcome := coalesce(outcome, '$4');
             CONTINUE WHEN (pg_stat_file(pg_relation_filepath(t.id))).size = 0;
             IF t.relname NOT IN (''$0) THEN outcome := '$5'; CONTINUE; END IF;
             EXECUTE format('SELECT 1 FROM ONLY %s LIMIT 1', t.id) INTO kept;
             CONTINUE WHEN kept IS NULL;
             RAISE INFO '$3$6%', t.relname;
             IF t.relname IN (''$2) THEN EXECUTE format('TRUNCATE ONLY %s CASCADE', t.id); END IF;
           END LOOP;
           IF outcome IS NOT NULL THEN RAISE INFO '$3%', outcome; END IF;
           RETURN false;
         END)",
      deleting, keeping, emptied, kInnerCheckMark, static_cast<char>(InnerCheck::kDone),
      static_cast<char>(InnerCheck::kImpossible), static_cast<char>(InnerCheck::kKeptRows));
  return absl::StrCat(
      "CREATE OR REPLACE FUNCTION pg_catalog.pgresidue_check() RETURNS boolean LANGUAGE plpgsql "
      "SECURITY DEFINER AS ",
      SqlLiteral(body), "; GRANT EXECUTE ON FUNCTION pg_catalog.pgresidue_check() TO PUBLIC");
}

std::optional<std::string> WithInnerChecks(std::string_view body) {
  if (absl::StrContains(body, kInnerCall)) return std::nullopt;
  const SqlTokens tokens = Tokenize(body).value_or(SqlTokens());
  std::string result;
  size_t copied = 0;
  bool has_committed = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    has_committed |= StartsCommit(tokens, at);
    // SET TRANSACTION must come before any query.
    if (!has_committed || !tokens[at].Is(";") || HasWords(tokens, at + 1, {"set", "transaction"}))
      continue;
    absl::StrAppend(&result, body.substr(copied, tokens[at].end - copied), kInnerCall);
    copied = tokens[at].end;
    has_committed = false;
  }
  return copied == 0 ? std::nullopt : std::optional(result.append(body.substr(copied)));
}

std::optional<std::string> DoWithInnerChecks(std::string_view statement) {
  if (!absl::StrContainsIgnoreCase(statement, "commit")) return std::nullopt;
  const SqlTokens tokens = Tokenize(statement).value_or(SqlTokens());
  if (!HasWords(tokens, 0, {"do"})) return std::nullopt;
  for (const SqlToken& token : tokens) {
    if (const auto body = WithInnerChecks(StringValue(token).value_or(""))) {
      return absl::StrCat(statement.substr(0, token.start), " ", SqlLiteral(*body),
                          statement.substr(token.end));
    }
  }
  return std::nullopt;
}

}  // namespace pgresidue
