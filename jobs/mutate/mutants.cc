#include "jobs/mutate/mutants.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "jobs/mutate/statements.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

class Finder {
 public:
  Finder(std::string_view path, std::string_view text, const std::set<int>& changed)
      : path_(path),
        text_(text),
        code_(CodeOnly(text)),
        lines_(absl::StrSplit(text, '\n')),
        changed_(changed) {
    if (text.ends_with('\n')) lines_.pop_back();
  }

  std::vector<Mistake> Find() {
    // These do not bear on results, or are not statements at all.
    static const RE2 exempt(
        R"(^(?:Assert|StaticAssert|PG_|pg_unreachable|va_|elog\(\s*DEBUG|ereport\(\s*DEBUG|static\b))");
    for (const CStatement& statement : StatementsIn(code_)) {
      if (!IsChanged(statement.start, statement.to) ||
          RE2::PartialMatch(Code(statement.start, statement.to), exempt))
        continue;
      ReturnEarly(statement);
      Drop(statement);
      Negate(statement);
      MoveBounds(statement);
    }
    return std::move(mistakes_);
  }

 private:
  std::string_view Code(size_t from, size_t to) const {
    return std::string_view(code_).substr(from, to - from);
  }

  int LineOf(size_t at) const {
    return static_cast<int>(
        std::ranges::upper_bound(lines_, text_.data() + at, {}, &std::string_view::data) -
        lines_.begin());
  }

  bool IsChanged(size_t from, size_t to) const {
    const auto next = changed_.lower_bound(LineOf(from));
    return next != changed_.end() && *next <= LineOf(to);
  }

  bool IsDroppable(const CStatement& statement) const {
    static const RE2 form(
        R"((?s)(?:break|continue|return)\s*|(?:\(void\)\s*)?\w+\s*\(.*\)\s*|(?:\+\+|--).*|)"
        R"([*(]*\w+(?:\s*(?:->|\.)\s*\w+|\[[^=]*\]|\))*\s*(?:(?:[-+*/%|&^]|<<|>>)?=[^=].*|\+\+|--))");
    const std::string_view code = Code(statement.from, statement.to);
    return statement.keyword.empty() && RE2::FullMatch(code, form) &&
           !RE2::PartialMatch(code, R"(^return\s*\()");
  }

  // Once in each function that returns nothing, and not as the body of an `if` without braces.
  void ReturnEarly(const CStatement& statement) {
    const char before = code_[code_.find_last_not_of(" \t\r\n", statement.start - 1)];
    const bool acts =
        statement.keyword.empty() ? IsDroppable(statement) : statement.keyword != "while";
    if (statement.returns != "void" || !acts || (before != ';' && before != '{' && before != '}') ||
        Code(statement.start, statement.to).starts_with("return") ||
        !returned_.insert(statement.function).second) {
      return;
    }
    Add("early return", statement, statement.start, statement.start, "return; ",
        {{statement.start, "if (@) return; "}});
  }

  void Drop(const CStatement& statement) {
    if (IsDroppable(statement))
      Add("dropped statement", statement, statement.from, statement.to, "",
          {{statement.from, "if (@) {} else "}});
  }

  void Negate(const CStatement& statement) {
    size_t from = statement.from;
    if (statement.returns == "bool" &&
        RE2::PartialMatch(Code(from, statement.to), R"(^return\s)")) {
      from += std::string_view("return ").size();
    } else if ((statement.keyword != "if" && statement.keyword != "while") ||
               RE2::FullMatch(Code(from, statement.to), R"(\s*0\s*)")) {
      return;
    }
    Add("negated condition", statement, from, statement.to,
        absl::StrCat("!(", text_.substr(from, statement.to - from), ")"),
        {{from, "@ != !!("}, {statement.to, ")"}});
  }

  // Adding 1 to one side moves the bound by one, and needs no knowledge of where that side ends.
  void MoveBounds(const CStatement& statement) {
    static const RE2 comparison(R"(\s([<>]=?)\s)");
    std::string_view sign;
    for (std::string_view rest = Code(statement.from, statement.to);
         RE2::FindAndConsume(&rest, comparison, &sign);) {
      const bool on_left = sign == ">" || sign == "<=";
      const size_t at = sign.data() - code_.data() + (on_left ? 0 : sign.size());
      if (IsChanged(at, at))
        Add("moved bound", statement, at, at, on_left ? "+ 1 " : " 1 +",
            {{at, on_left ? "+ @ " : " @ +"}});
    }
  }

  // People are shown `shown` in place of the text between `from` and `to`.
  void Add(std::string_view kind, const CStatement& statement, size_t from, size_t to,
           std::string_view shown, std::vector<Mistake::Insertion> insertions) {
    const int first = LineOf(from);
    const int last = LineOf(to);
    const size_t line_start = lines_[first - 1].data() - text_.data();
    const size_t line_end = lines_[last - 1].data() + lines_[last - 1].size() - text_.data();
    const std::string wrong = absl::StrCat(text_.substr(line_start, from - line_start), shown,
                                           text_.substr(to, line_end - to));
    const int top = std::max(1, first - 1);
    const int bottom = std::min<int>(lines_.size(), last + 1);
    std::string diff =
        absl::Substitute("--- a/$0\n+++ b/$0\n@@ -$1,$2 +$1,$3 @@\n", path_, top, bottom - top + 1,
                         bottom - top + 1 - (last - first) + std::ranges::count(wrong, '\n'));
    for (int line = top; line <= bottom; ++line) {
      absl::StrAppend(&diff, line < first || line > last ? " " : "-", lines_[line - 1], "\n");
      if (line == last)
        absl::StrAppend(&diff, "+", absl::StrReplaceAll(wrong, {{"\n", "\n+"}}), "\n");
    }
    mistakes_.push_back({kind, LineOf(statement.start), LineOf(statement.to), std::move(diff),
                         std::move(insertions)});
  }

  const std::string_view path_;
  const std::string_view text_;
  const std::string code_;
  std::vector<std::string_view> lines_;
  const std::set<int>& changed_;
  std::set<size_t> returned_;
  std::vector<Mistake> mistakes_;
};

}  // namespace

std::vector<Mistake> MistakesIn(std::string_view path, std::string_view text,
                                const std::set<int>& lines) {
  return Finder(path, text, lines).Find();
}

std::string WithSwitches(std::string_view text, const std::vector<Mistake>& mistakes) {
  std::map<size_t, std::string> insertions;
  for (const Mistake& mistake : mistakes) {
    for (const auto& [at, inserted] : mistake.insertions) {
      insertions[at] += absl::StrReplaceAll(
          inserted, {{"@", absl::StrCat("(pgresidue_mutant() == ", mistake.number, ")")}});
    }
  }
  // postgres.h must be the first header, so this declares what it calls.
  std::string switched = absl::Substitute(R"(extern char *getenv(const char *);
extern int atoi(const char *);
static inline int pgresidue_mutant(void) {
  static int selected = -1;
  if (selected < 0) selected = getenv("$0") ? atoi(getenv("$0")) : 0;
  return selected;
}
#line 1
)",
                                          kMistakeVariable);
  size_t copied = 0;
  for (const auto& [at, inserted] : insertions) {
    absl::StrAppend(&switched, text.substr(copied, at - copied), inserted);
    copied = at;
  }
  return switched.append(text.substr(copied));
}

}  // namespace pgresidue
