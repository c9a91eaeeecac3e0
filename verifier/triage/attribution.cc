#include "verifier/triage/attribution.h"

#include "absl/strings/substitute.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

bool IsNote(const Violation& violation) {
  return FindProperty(violation.property)->only_when_strict;
}

bool Same(const Counterexample& ours, const Counterexample& theirs) {
  const Violation& one = ours.violation;
  const Violation& other = theirs.violation;
  // A size can differ by chance, but which rows are wrong cannot.
  const bool of_rows = one.observation && one.symptom.empty();
  return one.step == other.step && one.moment == other.moment && one.SameSymptom(other) &&
         ours.WrongTable() == theirs.WrongTable() && (!of_rows || one.seen == other.seen);
}

}  // namespace

std::vector<v1::Scenario> WithDisturbanceMoved(const v1::Scenario& scenario) {
  constexpr int kMostOrdinal = 16;
  std::vector<v1::Scenario> variants;
  for (int at = scenario.steps_size() - 1; at >= 0 && variants.empty(); --at) {
    const v1::Step& step = scenario.steps(at);
    if (ArmsFailure(step)) {
      const v1::Part& part = step.parts(0);
      const size_t start = part.sql().find(kFailurePath) + kFailurePath.size();
      const std::string call = part.sql().substr(start, part.sql().find('/', start) - start);
      for (int ordinal = 1; ordinal <= kMostOrdinal; ++ordinal) {
        *variants.emplace_back(scenario).mutable_steps(at)->mutable_parts(0) =
            ArmFailure(part.kind(), call, ordinal);
      }
    } else if (!step.parts().empty() && step.parts(0).kind() == "other-session-drops") {
      // Every buffer of the default size is evicted at once.
      v1::Scenario& variant = variants.emplace_back();
      variant.mutable_steps()->Assign(scenario.steps().begin(), scenario.steps().begin() + at + 1);
      *variant.add_steps() =
          On(step.connection(), MakePart("evicted-buffers",
                                         "CREATE TEMP TABLE pgr_filler WITH (fillfactor = 10) AS "
                                         "SELECT repeat('x', 500) FROM generate_series(1, 7200)"));
    }
  }
  return variants;
}

Attribution Attribute(const Counterexample& ours, const std::vector<Counterexample>& theirs) {
  for (const Counterexample& each : theirs) {
    if (Same(ours, each)) return {v1::ORIGIN_BASELINE};
  }
  const Violation& one = ours.violation;
  for (const Counterexample& each : theirs) {
    const Violation& other = each.violation;
    const bool came_later = other.step == one.step && other.moment > one.moment;
    if (came_later || (IsNote(other) && !IsNote(one))) continue;
    return {.reason = absl::Substitute(
                "the baseline goes wrong $0: $1",
                other.step < one.step ? "before it gets there" : "there too, but in another way",
                other.summary)};
  }
  return {v1::ORIGIN_PATCH};
}

}  // namespace pgresidue
