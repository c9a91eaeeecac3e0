#include "jobs/script/purpose.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "postgres/sql/script.h"

namespace pgresidue {
namespace {

struct Passage {
  std::string_view sql;
  const SqlTokens& tokens;
  // Whether it is a text that is joined to another, so that its last statement may go on.
  bool is_continued = false;
};
using PassageVisitor = std::function<void(const Passage&)>;

void VisitWithQuoted(const Passage& passage, int depth, const PassageVisitor& visit) {
  constexpr int kDeepestQuoting = 4;
  visit(passage);
  for (size_t at = 0; at < passage.tokens.size() && depth < kDeepestQuoting; ++at) {
    const std::optional<std::string> text = StringValue(passage.tokens[at]);
    if (!text || !absl::StrContains(*text, ' ')) continue;
    if (const std::optional<SqlTokens> tokens = Tokenize(*text))
      VisitWithQuoted({*text, *tokens, HasWords(passage.tokens, at + 1, {"||"})}, depth + 1, visit);
  }
}

// Calls `visit` for each token with this keyword or name, in statements and their quoted texts.
void ForEachWord(std::string_view script, std::string_view word,
                 const std::function<void(const Passage&, size_t at)>& visit) {
  if (!absl::StrContainsIgnoreCase(script, word)) return;
  for (const ScriptItem& item : SplitScript(script)) {
    if (!absl::StrContainsIgnoreCase(item.sql, word)) continue;
    VisitWithQuoted({item.sql, item.tokens}, 0, [&](const Passage& passage) {
      for (size_t at = 0; at < passage.tokens.size(); ++at) {
        if (passage.tokens[at].Is(word)) visit(passage, at);
      }
    });
  }
}

bool IsAnyOf(const SqlTokens& tokens, size_t at, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return HasWords(tokens, at, {word}); });
}

// If a temporary table is created from `at` on, the number of the token with its name.
std::optional<size_t> TemporaryTableName(const SqlTokens& tokens, size_t at) {
  if (!HasWords(tokens, at++, {"create"})) return std::nullopt;
  if (IsAnyOf(tokens, at, {"global", "local"})) ++at;
  bool is_temporary = IsAnyOf(tokens, at, {"temp", "temporary"});
  if (is_temporary) ++at;
  if (!HasWords(tokens, at++, {"table"})) return std::nullopt;
  if (HasWords(tokens, at, {"if", "not", "exists"})) at += 3;
  if (HasWords(tokens, at + 1, {"."})) {
    is_temporary |= tokens[at].text == "pg_temp";
    at += 2;
  }
  return is_temporary && at < tokens.size() ? std::optional(at) : std::nullopt;
}

}  // namespace

std::optional<std::string> StringValue(const SqlToken& token) {
  const std::string& text = token.text;
  if (token.kind != SqlToken::Kind::kString) return std::nullopt;
  if (text.starts_with('$')) {
    const size_t quote = text.find('$', 1) + 1;
    return text.substr(quote, text.size() - 2 * quote);
  }
  const size_t start = text.find('\'') + 1;
  const std::string inner = text.substr(start, text.size() - start - 1);
  if (start == 1) return absl::StrReplaceAll(inner, {{"''", "'"}});
  std::string value;
  const bool is_read =
      absl::StartsWithIgnoreCase(text, "e'") &&
      absl::CUnescape(absl::StrReplaceAll(inner, {{"\\\\", "\\\\"}, {"\\'", "'"}, {"''", "'"}}),
                      &value);
  return is_read ? std::optional(value) : std::nullopt;
}

std::vector<std::string_view> PurposesOf(std::string_view sql) {
  const SqlTokens tokens = Tokenize(sql).value_or(SqlTokens());
  if (IsAnyOf(tokens, 0,
              {"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
               "set", "reset", "load", "drop"}) ||
      (tokens.size() > 3 && tokens[1].text == "pg_catalog" && tokens[3].text == "set_config")) {
    return {};
  }
  if (TemporaryTableName(tokens, 0)) return {"work", "temporary tables"};
  if (IsAnyOf(tokens, 0, {"insert", "merge", "update", "copy"})) return {"work", "writes"};
  return {"work"};
}

std::string_view GlobalKeywordIn(std::string_view script) {
  std::string_view keyword;
  if (!absl::StrContainsIgnoreCase(script, "global")) return keyword;
  ForEachWord(script, "create", [&](const Passage& passage, size_t at) {
    const SqlTokens& tokens = passage.tokens;
    if (HasWords(tokens, at + 1, {"global"}) && keyword.empty()) keyword = "GLOBAL";
    if (!IsAnyOf(tokens, at + 1, {"temp", "temporary"})) return;
    const std::string_view comments =
        passage.sql.substr(tokens[at].end, tokens[at + 1].start - tokens[at].end);
    if (absl::EqualsIgnoreCase(absl::StrReplaceAll(comments, {{" ", ""}, {"\t", ""}, {"\n", ""}}),
                               "/*global*/")) {
      keyword = "/* GLOBAL */";
    }
  });
  return keyword;
}

TableActions TableActionsIn(std::string_view script) {
  std::map<std::string, std::set<bool>> answers;
  ForEachWord(script, "create", [&](const Passage& passage, size_t start) {
    const SqlTokens& tokens = passage.tokens;
    const std::optional<size_t> name = TemporaryTableName(tokens, start);
    if (!name) return;
    size_t at = *name;
    while (at < tokens.size() && !tokens[at].Is(";") &&
           !HasWords(tokens, at, {"on", "commit", "delete", "rows"})) {
      ++at;
    }
    if (at == tokens.size() && passage.is_continued) return;
    answers[tokens[*name].text].insert(HasWords(tokens, at, {"on"}));
  });
  TableActions actions;
  for (const auto& [name, each] : answers) {
    if (each.size() == 1) actions[name] = *each.begin();
  }
  return actions;
}

bool Loads(std::string_view script, const std::string& extension) {
  bool loads = false;
  for (const char* word : {"load", "extension"}) {
    ForEachWord(script, word, [&](const Passage& passage, size_t at) {
      at += HasWords(passage.tokens, at + 1, {"if", "not", "exists"}) ? 4 : 1;
      loads |= at < passage.tokens.size() && absl::StrContains(passage.tokens[at].text, extension);
    });
  }
  return loads;
}

}  // namespace pgresidue
