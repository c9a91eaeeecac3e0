#include "verifier/triage/triage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "verifier/model/model.h"
#include "verifier/shrink/edits.h"
#include "verifier/statements/catalog.h"
#include "verifier/triage/stock_bugs.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// The share of the search's time for shrinking what looks like a finding that we already have.
constexpr double kRecurrenceShare = 0.08;
// Trouble that does not recur is put down to the machine this many times, and then ends the run.
constexpr int kMostIncidents = 3;

// The feature that fewest steps of the scenario have as their kind; empty if none has any.
std::string RarestKind(const Features& features, const v1::Scenario& scenario) {
  std::map<std::string, int> counts;
  for (const v1::Step& step : scenario.steps()) {
    for (const std::string_view kind : KindsOf(step)) {
      if (features.contains(std::string(kind))) ++counts[std::string(kind)];
    }
  }
  const auto rarest =
      std::ranges::min_element(counts, {}, [](const auto& each) { return each.second; });
  return rarest == counts.end() ? "" : rarest->first;
}

bool IsOfComparison(const Violation& violation) {
  return violation.IsAgainstBaseline() || violation.property == kSameAsTwin;
}

std::string InBrief(const Counterexample& example) {
  const v1::Step& step = *example.scenario.steps().rbegin();
  const Violation& violation = example.violation;
  std::string_view when = InWords(violation.moment);
  when.remove_suffix(1);
  return violation.moment != Moment::kStep || step.parts().empty()
             ? absl::StrCat(violation.seen, when)
             : absl::StrCat(violation.seen, " in a step of the kind ", step.parts(0).kind());
}

}  // namespace

v1::JobResult Triage::result() const {
  v1::JobResult result = rest_;
  for (const Entry& entry : entries_) *result.add_findings() = entry.finding;
  return result;
}

absl::Status Triage::Examine(const Counterexample& example, int64_t scenario_number,
                             Seconds searched) {
  const TimePoint start = Clock::now();
  scenario_number_ = scenario_number;
  searched_ = searched;
  is_recurrence_ = false;
  Case found{.example = example};
  Fate fate = Fate::kFinding;
  absl::Status status = Investigate(found, fate);
  if (fate == Fate::kFinding) status = Record(found, status);
  if (is_recurrence_) spent_on_recurrences_ += Clock::now() - start;
  return status;
}

absl::Status Triage::Investigate(Case& found, Fate& fate) {
  const auto dismiss_if_counted = [&](Entry* like) -> absl::Status {
    ASSIGN_OR_RETURN(const bool counted, CountWith(like, found));
    if (counted) fate = Fate::kDismissed;
    return absl::OkStatus();
  };
  const bool stops_the_search =
      judge_.target().server().is_shared() && found.example.violation.IsCrashOrHang();
  if (!stops_the_search)
    RETURN_IF_ERROR(dismiss_if_counted(Resembled(found.example, std::nullopt)));
  if (fate == Fate::kFinding) RETURN_IF_ERROR(Screen(found.example, fate));
  if (fate == Fate::kDismissed) return absl::OkStatus();
  if (stops_the_search) {
    found.attribution = Attribution{};
    if (plan_.sides.baseline != nullptr)
      found.attribution->reason = "the search stopped at the crash";
    return absl::AbortedError("the search stopped at the server's first crash");
  }

  if (plan_.shrinks && !found.example.IsOfRows() && !found.example.violation.IsCrashOrHang()) {
    ASSIGN_OR_RETURN(auto plainer, judge_.ShowWrongRows(found.example));
    if (plainer) found.example = *std::move(plainer);
  }
  ASSIGN_OR_RETURN(found.attribution, judge_.Compare(found.example));
  if (!plan_.shrinks) {
    if (found.attribution->origin != v1::ORIGIN_PATCH) fate = Fate::kDismissed;
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(dismiss_if_counted(Resembled(found.example, found.attribution)));
  if (fate == Fate::kDismissed) return absl::OkStatus();
  // Its repro is in the manual, so the time goes to the search.
  if (const StockBug* bug = FindStockBug(found.example);
      bug != nullptr && (bug->erratic || found.attribution->origin == v1::ORIGIN_BASELINE)) {
    return absl::OkStatus();
  }
  // Without a baseline to say so, it is that bug if it goes away with a step that the bug needs.
  while (found.attribution->origin != v1::ORIGIN_PATCH) {
    const StockBug* bug = FindStockBug(found.example);
    const std::string needed =
        bug == nullptr ? "" : RarestKind(bug->Needs(), found.example.scenario);
    if (needed.empty()) break;
    ASSIGN_OR_RETURN(const bool shows, ShowsWithout(needed, found));
    if (!shows) return absl::OkStatus();
  }
  // Screening has already seen these recur.
  bool steady = found.example.violation.other_cause != OtherCause::kNone ||
                IsOfComparison(found.example.violation);
  if (!steady) {
    ASSIGN_OR_RETURN(steady, judge_.Recurs(found.example, 1));
  }
  for (Entry& entry : entries_) {
    if (steady || entry.finding.rate() == 0 ||
        !entry.violation.SameSymptom(found.example.violation)) {
      continue;
    }
    RETURN_IF_ERROR(dismiss_if_counted(&entry));
    if (fate == Fate::kDismissed) return absl::OkStatus();
  }
  return Reduce(found, steady, plan_, judge_, [&](const Counterexample& example) {
    const std::string fingerprint = Fingerprint(example);
    return std::ranges::any_of(
        entries_, [&](const Entry& entry) { return entry.finding.fingerprint() == fingerprint; });
  });
}

// Dismisses what is not the server's doing. Trouble that does not recur is let go; trouble that is
// the machine's or the configuration's ends the search.
absl::Status Triage::Screen(const Counterexample& example, Fate& fate) {
  const Violation& violation = example.violation;
  ScenarioServer& server = judge_.target().server();
  const auto end_search = [&](const auto&... words) {
    fate = Fate::kDismissed;
    return absl::UnavailableError(absl::StrCat(words...));
  };
  if (violation.other_cause == OtherCause::kMachine)
    return end_search("the disk is full: ", violation.seen);
  const auto trouble = [&] {
    return end_search("the machine or the connection failed: ", violation.seen);
  };
  if (violation.other_cause != OtherCause::kNone && server.is_shared()) return trouble();
  if (!server.is_private() && !violation.IsCrashOrHang()) {
    ASSIGN_OR_RETURN(const SessionSettings settings, ReadSessionSettings(server));
    if (const std::string changes = Changes(plan_.target.settings, settings); !changes.empty()) {
      return end_search("the server's settings changed during the run (", changes,
                        "), which may explain ", violation.seen);
    }
  }
  // An operator may have made the server read-only for a moment.
  const bool read_only = violation.sqlstate == "25006" && !server.is_private();
  if (violation.other_cause == OtherCause::kNone && !read_only)
    return IsOfComparison(violation) ? ScreenDifference(example, fate) : absl::OkStatus();

  ASSIGN_OR_RETURN(const bool recurs,
                   judge_.Recurs(example, violation.other_cause == OtherCause::kShortage ? 2 : 1));
  const auto let_go = [&](std::string_view why) {
    fate = Fate::kDismissed;
    AddIncident(scenario_number_, absl::StrCat(InBrief(example), "; ", why), rest_);
    return ++troubles_ > kMostIncidents ? trouble() : absl::OkStatus();
  };
  if (!recurs) return let_go("it did not recur");
  if (violation.other_cause == OtherCause::kStarved)
    return end_search("the machine is too busy: ", violation.seen);
  if (violation.other_cause != OtherCause::kShortage) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Attribution attribution, judge_.Compare(example));
  if (attribution.origin == v1::ORIGIN_PATCH) return absl::OkStatus();
  if (attribution.origin != v1::ORIGIN_BASELINE) return trouble();
  // The scenario may itself have brought the shortage about.
  const bool is_disturbed = std::ranges::any_of(
      example.scenario.steps(), [](const v1::Step& step) { return !step.disturbance().empty(); });
  return is_disturbed ? let_go("it follows a failure that the scenario injected") : trouble();
}

// A result can differ by chance, or with the cluster's name or past. So it must differ again, and
// from that of a new cluster.
absl::Status Triage::ScreenDifference(const Counterexample& example, Fate& fate) {
  if (example.violation.IsAgainstBaseline()) {
    ASSIGN_OR_RETURN(Executor* const baseline, judge_.references().Baseline());
    RETURN_IF_ERROR(baseline->server().Recover());
  }
  constexpr int kTries = 3;
  for (int tries = 0; tries < kTries; ++tries) {
    ASSIGN_OR_RETURN(const bool recurs, judge_.Recurs(example, 2));
    if (recurs) return absl::OkStatus();
  }
  fate = Fate::kDismissed;
  AddIncident(scenario_number_,
              InBrief(example) + ", unlike the reference's result; it did not recur", rest_);
  return absl::OkStatus();
}

// A finding of the same side with the same symptom, all of whose features the example has, or which
// fails the run with the same error. Before
// attribution, only one that fails the run counts.
Triage::Entry* Triage::Resembled(const Counterexample& example,
                                 const std::optional<Attribution>& attribution) {
  const Features features = FeaturesOf(example.scenario, example.prediction);
  for (Entry& entry : entries_) {
    const bool same_side =
        attribution ? attribution->incomparable() || entry.finding.origin() == attribution->origin
                    : entry.finding.fails_run();
    // A signal says too little of where it came from.
    const bool at_its_site =
        entry.finding.fails_run() && !entry.finding.site().empty() &&
        entry.violation.words == example.violation.words &&
        (!example.violation.words.empty() || example.violation.symptom.starts_with("TRAP"));
    if (same_side && (at_its_site || std::ranges::includes(features, entry.features)) &&
        entry.violation.SameSymptom(example.violation)) {
      return &entry;
    }
  }
  return nullptr;
}

// If the violation also shows without the steps of that kind, that scenario becomes the case.
absl::StatusOr<bool> Triage::ShowsWithout(const std::string& kind, Case& found) {
  const v1::Scenario rest = Repair(WithoutKind(found.example.scenario, kind));
  if (rest.steps_size() == found.example.scenario.steps_size()) return false;
  ASSIGN_OR_RETURN(auto other, judge_.Show(rest, *Predict(rest), found.example.violation));
  if (!other) return false;
  found = {.example = *std::move(other)};
  ASSIGN_OR_RETURN(found.attribution, judge_.Compare(found.example));
  return true;
}

// Counts the case as a repeat of `like`, once shrinking repeats has had its share of the time. A
// known finding must not swallow another bug, so the scenario is first run without something that
// the finding needs.
absl::StatusOr<bool> Triage::CountWith(Entry* like, Case& found) {
  if (like == nullptr) return false;
  is_recurrence_ = spent_on_recurrences_ < searched_ * kRecurrenceShare;
  if (is_recurrence_) return false;
  const std::string needed = RarestKind(like->features, found.example.scenario);
  if (like->finding.known() && like->finding.origin() != v1::ORIGIN_BASELINE && !needed.empty()) {
    ASSIGN_OR_RETURN(const bool shows, ShowsWithout(needed, found));
    if (shows) return false;
  }
  like->finding.set_occurrences(like->finding.occurrences() + 1);
  rest_.mutable_stats()->set_violations_not_shrunk(rest_.stats().violations_not_shrunk() + 1);
  return true;
}

absl::Status Triage::Record(const Case& found, absl::Status status) {
  const bool minimal = found.minimal && status.ok();
  const bool cut_short = !minimal && (!status.ok() || Clock::now() >= plan_.wrap_up);
  v1::Finding finding =
      judge_.Describe(found.example, found.attribution.value_or(Attribution{}), minimal);
  // What was cut short adds nothing to a finding that it resembles.
  const Entry* like = cut_short ? Resembled(found.example, found.attribution) : nullptr;
  for (Entry& entry : entries_) {
    if (&entry == like || (entry.finding.fingerprint() == finding.fingerprint() &&
                           entry.finding.origin() == finding.origin())) {
      entry.finding.set_occurrences(entry.finding.occurrences() + 1);
      return status;
    }
  }
  // It might yet have proved to be the machine's, the baseline's or a known one.
  const bool may_be_excused =
      !found.attribution || found.attribution->incomparable() || judge_.MightBeKnown(finding);
  if (finding.fails_run() && (cut_short || !found.attribution) && may_be_excused &&
      !absl::IsAborted(status)) {
    finding.set_fails_run(false);
    finding.set_undecided(true);
    finding.set_origin_reason(status.ok() || absl::IsCancelled(status)
                                  ? "the run ended before it was examined; search for longer"
                                  : status.message());
  }
  finding.set_scenario_number(std::max<int64_t>(scenario_number_, 0));
  finding.set_found_after_seconds(searched_.count());
  if (status.ok() && plan_.shrinks && (minimal || !finding.known()))
    status = judge_.Confirm(found.example, finding);
  // Without a minimal scenario, the symptom is all that is known of a new bug.
  const StockBug* const bug = finding.known() ? FindStockBug(found.example) : nullptr;
  entries_.push_back({found.example.violation,
                      minimal ? FeaturesOf(found.example.scenario, found.example.prediction)
                      : bug != nullptr ? bug->Needs()
                                       : Features(),
                      std::move(finding)});
  return status;
}

}  // namespace pgresidue
