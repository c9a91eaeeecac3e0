#pragma once

// SQL as PostgreSQL's own scanner reads it, through libpg_query. Tokens change far less between
// releases and forks than the grammar does, so we go no further than them.

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

struct SqlToken {
  enum class Kind { kKeyword, kName, kString, kNumber, kOther };

  Kind kind = Kind::kOther;
  // Its bytes in the SQL.
  std::size_t start = 0;
  std::size_t end = 0;
  // A keyword or unquoted name in lower case, a quoted name without its quotes, and anything else
  // as it is written.
  std::string text;
  // How many parentheses are around it. A parenthesis is not around itself.
  int depth = 0;

  // Whether it is this keyword, in lower case, or this sign.
  bool Is(std::string_view word) const { return kind != Kind::kName && text == word; }
};
using SqlTokens = std::vector<SqlToken>;

// Without comments. Null if the scanner refuses the text, as when a quote is left open.
std::optional<SqlTokens> Tokenize(std::string_view sql);

// Whether the tokens from `at` on start with these keywords or signs.
bool HasWords(const SqlTokens& tokens, std::size_t at,
              std::initializer_list<std::string_view> words);

// Where those first stand outside parentheses, or `tokens.size()`.
std::size_t FindWords(const SqlTokens& tokens, std::initializer_list<std::string_view> words);

}  // namespace pgresidue
