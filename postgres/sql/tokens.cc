#include "postgres/sql/tokens.h"

#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include <algorithm>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace pgresidue {
namespace {

SqlToken::Kind KindOf(const PgQuery__ScanToken& token) {
  if (token.keyword_kind != PG_QUERY__KEYWORD_KIND__NO_KEYWORD) return SqlToken::Kind::kKeyword;
  switch (token.token) {
    case PG_QUERY__TOKEN__IDENT:
    case PG_QUERY__TOKEN__UIDENT:
      return SqlToken::Kind::kName;
    case PG_QUERY__TOKEN__SCONST:
    case PG_QUERY__TOKEN__USCONST:
      return SqlToken::Kind::kString;
    case PG_QUERY__TOKEN__ICONST:
    case PG_QUERY__TOKEN__FCONST:
      return SqlToken::Kind::kNumber;
    default:
      return SqlToken::Kind::kOther;
  }
}

}  // namespace

std::optional<SqlTokens> Tokenize(std::string_view sql) {
  const PgQueryScanResult scan = pg_query_scan(std::string(sql).c_str());
  const absl::Cleanup free_scan = [&] { pg_query_free_scan_result(scan); };
  if (scan.error != nullptr) return std::nullopt;
  PgQuery__ScanResult* result = pg_query__scan_result__unpack(
      nullptr, scan.pbuf.len, reinterpret_cast<const uint8_t*>(scan.pbuf.data));
  const absl::Cleanup free_result = [&] { pg_query__scan_result__free_unpacked(result, nullptr); };

  SqlTokens tokens;
  int depth = 0;
  for (const PgQuery__ScanToken* each : std::span(result->tokens, result->n_tokens)) {
    if (each->token == PG_QUERY__TOKEN__SQL_COMMENT || each->token == PG_QUERY__TOKEN__C_COMMENT)
      continue;
    SqlToken& token = tokens.emplace_back(KindOf(*each), each->start, each->end);
    token.text = sql.substr(token.start, token.end - token.start);
    if (token.kind == SqlToken::Kind::kName && token.text.starts_with('"')) {
      token.text =
          absl::StrReplaceAll(token.text.substr(1, token.text.size() - 2), {{"\"\"", "\""}});
    } else if (token.kind == SqlToken::Kind::kName || token.kind == SqlToken::Kind::kKeyword) {
      absl::AsciiStrToLower(&token.text);
    }
    if (token.Is(")")) depth = std::max(0, depth - 1);
    token.depth = depth;
    if (token.Is("(")) ++depth;
  }
  return tokens;
}

bool HasWords(const SqlTokens& tokens, std::size_t at,
              std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (at >= tokens.size() || !tokens[at].Is(word)) return false;
    ++at;
  }
  return true;
}

std::size_t FindWords(const SqlTokens& tokens, std::initializer_list<std::string_view> words) {
  std::size_t at = 0;
  while (at < tokens.size() && (tokens[at].depth > 0 || !HasWords(tokens, at, words))) ++at;
  return at;
}

}  // namespace pgresidue
