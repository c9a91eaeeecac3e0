#include "verifier/triage/attribution.h"

#include "absl/strings/substitute.h"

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
