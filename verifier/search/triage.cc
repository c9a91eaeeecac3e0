#include "verifier/search/triage.h"

#include <algorithm>

#include "verifier/execute/sql_text.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// The share of the search's time for shrinking what looks like a finding that we already have.
constexpr double kRecurrenceShare = 0.08;
// Trouble that does not recur is put down to the machine this many times, and then ends the run.
constexpr int kMostDisturbances = 3;
// Runs of each candidate when the bug does not show every time, as when it depends on OIDs.
constexpr int kTriesWhenFlaky = 5;

Clock::duration ShrinkLimit(const v1::Scenario& scenario) {
  return std::chrono::seconds(30) + std::chrono::milliseconds(20) * CountTables(scenario);
}

}  // namespace

std::vector<v1::Finding> Triage::findings() const {
  std::vector<v1::Finding> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.finding);
  return all;
}

// Another bug with the same symptom also shows in scenarios that lack the finding's features,
// since each scenario switches kinds off, and so is not taken for it for long.
Triage::Entry* Triage::FindLike(const Counterexample& example, std::optional<v1::Origin> origin,
                                bool exactly) {
  const Features features = FeaturesOf(example.scenario, example.prediction);
  for (Entry& entry : entries_) {
    const bool same_side = origin ? entry.finding.origin() == *origin : entry.finding.fails_run();
    const bool covered = exactly ? entry.finding.minimal() && features == entry.features
                                 : std::ranges::includes(features, entry.features);
    if (same_side && covered && entry.violation.SameSymptom(example.violation)) return &entry;
  }
  return nullptr;
}

// False for trouble that does not recur. Trouble that does is the server's, unless it is a lack of
// some resource that no baseline shows to be unjustified.
absl::StatusOr<bool> Triage::IsTheServers(const Counterexample& example) {
  const Violation& violation = example.violation;
  absl::Status trouble =
      absl::UnavailableError("the machine or the connection failed: " + violation.seen);
  if (judge_.target().site().gentle()) return trouble;
  ASSIGN_OR_RETURN(const bool recurs, judge_.Recurs(example, 1));
  if (!recurs) return ++disturbances_ > kMostDisturbances ? absl::StatusOr<bool>(trouble) : false;
  if (violation.property == "no-crash" && violation.symptom != "lost ") return true;
  ASSIGN_OR_RETURN(const v1::Origin origin, judge_.Attribute(example, 1));
  if (origin == v1::ORIGIN_PATCH) return true;
  return trouble;
}

absl::Status Triage::Examine(const Counterexample& example, int64_t scenario_number,
                             Seconds searched) {
  const Clock::time_point start = Clock::now();
  const auto count_as_recurrence = [&](std::optional<v1::Origin> origin) {
    Entry* like = FindLike(example, origin, /*exactly=*/false);
    if (like == nullptr || spent_on_recurrences_ < searched * kRecurrenceShare) return false;
    like->finding.set_occurrences(like->finding.occurrences() + 1);
    ++not_shrunk_;
    return true;
  };
  if (count_as_recurrence(std::nullopt)) return absl::OkStatus();
  if (example.violation.may_be_the_machine) {
    ASSIGN_OR_RETURN(const bool real, IsTheServers(example));
    if (!real) return absl::OkStatus();
  }
  Case found{.example = example};
  if (judge_.target().site().gentle() && example.violation.property == "no-crash") {
    must_stop_ = true;
    found.origin = v1::ORIGIN_UNKNOWN;
    return Record(found, absl::OkStatus(), scenario_number, searched);
  }
  const absl::StatusOr<v1::Origin> origin = judge_.Attribute(example, 1);
  if (!origin.ok()) return Record(found, origin.status(), scenario_number, searched);
  found.origin = *origin;
  if (count_as_recurrence(*origin)) return absl::OkStatus();

  const bool looked_familiar = FindLike(example, *origin, /*exactly=*/false) != nullptr;
  const absl::Status minimized = Minimize(found);
  absl::Status recorded = Record(found, minimized, scenario_number, searched);
  if (looked_familiar) spent_on_recurrences_ += Clock::now() - start;
  return recorded;
}

absl::Status Triage::ShrinkOnce(Case& found, int tries, bool keep_origin) {
  const Violation wanted = found.example.violation;
  const auto shows_bug =
      [&](const v1::Scenario& scenario,
          const Prediction& prediction) -> absl::StatusOr<std::optional<Counterexample>> {
    // Waiting in full for each hang would leave no time to shrink; the result is confirmed in full.
    const Patience patience = PatienceFor(scenario) / (wanted.symptom == "hang" ? 16 : 1);
    for (int attempt = 0; attempt < tries; ++attempt) {
      ASSIGN_OR_RETURN(auto example, judge_.RunOnTarget(scenario, prediction, patience));
      if (example && example->violation.property == "no-crash" && judge_.target().site().gentle()) {
        must_stop_ = true;
        return absl::AbortedError("the server crashed while a finding was being shrunk");
      }
      if (!example || !example->violation.SameSymptom(wanted)) continue;
      if (!keep_origin) return example;
      ASSIGN_OR_RETURN(const v1::Origin origin, judge_.Attribute(*example, 1));
      return origin == found.origin ? example : std::nullopt;
    }
    return std::nullopt;
  };
  absl::Status status = Shrink(
      found.example, {.shows_bug = shows_bug,
                      .good_enough =
                          [&](const Counterexample& example) {
                            return FindLike(example, found.origin, /*exactly=*/true) != nullptr;
                          },
                      .deadline = Clock::now() + ShrinkLimit(found.example.scenario)});
  found.minimal = status.ok();
  return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
}

absl::Status Triage::Minimize(Case& found) {
  const Counterexample original = found.example;
  const bool slow = original.violation.symptom == "hang";
  // Shrinking seldom drifts into a bug of the other side, so the baseline is asked at each step
  // only after that has happened.
  RETURN_IF_ERROR(ShrinkOnce(found, 1, /*keep_origin=*/false));
  ASSIGN_OR_RETURN(const v1::Origin origin, judge_.Attribute(found.example, 1));
  const bool drifted = origin != found.origin;
  if (drifted) {
    found.example = original;
    RETURN_IF_ERROR(ShrinkOnce(found, 1, /*keep_origin=*/true));
  }
  if (slow || !found.minimal ||
      FindLike(found.example, found.origin, /*exactly=*/true) != nullptr) {
    return absl::OkStatus();
  }
  bool steady = true;
  for (int run = 0; run < 2 && steady; ++run) {
    ASSIGN_OR_RETURN(steady, judge_.Recurs(found.example, 1));
  }
  if (steady) return absl::OkStatus();
  RETURN_IF_ERROR(
      ShrinkOnce(found, kTriesWhenFlaky, /*keep_origin=*/found.origin == v1::ORIGIN_PATCH));
  ASSIGN_OR_RETURN(const bool recurs, judge_.Recurs(found.example, 2 * kTriesWhenFlaky));
  found.minimal &= recurs;
  // One clean run of the baseline says little about a bug that comes and goes.
  if (found.origin == v1::ORIGIN_PATCH) {
    ASSIGN_OR_RETURN(found.origin, judge_.Attribute(found.example, 2 * kTriesWhenFlaky));
  }
  return absl::OkStatus();
}

absl::Status Triage::Record(const Case& found, absl::Status status, int64_t scenario_number,
                            Seconds searched) {
  const bool minimal = found.minimal && status.ok();
  v1::Finding finding =
      judge_.Describe(found.example, found.origin.value_or(v1::ORIGIN_UNKNOWN), minimal);
  for (Entry& entry : entries_) {
    const bool same = entry.finding.fingerprint() == finding.fingerprint() &&
                      entry.finding.origin() == finding.origin();
    // What was cut short adds nothing to a finding that it resembles.
    if (same ||
        (!status.ok() && &entry == FindLike(found.example, found.origin, /*exactly=*/false))) {
      entry.finding.set_occurrences(entry.finding.occurrences() + 1);
      return status;
    }
  }
  // Cut short, it might yet have proved to be the baseline's or a known one.
  const bool may_be_excused =
      !found.origin || (found.origin == v1::ORIGIN_UNKNOWN && !plan_.options.known().empty());
  if (!status.ok() && !must_stop_ && may_be_excused) finding.set_fails_run(false);
  finding.set_scenario_number(scenario_number);
  finding.set_found_after_seconds(searched.count());
  if (status.ok() && !must_stop_) status = judge_.Confirm(found.example, finding);
  // Without a minimal scenario, the symptom is all that is known of the bug.
  entries_.push_back(
      {found.example.violation,
       minimal ? FeaturesOf(found.example.scenario, found.example.prediction) : Features(),
       std::move(finding)});
  return status;
}

}  // namespace pgresidue
