#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "verifier/model/model.h"
#include "verifier/scenario/rounds.h"
#include "verifier/search/prepare.h"
#include "verifier/search/tally.h"
#include "verifier/search/verify.h"
#include "verifier/triage/judge.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

constexpr int kMostRounds = 1'000'000;
constexpr int kMostRuns = 1000;

// Enough tries that not to see the bug means something. Even a steady one may depend on OIDs.
Repetition RepetitionOf(const v1::Finding& saved) {
  if (saved.rounds() > 0 && FirstStepOfRound(saved.scenario())) {
    return {std::min(saved.rounds(), kMostRounds), /*in_rounds=*/true, saved.rate()};
  }
  if (saved.rate() > 0) {
    return {static_cast<int>(std::clamp<double>(12 / saved.rate(), 10, kMostRuns)), false,
            saved.rate()};
  }
  return {saved.reproduced() == saved.attempts() && saved.attempts() > 0 ? 2 : 10};
}

bool IsAgainstBaseline(const v1::Finding& saved) {
  return saved.property() == kSameAsBaseline ||
         (saved.property() == kReplicasAgree && saved.has_difference());
}

// Whether trouble that a machine can cause is the very trouble that was saved.
bool IsAsSaved(const Violation& violation, const v1::Finding& saved) {
  return violation.other_cause < OtherCause::kMachine && violation.property == saved.property() &&
         (violation.IsCrashOrHang() ? violation.seen == saved.seen()
                                    : violation.sqlstate == saved.sqlstate());
}

// Adds what the scenario shows on the target. ABORTED after a crash of a server that others use.
absl::Status ReplayOne(const v1::Finding& saved, Judge& judge, Reporter& reporter,
                       v1::JobResult& result) {
  const v1::Scenario& scenario = saved.scenario();
  const Prediction prediction = *Predict(scenario);
  const Repetition repetition = RepetitionOf(saved);
  ASSIGN_OR_RETURN(Trial trial,
                   RunTrials(judge.target(), scenario, prediction, repetition,
                             {.compare = judge.references().Comparing(
                                  IsAgainstBaseline(saved), saved.property() == kSameAsTwin)}));
  if (v1::Stats& stats = *result.mutable_stats(); !repetition.in_rounds) {
    TallyScenario(scenario, trial.history, stats);
    if (!TallySteps(scenario, prediction, trial.history, {}, 0, stats))
      stats.set_scenarios_ended_early(stats.scenarios_ended_early() + 1);
  }
  for (Counterexample& example : trial.violations) {
    const Violation& violation = example.violation;
    if (violation.other_cause != OtherCause::kNone && !IsAsSaved(violation, saved)) {
      return absl::UnavailableError("the machine or the connection failed: " + violation.seen);
    }
    if (repetition.rate == 0 && trial.tries == 1) example.repetition = {};
    ASSIGN_OR_RETURN(const Attribution attribution, judge.Compare(example));
    v1::JobResult one;
    v1::Finding& finding = *one.add_findings() =
        judge.Describe(example, attribution, saved.minimal());
    // A finding that an earlier release saved keeps its name.
    if (absl::c_linear_search(finding.former_fingerprints(), saved.fingerprint())) {
      finding.set_fingerprint(saved.fingerprint());
    }
    const absl::Status status = judge.target().server().is_shared() && !trial.history.crash.empty()
                                    ? absl::AbortedError("the replay stopped at the server's crash")
                                    : judge.Confirm(example, finding);
    reporter.Found(finding);
    AddResult(one, result);
    if (&example == &trial.violations.back() || !absl::IsAborted(status)) RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::JobResult> ReplayFindings(const v1::FindingReplay& replay,
                                             const v1::Subject& subject, const Sides& sides,
                                             Reporter& reporter) {
  for (const v1::Finding& saved : replay.findings()) {
    const auto is_valid = [](const v1::Finding& form) {
      return Predict(form.scenario()).has_value();
    };
    if (is_valid(saved) && std::ranges::all_of(saved.other_forms(), is_valid)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the scenario of finding '", saved.fingerprint(),
                     "' is damaged: a step's precondition does not hold"));
  }
  v1::Verification options;
  options.set_strict(replay.strict());
  *options.mutable_known() = replay.known();
  *options.mutable_intended() = replay.intended();
  ASSIGN_OR_RETURN(Prepared prepared, Prepare(options, subject, sides, /*jobs=*/1, reporter));
  Judge judge(prepared.plan, prepared.target);

  v1::JobResult result;
  v1::Evidence& evidence = *result.mutable_evidence();
  int done = 0;
  for (const v1::Finding& saved : replay.findings()) {
    reporter.Phase("replaying", static_cast<double>(done++) / replay.findings_size());
    std::string lacking = prepared.plan.target.Lacking(saved.scenario());
    if (IsAgainstBaseline(saved) && lacking.empty() &&
        !(prepared.plan.compares_with_baseline &&
          judge.references().WhyNotOnBaseline(saved.scenario()).empty())) {
      lacking = "a baseline that it can be compared with";
    }
    if (!lacking.empty()) {
      FallShort(absl::UnimplementedError(
                    absl::StrCat("finding ", saved.fingerprint(), " needs ", lacking)),
                evidence);
      continue;
    }
    // A fix may cure one form and not the others.
    absl::Status status = ReplayOne(saved, judge, reporter, result);
    for (const v1::Finding& form : saved.other_forms()) {
      if (status.ok() && prepared.plan.target.Lacking(form.scenario()).empty())
        status = ReplayOne(form, judge, reporter, result);
    }
    FallShort(status, evidence);
    if (!status.ok()) break;
    evidence.set_findings_replayed(evidence.findings_replayed() + 1);
  }
  return result;
}

}  // namespace pgresidue
