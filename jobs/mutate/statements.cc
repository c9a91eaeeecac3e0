#include "jobs/mutate/statements.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

constexpr auto kNone = std::string_view::npos;

// The first of `wanted` from `at` on that is in no bracket opened since, or else the end.
size_t FindOutsideBrackets(std::string_view code, size_t at, std::string_view wanted) {
  for (int depth = 0; at < code.size(); ++at) {
    if (depth == 0 && absl::StrContains(wanted, code[at])) break;
    if (absl::StrContains("([{", code[at])) ++depth;
    if (absl::StrContains(")]}", code[at])) --depth;
  }
  return std::min(at, code.size());
}

void ReadBody(std::string_view code, size_t end, const CStatement& within,
              std::vector<CStatement>& statements) {
  static const RE2 filler(R"((?:[\s{};]|else\b|do\b|case\b[^:]*:|\w+\s*:)*)");
  static const RE2 head(R"((\w+)\s*\()");
  static const RE2 body(R"(\s*[{\w])");
  for (std::string_view rest = code.substr(within.function, end - within.function);
       RE2::Consume(&rest, filler) && !rest.empty();) {
    CStatement statement = within;
    statement.from = statement.start = rest.data() - code.data();
    statement.to = FindOutsideBrackets(code.substr(0, end), statement.start, ";");
    std::string word;
    if (std::string_view inside = rest; RE2::Consume(&inside, head, &word) && word != "return") {
      const size_t from = inside.data() - code.data();
      const size_t to = FindOutsideBrackets(code.substr(0, end), from, ")");
      std::string_view after = code.substr(std::min(to + 1, end));
      // A macro with a body, such as foreach, is a loop.
      const bool is_keyword = word == "if" || word == "while" || word == "for" || word == "switch";
      if (is_keyword || RE2::Consume(&after, body)) {
        statement.keyword = is_keyword ? word : "for";
        statement.from = from;
        statement.to = to;
      }
    }
    statements.push_back(statement);
    rest.remove_prefix(std::min(statement.to + 1 - statement.start, rest.size()));
  }
}

}  // namespace

std::string CodeOnly(std::string_view text) {
  static const RE2 other(
      R"((?sm)(/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|^[ \t]*#(?:\\\r?\n|/\*.*?\*/|[^\n])*))",
      RE2::Latin1);
  std::string code(text);
  std::string_view found;
  for (std::string_view rest = text; RE2::FindAndConsume(&rest, other, &found);) {
    const auto first = code.begin() + (found.data() - text.data());
    std::replace_if(first, first + std::ssize(found), [](char c) { return c != '\n'; }, ' ');
  }
  return code;
}

std::vector<CStatement> StatementsIn(std::string_view code) {
  static const RE2 header(R"((\w+|\*)\s*\b\w+\s*\([^;{}=]*\)\s*$)");
  std::vector<CStatement> statements;
  for (size_t at = 0, open = 0; (open = code.find('{', at)) != kNone;) {
    // Both sides of an #if are read, so their braces may not add up.
    const size_t close = std::min(FindOutsideBrackets(code, open + 1, "}"),
                                  std::min(code.find("\n}", open), code.size()) + 1);
    CStatement within{.function = open};
    if (RE2::PartialMatch(code.substr(at, open - at), header, &within.returns))
      ReadBody(code, std::min(close, code.size()), within, statements);
    at = close;
  }
  return statements;
}

}  // namespace pgresidue
