#include "postgres/sql/script.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace pgresidue {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Whether a semicolon after these would be within parentheses or a routine's BEGIN ATOMIC.
bool IsOpen(const SqlTokens& tokens) {
  if (tokens.empty()) return false;
  if (tokens.back().depth > 0 || tokens.back().Is("(")) return true;
  int blocks = 0;
  for (std::size_t at = FindWords(tokens, {"begin", "atomic"}); at < tokens.size(); ++at) {
    if (HasWords(tokens, at, {"begin", "atomic"}) || tokens[at].Is("case")) ++blocks;
    if (tokens[at].Is("end")) --blocks;
  }
  return blocks > 0;
}

// Whether a sign after this text is a token, and not part of a comment or a quoted text.
bool IsSign(std::string_view text_and_sign, SqlTokens& before) {
  std::optional<SqlTokens> tokens = Tokenize(text_and_sign);
  if (!tokens || tokens->empty() || tokens->back().start + 1 != text_and_sign.size()) return false;
  tokens->pop_back();
  before = *std::move(tokens);
  return true;
}

std::size_t EndOfLine(std::string_view script, std::size_t at) {
  const std::size_t end = script.find('\n', at);
  return end == kNowhere ? script.size() : end + 1;
}

bool TakesCopyData(const ScriptItem& item) {
  const SqlTokens tokens = absl::StartsWithIgnoreCase(item.meta_command, "\\copy")
                               ? Tokenize(item.meta_command.substr(1)).value_or(SqlTokens())
                               : item.tokens;
  return HasWords(tokens, 0, {"copy"}) && FindWords(tokens, {"from", "stdin"}) < tokens.size();
}

// Reads the data that starts on the line after `item.end`.
void ReadCopyData(std::string_view script, ScriptItem& item) {
  if (script[item.end - 1] != '\n') item.end = EndOfLine(script, item.end);
  while (item.end < script.size()) {
    const std::string_view line = script.substr(item.end, EndOfLine(script, item.end) - item.end);
    item.end += line.size();
    if (absl::StripTrailingAsciiWhitespace(line) == "\\.") break;
    item.copy_data += line;
  }
}

// The item that starts at `start`. It has no line yet, and its tokens count from there.
ScriptItem ReadItem(std::string_view script, std::size_t start) {
  ScriptItem item{.start = start, .end = script.size()};
  // Each try scans the item anew, so a statement that never ends is given up on.
  constexpr int kMostTries = 2000;
  std::size_t sign = script.find_first_of(";\\", start);
  for (int tries = 0; sign != kNowhere; sign = script.find_first_of(";\\", sign + 1)) {
    // In "\;" the backslash keeps the semicolon from ending the statement.
    if (script.substr(sign, 2) == "\\;") {
      ++sign;
      continue;
    }
    // The scanner has no way past a mistake, such as 1a, so the line's end stands in.
    if (++tries > kMostTries) {
      item.end = EndOfLine(script, script.find_first_of(";\\", start));
      item.tokens.clear();
      return item;
    }
    if (!IsSign(script.substr(start, sign + 1 - start), item.tokens)) continue;
    if (script[sign] == '\\') {
      item.end = EndOfLine(script, sign);
      item.meta_command = absl::StripTrailingAsciiWhitespace(script.substr(sign, item.end - sign));
      return item;
    }
    if (IsOpen(item.tokens)) continue;
    item.end = sign + 1;
    return item;
  }
  std::optional<SqlTokens> rest = Tokenize(script.substr(start));
  if (!rest) item.end = EndOfLine(script, script.find(';', start));
  item.tokens = std::move(rest).value_or(SqlTokens());
  return item;
}

}  // namespace

std::vector<ScriptItem> SplitScript(std::string_view script) {
  std::vector<ScriptItem> items;
  int line = 1;
  for (std::size_t start = 0; start < script.size();) {
    ScriptItem item = ReadItem(script, start);
    const std::string_view text = script.substr(start, item.end - start);
    std::size_t first = text.find('\\');
    if (!item.tokens.empty()) {
      first = item.tokens.front().start;
      item.sql = text.substr(first, item.tokens.back().end - first);
      for (SqlToken& token : item.tokens) {
        token.start -= first;
        token.end -= first;
      }
    } else if (item.meta_command.empty() && !Tokenize(text)) {
      item.sql = absl::StripAsciiWhitespace(text);
      first = text.find(item.sql);
    }
    if (TakesCopyData(item)) ReadCopyData(script, item);
    item.line = line + static_cast<int>(std::ranges::count(text.substr(0, first), '\n'));
    line += static_cast<int>(std::ranges::count(script.substr(start, item.end - start), '\n'));
    start = item.end;
    if (!item.sql.empty() || !item.meta_command.empty()) items.push_back(std::move(item));
  }
  return items;
}

}  // namespace pgresidue
