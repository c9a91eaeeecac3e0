#include "verifier/repro/statements.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "verifier/model/loops.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

// Splits at semicolons outside the quotes that step kinds use: '...', $$...$$ and $x$...$x$.
std::vector<std::string> SplitStatements(std::string_view sql) {
  std::vector<std::string> statements;
  size_t start = 0;
  for (size_t at = 0; at < sql.size(); ++at) {
    std::string_view quote;
    if (sql[at] == '\'') quote = sql.substr(at, 1);
    if (sql.substr(at, 2) == "$$") quote = sql.substr(at, 2);
    if (sql[at] == '$' && at + 2 < sql.size() && absl::ascii_isalpha(sql[at + 1]) &&
        sql[at + 2] == '$') {
      quote = sql.substr(at, 3);
    }
    if (!quote.empty()) {
      at = std::min(sql.find(quote, at + quote.size()), sql.size()) + quote.size() - 1;
    } else if (sql[at] == ';') {
      statements.emplace_back(absl::StripAsciiWhitespace(sql.substr(start, at - start)));
      start = at + 1;
    }
  }
  statements.emplace_back(absl::StripAsciiWhitespace(sql.substr(start)));
  return statements;
}

}  // namespace

bool IsRepeatedStatement(const v1::Step& step) {
  return step.form() == v1::Step::FORM_QUERY && step.parts_size() == 1 && step.parts(0).has_loop();
}

std::vector<std::string> SeparateStatements(const v1::Step& step) {
  return SplitStatements(absl::StrJoin(StatementsOf(step), "; "));
}

int CountStatements(const v1::Step& step) {
  if (step.parts().empty()) return 0;
  return IsRepeatedStatement(step) ? 1 : static_cast<int>(SeparateStatements(step).size());
}

std::string Comment(const std::vector<std::string>& lines, std::string_view marker) {
  std::string text;
  for (const std::string& line : lines) {
    absl::StrAppend(&text, marker, absl::StrReplaceAll(line, {{"\n", " "}, {"\r", " "}}), "\n");
  }
  return text;
}

const Observation& WrongObservation(const Counterexample& example) {
  return example.prediction.steps.back().observations[*example.violation.observation];
}

std::string WrongQuery(const Counterexample& example) {
  const Observation& wrong = WrongObservation(example);
  return InRound(example.scenario.steps().rbegin()->parts(wrong.part).sql(), wrong.round);
}

std::string AssertionOf(const Counterexample& example) {
  const Observation& wrong = WrongObservation(example);
  const std::string query = WrongQuery(example);
  constexpr size_t kMostListed = 20;
  std::string holds =
      absl::Substitute("ARRAY($0 ORDER BY 1) = '{$1}'", query, absl::StrJoin(wrong.rows, ","));
  if (wrong.measure) {
    holds = absl::Substitute("($0) <= $1", query, wrong.measure->new_bytes());
  } else if (wrong.rows.size() > kMostListed) {
    holds = absl::Substitute("cardinality(ARRAY($0)) = $1", query, wrong.rows.size());
  }
  return absl::Substitute("DO $$$$BEGIN ASSERT $0, $1; END$$$$", holds,
                          SqlLiteral("expected " + example.violation.expected));
}

}  // namespace pgresidue
