#include "verifier/repro/statements.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "postgres/sql/script.h"
#include "verifier/model/loops.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
bool IsRepeatedStatement(const v1::Step& step) {
  return step.form() == v1::Step::FORM_QUERY && step.parts_size() == 1 && step.parts(0).has_loop();
}

std::vector<std::string> SeparateStatements(const v1::Step& step) {
  std::vector<std::string> statements;
  for (const ScriptItem& item : SplitScript(absl::StrJoin(StatementsOf(step), "; ")))
    statements.push_back(item.sql);
  return statements;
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
