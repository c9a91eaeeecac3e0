#include "verifier/triage/intended.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

constexpr int kMostChanges = 1000;

std::string StatementOf(const Counterexample& example) {
  const v1::Step& step = *example.scenario.steps().rbegin();
  return step.parts().empty() ? "(the end of a session)" : absl::StrJoin(StatementsOf(step), "; ");
}

std::string WithoutNames(std::string text) {
  static const RE2 name(R"(pgr_\w+)");
  RE2::GlobalReplace(&text, name, "*");
  return text;
}

// A row's first column is its tag.
std::string ResultPattern(std::string text) {
  static const RE2 tags(R"((\(id |^the row )\d+(?:, \d+)*)");
  RE2::GlobalReplace(&text, tags, "\\1*");
  return WithoutNames(std::move(text));
}

bool FitsPattern(const std::string& text, const std::string& pattern) {
  const std::string expression = absl::StrJoin(
      absl::StrSplit(pattern, '*'), ".*",
      [](std::string* out, std::string_view piece) { *out += RE2::QuoteMeta(piece); });
  return RE2::FullMatch(text, RE2("(?s)" + expression, RE2::Quiet));
}

}  // namespace

absl::Status ValidateIntended(std::string_view field, const IntendedList& changes) {
  if (changes.size() > kMostChanges)
    return absl::InvalidArgumentError(absl::StrCat(field, ".intended: at most ", kMostChanges));
  for (int i = 0; i < changes.size(); ++i) {
    const v1::IntendedChange& change = changes[i];
    const auto refuse = [&](const auto&... words) {
      return absl::InvalidArgumentError(
          absl::StrCat(field, ".intended (--expect): change ", i + 1, " ", words...));
    };
    if (change.statement().empty() || change.before().empty() || change.after().empty())
      return refuse("needs a statement, a before and an after; * stands for any text");
    if (FindProperty(change.property()) == nullptr)
      return refuse("has the unknown property '", change.property(), "'");
    if (change.property() == "no-crash")
      return refuse("is a crash or hang, which cannot be intended");
  }
  return absl::OkStatus();
}

std::optional<v1::IntendedChange> ChangeOf(const Counterexample& minimal) {
  const Violation& violation = minimal.violation;
  if (violation.IsCrashOrHang()) return std::nullopt;
  v1::IntendedChange change;
  change.set_property(violation.property);
  std::string statement = WithoutNames(StatementOf(minimal));
  static const RE2 number(R"(\b\d+\b)");
  if (!NeedsOwnDatabase(minimal.scenario)) RE2::GlobalReplace(&statement, number, "*");
  change.set_statement(statement);
  change.set_before(ResultPattern(violation.expected));
  change.set_after(ResultPattern(violation.seen));
  for (const std::string& feature : FeaturesOf(minimal.scenario, minimal.prediction)) {
    if (feature != "begin") change.add_needs(feature);
  }
  return change;
}

int FindIntended(const IntendedList& changes, const Counterexample& minimal) {
  const Violation& violation = minimal.violation;
  const Features features = FeaturesOf(minimal.scenario, minimal.prediction);
  const auto found = std::ranges::find_if(changes, [&](const v1::IntendedChange& change) {
    return change.property() == violation.property &&
           std::ranges::all_of(change.needs(),
                               [&](const auto& need) { return features.contains(need); }) &&
           FitsPattern(StatementOf(minimal), change.statement()) &&
           FitsPattern(violation.expected, change.before()) &&
           FitsPattern(violation.seen, change.after());
  });
  return found == changes.end() ? 0 : static_cast<int>(found - changes.begin()) + 1;
}

}  // namespace pgresidue
