#include "verifier/triage/reduce.h"

#include <algorithm>

#include "verifier/model/model.h"
#include "verifier/scenario/rounds.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/shrink/features.h"
#include "verifier/shrink/normal_form.h"
#include "verifier/shrink/rare.h"
#include "verifier/shrink/shrink.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// Whole runs of each candidate, for a bug that comes and goes and does not show in rounds.
constexpr int kRunsWhenFlaky = 5;
// The most that the rounds of one candidate may take.
constexpr auto kTimeForRounds = std::chrono::seconds(2);

// The baseline's bugs fail no run, and an old release has enough of them to use up a search.
std::chrono::seconds TimeToShrink(const Case& found) {
  const bool is_baselines = found.attribution && found.attribution->origin == v1::ORIGIN_BASELINE;
  return std::chrono::seconds(is_baselines ? 5 : 30);
}

class Reduction {
 public:
  Reduction(Case& found, const Plan& plan, Judge& judge,
            const std::function<bool(const Counterexample&)>& is_familiar)
      : found_(found),
        judge_(judge),
        is_familiar_(is_familiar),
        has_baseline_(plan.sides.baseline != nullptr),
        deadline_(std::min(plan.wrap_up, Clock::now() + TimeToShrink(found) +
                                             std::chrono::milliseconds(20) *
                                                 CountTables(found.example.scenario))) {}

  absl::Status Run(bool steady) {
    if (steady) {
      RETURN_IF_ERROR(ShrinkKeepingOrigin());
      if (found_.example.violation.IsHang() || !found_.minimal || is_familiar_(found_.example)) {
        return absl::OkStatus();
      }
      ASSIGN_OR_RETURN(steady, IsSteady());
      if (steady) return Rename();
    } else if (has_baseline_) {
      // One clean run of the baseline says little about a bug that comes and goes. One that does so
      // only once it is shrunk to the edge of showing keeps its origin.
      found_.attribution.reset();
    }
    found_.minimal = false;
    ASSIGN_OR_RETURN(bool measured, ShrinkInRounds());
    if (!measured) {
      ASSIGN_OR_RETURN(measured, ShrinkInRuns());
    }
    if (found_.attribution && !found_.attribution->incomparable()) return absl::OkStatus();
    ASSIGN_OR_RETURN(found_.attribution, judge_.Compare(found_.example));
    if (!measured && found_.attribution->origin == v1::ORIGIN_PATCH) {
      found_.attribution = {.reason =
                                "it did not show again on the target, so it says nothing that the "
                                "baseline did not show it either"};
    }
    return absl::OkStatus();
  }

 private:
  using Accept = std::function<absl::StatusOr<bool>(const Counterexample&)>;

  absl::Status Rename() {
    const v1::Scenario renamed = WithCanonicalNames(found_.example.scenario);
    const std::optional<Prediction> prediction = Predict(renamed);
    if (!prediction) return absl::OkStatus();
    ASSIGN_OR_RETURN(auto example, judge_.Show(renamed, *prediction, found_.example.violation));
    if (example && Fingerprint(*example) == Fingerprint(found_.example))
      found_.example = *std::move(example);
    return absl::OkStatus();
  }

  // A loop over a rare bug shrinks to where it shows about half of the time, which two runs do not
  // tell from always. So a quick scenario gets more.
  absl::StatusOr<bool> IsSteady() {
    constexpr int kMostPairs = 5;
    const TimePoint enough = Clock::now() + std::chrono::milliseconds(500);
    for (int pair = 0; pair < kMostPairs && Clock::now() < enough; ++pair) {
      ASSIGN_OR_RETURN(const bool recurs, judge_.Recurs(found_.example, 2));
      if (!recurs) return false;
    }
    return true;
  }

  absl::Status ShrinkOnce(const Repetition& each, const Accept& accept = nullptr) {
    const Violation wanted = found_.example.violation;
    const Repetition whole = found_.example.repetition;
    const auto shows_bug = [&](const v1::Scenario& scenario,
                               const Prediction& prediction) -> Judge::Shown {
      if (each.in_rounds && !FirstStepOfRound(scenario)) return std::nullopt;
      TrialOptions options;
      // Waiting in full for each hang would leave no time to shrink; the result is confirmed in
      // full.
      if (wanted.IsHang()) options.patience = PatienceFor(scenario) / 16;
      if (each.in_rounds) options.until = Clock::now() + kTimeForRounds;
      ASSIGN_OR_RETURN(auto example, judge_.Show(scenario, prediction, wanted, each, options));
      if (!example) return example;
      example->repetition = whole;
      if (each.in_rounds && !FirstStepOfRound(example->scenario)) return std::nullopt;
      ASSIGN_OR_RETURN(const bool accepted, accept ? accept(*example) : true);
      return accepted ? example : std::nullopt;
    };
    absl::Status status =
        Shrink(found_.example,
               {.shows_bug = shows_bug, .good_enough = is_familiar_, .deadline = deadline_});
    found_.minimal = status.ok();
    return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
  }

  // Shrinking seldom drifts into a bug of the other side, so the baseline is asked at each step
  // only after that has happened. Sides that could not be compared often can be once it is small.
  absl::Status ShrinkKeepingOrigin() {
    const Counterexample original = found_.example;
    const Attribution first = *found_.attribution;
    absl::Status status = ShrinkOnce({});
    const absl::StatusOr<Attribution> now = status.ok() ? judge_.Compare(found_.example) : status;
    if (now.ok() && (first.incomparable() || now->origin == first.origin)) {
      found_.attribution = *now;
      return absl::OkStatus();
    }
    // The first attribution holds only for the scenario that it was made on.
    if (has_baseline_) found_.example = original;
    RETURN_IF_ERROR(now.status());
    return ShrinkOnce({}, [&](const Counterexample& example) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(const Attribution attribution, judge_.Compare(example));
      return attribution.origin == first.origin;
    });
  }

  // Whether the scenario shows the bug often enough to measure. If so, it becomes the example.
  absl::StatusOr<bool> Measure(const v1::Scenario& scenario, bool in_rounds) {
    ASSIGN_OR_RETURN(auto example, judge_.Measure(scenario, found_.example.violation, in_rounds));
    if (!example || (example->repetition.in_rounds && !FirstStepOfRound(example->scenario))) {
      return false;
    }
    found_.example = *std::move(example);
    // Shrinking may take all the time that is left, so the origin comes first.
    if (!found_.attribution) {
      ASSIGN_OR_RETURN(found_.attribution, judge_.Compare(found_.example));
    }
    return true;
  }

  absl::StatusOr<bool> ShrinkInRounds() {
    for (const v1::Scenario& scenario : ScenariosWithRounds(found_.example)) {
      ASSIGN_OR_RETURN(const bool shows, Measure(scenario, /*in_rounds=*/true));
      if (!shows) continue;
      const Counterexample measured = found_.example;
      Repetition each = measured.repetition;
      each.times = (each.times + 1) / 2;
      RETURN_IF_ERROR(ShrinkOnce(each));
      // What was taken away may have made it rarer or commoner.
      ASSIGN_OR_RETURN(const bool still_shows,
                       Measure(found_.example.scenario, /*in_rounds=*/true));
      if (!still_shows) found_ = {measured, found_.attribution};
      return true;
    }
    return false;
  }

  absl::StatusOr<bool> ShrinkInRuns() {
    ASSIGN_OR_RETURN(const bool shows, Measure(found_.example.scenario, /*in_rounds=*/false));
    if (!shows) return false;
    const Counterexample measured = found_.example;
    RETURN_IF_ERROR(ShrinkOnce({.times = std::min(kRunsWhenFlaky, measured.repetition.times)}));
    ASSIGN_OR_RETURN(const bool still_shows, Measure(found_.example.scenario, /*in_rounds=*/false));
    if (!still_shows) found_ = {measured, found_.attribution};
    return true;
  }

  Case& found_;
  Judge& judge_;
  const std::function<bool(const Counterexample&)>& is_familiar_;
  const bool has_baseline_;
  const TimePoint deadline_;
};

}  // namespace

absl::Status Reduce(Case& found, bool steady, const Plan& plan, Judge& judge,
                    const std::function<bool(const Counterexample&)>& is_familiar) {
  return Reduction(found, plan, judge, is_familiar).Run(steady);
}

}  // namespace pgresidue
