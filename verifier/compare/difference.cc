#include "verifier/compare/difference.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"
#include "base/text.h"
#include "re2/re2.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

using Aspect = Mismatch::Aspect;

// What a user would see of an outcome, without what only shows the mechanism.
struct Result {
  std::string sqlstate;
  std::string warning;
  std::vector<std::string> counts;  // The tags of the statements that changed rows.
  std::vector<std::string> lines;

  bool operator==(const Result&) const = default;
};

v1::Part::Comparison ComparisonOf(const v1::Step& step) {
  if (step.parts().empty()) return v1::Part::COMPARISON_UNSPECIFIED;
  const v1::Part::Comparison first = step.parts(0).comparison();
  const bool agree =
      std::ranges::count(step.parts(), first, &v1::Part::comparison) == step.parts_size();
  return agree ? first : v1::Part::COMPARISON_UNSPECIFIED;
}

bool IsOthers(const v1::Step& step) {
  return !step.parts().empty() && !step.parts(0).source().empty();
}

Result ResultOf(const v1::Step& step, const Outcome& outcome) {
  Result result{.sqlstate = outcome.sqlstate};
  // The model judges the warnings of our own statements, and the parser warns of GLOBAL.
  if (IsOthers(step) && !step.parts(0).sql().starts_with("CREATE GLOBAL "))
    result.warning = WordsOf(outcome.warning.substr(0, outcome.warning.find_first_of("([")));
  if (!outcome.ok()) return result;
  for (const std::string& tag : outcome.tags) {
    if (absl::ascii_isdigit(tag.back()) && !tag.starts_with("SELECT "))
      result.counts.push_back(tag);
  }
  if (ComparisonOf(step) == v1::Part::COMPARISON_UNSPECIFIED) return result;
  static const RE2 schema(R"(\b(pg_temp|pg_toast_temp)_\d+)");
  for (std::string row : outcome.lines) {
    if (absl::StrContains(row, "_temp_")) RE2::GlobalReplace(&row, schema, "\\1");
    for (const std::string_view line : absl::StrSplit(row, '\n')) result.lines.emplace_back(line);
  }
  if (ComparisonOf(step) != v1::Part::COMPARISON_ORDER) std::ranges::sort(result.lines);
  return result;
}

int64_t AmountOf(const Result& result) {
  int64_t amount = 0;
  return result.lines.size() == 1 && absl::SimpleAtoi(result.lines[0], &amount) ? amount : 0;
}

// Allocators round up, and a patch may rightly keep a little more.
int64_t MostAllowed(const std::vector<Result>& theirs) {
  int64_t most = 0;
  for (const Result& each : theirs) most = std::max(most, AmountOf(each));
  return most * 3 / 2 + 64;
}

bool IsInternal(std::string_view sqlstate) {
  return sqlstate.starts_with("XX") || sqlstate == "58P01";
}

// Whether two right servers may end this step so differently, and are in different states
// afterwards.
bool MayPart(const v1::Step& step, const Outcome& ours, const Outcome& theirs,
             const Reference& reference) {
  if (ours.sqlstate == theirs.sqlstate || step.may_fail().empty()) return false;
  const auto either = [&](std::string_view sqlstate) {
    return ours.sqlstate == sqlstate || theirs.sqlstate == sqlstate;
  };
  // A timeout, and the depth of the stack, depend on the machine and the compiler.
  if (IsOthers(step) && (either("57014") || either("54001") || either("53200"))) return true;
  if (reference.property == kSameAsBaseline) {
    // The patch may bring the syntax, function or setting that the statement needs.
    return IsOthers(step) && ours.ok() &&
           std::ranges::count(std::to_array<std::string_view>({"42601", "42704", "42883"}),
                              theirs.sqlstate) > 0;
  }
  // The twin's tables have no ON COMMIT action for a foreign key to conflict with, and none of the
  // limits that an implementation of global tables may choose.
  return ours.sqlstate == "0A000" ||
         (reference.lacks_global_tables && IsOthers(step) && !IsInternal(ours.sqlstate));
}

bool IsCompared(const v1::Step& step, const Reference& reference) {
  if (ComparisonOf(step) == v1::Part::COMPARISON_NONE) return false;
  // The catalogs tell the twin's tables from ours.
  return reference.property == kSameAsBaseline || !IsOthers(step) ||
         !(absl::StrContainsIgnoreCase(step.parts(0).sql(), "pg_") ||
           absl::StrContainsIgnoreCase(step.parts(0).sql(), "information_schema"));
}

std::vector<std::string> Shown(const Result& result, const Outcome& outcome, size_t first_line) {
  constexpr size_t kMostLines = 40;
  constexpr size_t kWidest = 200;
  if (!outcome.ok())
    return {ValidUtf8(absl::StrCat("ERROR ", outcome.sqlstate, ": ", outcome.message), kWidest)};
  std::vector<std::string> shown;
  if (!result.warning.empty()) shown.push_back(ValidUtf8("WARNING: " + outcome.warning, kWidest));
  shown.push_back(absl::StrJoin(outcome.tags, "; "));
  if (first_line > 0) shown.push_back(absl::StrCat("(", first_line, " equal rows)"));
  for (size_t i = first_line; i < std::min(result.lines.size(), first_line + kMostLines); ++i)
    shown.push_back(ValidUtf8(result.lines[i], kWidest));
  return shown;
}

std::string InBrief(const Result& result, const Outcome& outcome, Aspect aspect, size_t line) {
  if (!outcome.ok()) return absl::StrCat("error ", outcome.sqlstate, " (", outcome.message, ")");
  if (aspect == Aspect::kOutcome) return "success";
  if (aspect == Aspect::kCount) return absl::StrJoin(result.counts, "; ");
  if (aspect == Aspect::kWarning) return result.warning.empty() ? "no warning" : outcome.warning;
  return line < result.lines.size() ? "the row " + ValidUtf8(result.lines[line], 80)
                                    : absl::StrCat(line == 0 ? "no" : "no further", " row");
}

Violation Describe(const v1::Step& step, const Outcome& our_outcome, const Outcome& their_outcome,
                   const std::vector<Result>& their_results, const Reference& reference) {
  const Result ours = ResultOf(step, our_outcome);
  const Result& theirs = their_results[0];
  Mismatch mismatch{.ordered = ComparisonOf(step) == v1::Part::COMPARISON_ORDER};
  std::string symptom;
  if (ours.sqlstate != theirs.sqlstate) {
    mismatch.right = theirs.sqlstate;
    symptom = absl::StrCat(ours.sqlstate, " for ", theirs.sqlstate);
  } else if (ComparisonOf(step) == v1::Part::COMPARISON_AMOUNT) {
    mismatch = {Aspect::kAmount, absl::StrCat(MostAllowed(their_results))};
  } else if (ours.lines != theirs.lines) {
    mismatch = {Aspect::kRows, absl::StrJoin(theirs.lines, "\n"), mismatch.ordered};
  } else if (ours.counts != theirs.counts) {
    const std::string tag = their_outcome.tags.empty() ? "" : their_outcome.tags.back();
    mismatch = {Aspect::kCount, tag.substr(tag.rfind(' ') + 1)};
  } else {
    mismatch.aspect = Aspect::kWarning;
  }
  const size_t line = std::ranges::mismatch(ours.lines, theirs.lines).in1 - ours.lines.begin();
  constexpr size_t kContext = 5;
  const size_t first_shown = line > 2 * kContext ? line - kContext : 0;
  v1::Difference& shown = mismatch.shown;
  shown.set_reference(reference.title);
  shown.set_sql(ValidUtf8(absl::StrJoin(StatementsOf(step), "; "), 2000));
  for (const std::string& each : Shown(theirs, their_outcome, first_shown))
    shown.add_expected(each);
  for (const std::string& each : Shown(ours, our_outcome, first_shown)) shown.add_seen(each);

  Violation violation{
      .property =
          step.server() == v1::Step::SERVER_UNSPECIFIED ? reference.property : kReplicasAgree,
      .sqlstate = ours.sqlstate.empty() ? theirs.sqlstate : ours.sqlstate,
      .symptom = absl::StrCat(static_cast<int>(mismatch.aspect), " ", symptom),
      .words = IsOthers(step) ? step.parts(0).source().substr(0, step.parts(0).source().find(':'))
               : step.parts().empty() ? "end"
                                      : step.parts(0).kind(),
      .expected = ValidUtf8(InBrief(theirs, their_outcome, mismatch.aspect, line)),
      .seen = ValidUtf8(InBrief(ours, our_outcome, mismatch.aspect, line)),
      .other_cause = OtherCauseOf(ours.sqlstate)};
  if (mismatch.aspect == Aspect::kAmount) {
    violation.expected = absl::StrCat("about ", AmountOf(theirs), " bytes for each commit");
    violation.seen = absl::StrCat(AmountOf(ours));
  }
  violation.summary = absl::StrCat(
      mismatch.aspect == Aspect::kAmount ? "A session's memory grows faster than on "
                                         : "A statement gives another result than on ",
      reference.title, ": expected ", violation.expected, ", saw ", violation.seen, ".");
  violation.mismatch = std::move(mismatch);
  return violation;
}

}  // namespace

int ComparableSteps(const v1::Scenario& scenario, const History& history) {
  const auto is_uncertain = [](const v1::Step& step) {
    return step.concurrent() || !step.disturbance().empty() ||
           std::ranges::any_of(
               step.parts(),
               [](const v1::Part& part) {
                 return std::ranges::any_of(part.effects(), [](const v1::Effect& effect) {
                   return effect.arm() || (effect.fail().optional() && !effect.fail().at_commit());
                 });
               }) ||
           std::ranges::any_of(step.places(),
                               [](const v1::Place& place) { return !place.sqlstate().empty(); });
  };
  const auto steps =
      std::ranges::find_if(scenario.steps(), is_uncertain) - scenario.steps().begin();
  return static_cast<int>(std::min<size_t>(steps, history.steps.size()));
}

Comparison CompareOutcomes(const v1::Scenario& scenario, const Outcomes& ours,
                           const Reference& reference) {
  size_t steps = ours.size();
  for (const Outcomes& run : reference.runs) steps = std::min(steps, run.size());
  Comparison comparison;
  for (int i = 0; i < static_cast<int>(steps); ++i) {
    const v1::Step& step = scenario.steps(i);
    const Outcome& first = reference.runs[0][i];
    if (!IsCompared(step, reference)) {
      // Others' SQL may have changed something, or aborted its transaction, on one side alone.
      if (IsOthers(step) && ours[i].sqlstate != first.sqlstate) break;
      continue;
    }
    if (MayPart(step, ours[i], first, reference)) break;
    std::vector<Result> theirs;
    theirs.reserve(reference.runs.size());
    for (const Outcomes& run : reference.runs) theirs.push_back(ResultOf(step, run[i]));
    const auto varies = [&](auto Result::* field) {
      return std::ranges::count(theirs, theirs[0].*field, field) < std::ssize(theirs);
    };
    if (varies(&Result::sqlstate) || varies(&Result::counts)) break;
    const Result result = ResultOf(step, ours[i]);
    const bool is_amount =
        ComparisonOf(step) == v1::Part::COMPARISON_AMOUNT && ours[i].ok() && first.ok();
    if (is_amount ? AmountOf(result) <= MostAllowed(theirs) : result == theirs[0]) {
      comparison.equal += step.parts_size();
    } else if (is_amount || result.sqlstate != theirs[0].sqlstate ||
               !(varies(&Result::lines) || varies(&Result::warning))) {
      comparison.violation = Describe(step, ours[i], first, theirs, reference);
      comparison.violation->step = i;
      break;
    }
  }
  return comparison;
}

uint64_t DigestOf(const v1::Scenario& scenario, const Outcomes& outcomes) {
  std::string text;
  for (int i = 0; i < std::ssize(outcomes); ++i) {
    if (ComparisonOf(scenario.steps(i)) == v1::Part::COMPARISON_NONE) continue;
    const Result result = ResultOf(scenario.steps(i), outcomes[i]);
    absl::StrAppend(&text, i, " ", result.sqlstate, result.warning,
                    absl::StrJoin(result.counts, ";"), "\n", result.lines.size(), "\n",
                    absl::StrJoin(result.lines, "\n"), "\n");
  }
  return std::stoull(Sha256(text).substr(0, 16), nullptr, 16);
}

}  // namespace pgresidue
