#include "verifier/triage/judge.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "postgres/cluster/backtrace.h"
#include "verifier/model/model.h"
#include "verifier/repro/repro.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/shrink/features.h"
#include "verifier/shrink/normal_form.h"
#include "verifier/triage/intended.h"
#include "verifier/triage/repro_context.h"
#include "verifier/triage/site.h"
#include "verifier/triage/stock_bugs.h"
#include "verifier/verdict/known.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// A measurement goes on for so long after each hit, up to so many hits.
constexpr auto kWaitForHit = std::chrono::seconds(2);
constexpr int kHitsForRate = 8;
// So many expected hits leave a chance of under 1% to miss, even if the rate is half of that seen.
constexpr double kExpectedHits = 12;

std::optional<Counterexample> WithSymptom(Trial& trial, const Violation& wanted) {
  for (Counterexample& example : trial.violations) {
    if (example.violation.SameSymptom(wanted)) return std::move(example);
  }
  return std::nullopt;
}

// Up to two significant digits.
int RoundedUp(double number) {
  const double unit = std::pow(10, std::max(0.0, std::floor(std::log10(number)) - 1));
  return static_cast<int>(std::ceil(number / unit) * unit);
}

absl::Status SpareSharedServer(const ScenarioServer& server, const Trial& trial) {
  if (!server.is_shared() || trial.history.crash.empty()) return absl::OkStatus();
  return absl::AbortedError("the server crashed while a finding was being examined");
}

}  // namespace

Judge::Shown Judge::Show(const v1::Scenario& scenario, const Prediction& prediction,
                         const Violation& wanted, const Repetition& repetition,
                         TrialOptions options) {
  options.skipped = plan_.skipped();
  options.compare = references_.Comparing(wanted);
  ASSIGN_OR_RETURN(Trial trial, RunTrials(target_, scenario, prediction, repetition, options));
  RETURN_IF_ERROR(SpareSharedServer(target_.server(), trial));
  return WithSymptom(trial, wanted);
}

Judge::Shown Judge::ShowWrongRows(const Counterexample& example) {
  const std::optional<v1::Scenario> checked = WithRowsChecked(example.scenario);
  if (!checked) return std::nullopt;
  ASSIGN_OR_RETURN(Trial trial,
                   RunTrial(target_, *checked, *Predict(*checked), {.skipped = plan_.skipped()}));
  RETURN_IF_ERROR(SpareSharedServer(target_.server(), trial));
  if (trial.violations.empty() || !trial.violations[0].IsOfRows()) return std::nullopt;
  return std::move(trial.violations[0]);
}

absl::StatusOr<bool> Judge::Recurs(const Counterexample& example, int runs) {
  for (; runs > 0; --runs) {
    ASSIGN_OR_RETURN(const auto again, Show(example.scenario, example.prediction, example.violation,
                                            example.repetition));
    if (!again || again->violation.step != example.violation.step) return false;
  }
  return true;
}

Judge::Shown Judge::Measure(const v1::Scenario& scenario, const Violation& wanted, bool in_rounds) {
  const Prediction prediction = *Predict(scenario);
  const Repetition endless{std::numeric_limits<int>::max(), in_rounds};
  TrialOptions options{.skipped = plan_.skipped(), .compare = references_.Comparing(wanted)};
  std::optional<Counterexample> found;
  int hits = 0;
  int tries = 0;
  while (hits < kHitsForRate && Clock::now() < plan_.wrap_up) {
    options.until = std::min(Clock::now() + kWaitForHit, plan_.wrap_up);
    ASSIGN_OR_RETURN(Trial trial, RunTrials(target_, scenario, prediction, endless, options));
    RETURN_IF_ERROR(SpareSharedServer(target_.server(), trial));
    tries += trial.tries;
    std::optional<Counterexample> hit = WithSymptom(trial, wanted);
    if (!hit) break;
    ++hits;
    if (!found || hit->violation.step > found->violation.step) found = std::move(hit);
  }
  // One hit in rounds may be luck that the session had from its start.
  if (hits < (in_rounds ? 2 : 1)) return std::nullopt;
  const double rate = static_cast<double>(hits) / tries;
  found->repetition =
      hits == tries ? Repetition{} : Repetition{RoundedUp(kExpectedHits / rate), in_rounds, rate};
  return found;
}

absl::StatusOr<Attribution> Judge::Compare(const Counterexample& example) {
  if (plan_.sides.baseline == nullptr) return Attribution{};
  if (const StockBug* bug = FindStockBug(example); bug != nullptr && bug->erratic)
    return Attribution{.reason = "a server shows this bug only by chance"};
  if (example.violation.IsAgainstBaseline()) return Attribution{v1::ORIGIN_PATCH};
  if (std::string why = references_.WhyNotOnBaseline(example.scenario); !why.empty())
    return Attribution{.reason = std::move(why)};
  ASSIGN_OR_RETURN(Executor* const baseline, references_.Baseline());
  if (baseline->server().is_shared() && example.violation.IsCrashOrHang()) {
    return Attribution{.reason = "it might crash the baseline, which others may depend on"};
  }
  const TrialOptions options{.skipped = plan_.skipped(),
                             .compare = references_.Comparing(example.violation)};
  ASSIGN_OR_RETURN(const Trial theirs, RunTrials(*baseline, example.scenario, example.prediction,
                                                 example.repetition, options));
  if (Attribute(example, theirs.violations).origin != v1::ORIGIN_BASELINE) {
    for (const v1::Scenario& variant : WithDisturbanceMoved(example.scenario)) {
      const std::optional<Prediction> prediction = Predict(variant);
      if (!prediction) continue;
      ASSIGN_OR_RETURN(Trial moved, RunTrial(*baseline, variant, *prediction, options));
      if (WithSymptom(moved, example.violation)) return Attribution{v1::ORIGIN_BASELINE};
    }
  }
  // A baseline that stopped short with nothing to show ended wrongly in a way that is skipped.
  if (const int last = static_cast<int>(theirs.history.steps.size()) - 1;
      theirs.violations.empty() && !example.repetition.in_rounds && last < example.violation.step) {
    return Attribution{
        .reason = "the baseline does not get there: " +
                  (theirs.history.deadlocked ? "a deadlock" : theirs.history.steps[last].message)};
  }
  return Attribute(example, theirs.violations);
}

v1::Finding Judge::Describe(const Counterexample& example, const Attribution& attribution,
                            bool minimal) const {
  const Violation& violation = example.violation;
  const Features features = FeaturesOf(example.scenario, example.prediction);
  const Repro repro = WriteRepro(example, ContextOf(example, plan_.subject, target_.server()));
  v1::Finding finding;
  finding.set_property(violation.property);
  finding.set_origin(attribution.origin);
  finding.set_origin_reason(attribution.reason);
  finding.set_fingerprint(minimal ? Fingerprint(example) : FingerprintOfSymptom(violation));
  finding.add_former_fingerprints(
      FingerprintV1(violation, minimal ? features : Features{"not minimal"}));
  finding.set_summary(violation.summary);
  finding.set_repro_sql(repro.psql);
  finding.set_isolation_spec(repro.isolation_spec);
  finding.set_pgbench_script(repro.pgbench);
  finding.set_repro_statements(repro.statements);
  finding.set_sqlstate(violation.sqlstate);
  finding.set_expected(violation.expected);
  finding.set_seen(violation.seen);
  finding.mutable_features()->Add(features.begin(), features.end());
  if (violation.mismatch) *finding.mutable_difference() = violation.mismatch->shown;
  finding.set_occurrences(1);
  finding.set_minimal(minimal);
  AddLog(target_.server().FromServerNames(example.server_log), finding);
  finding.set_site(SiteOf(violation, finding));
  *finding.mutable_scenario() = example.scenario;
  finding.set_note(FindProperty(violation.property)->only_when_strict && !plan_.options.strict());
  finding.set_rate(example.repetition.rate);
  if (example.repetition.in_rounds) finding.set_rounds(example.repetition.times);
  const v1::KnownFinding* known = FindKnown(plan_.options.known(), finding);
  if (known == nullptr && attribution.origin != v1::ORIGIN_PATCH &&
      NeedsExtension(example.scenario)) {
    known = FindKnown(plan_.shipped.findings(), finding);
  }
  if (known != nullptr && minimal) {
    finding.set_known(true);
    finding.set_known_reason(known->reason());
  }
  if (const auto change = minimal ? ChangeOf(example) : std::nullopt) {
    *finding.mutable_change() = *change;
    finding.set_intended(FindIntended(plan_.options.intended(), example));
  }
  if (finding.intended() > 0) {
    const std::string& reason = plan_.options.intended(finding.intended() - 1).reason();
    finding.set_known(true);
    finding.set_known_reason(
        absl::StrCat("the patch intends it", reason.empty() ? "" : ": ", reason));
  }
  if (const StockBug* bug = FindStockBug(example);
      bug != nullptr && (attribution.origin != v1::ORIGIN_PATCH || (bug->undefined && !minimal))) {
    finding.set_known(true);
    finding.set_known_reason(bug->words);
  }
  finding.set_fails_run(attribution.origin != v1::ORIGIN_BASELINE && !finding.known() &&
                        !finding.note());
  return finding;
}

bool Judge::MightBeKnown(const v1::Finding& finding) const {
  const auto fits = [&](const v1::KnownFinding& entry) {
    return entry.property().empty() || entry.property() == finding.property();
  };
  return absl::c_any_of(plan_.options.known(), fits) ||
         std::ranges::count(plan_.options.intended(), finding.property(),
                            &v1::IntendedChange::property) > 0 ||
         (finding.origin() != v1::ORIGIN_PATCH && NeedsExtension(finding.scenario()) &&
          absl::c_any_of(plan_.shipped.findings(), fits));
}

absl::Status Judge::ConfirmWithSessions(const Counterexample& example, const Repro& repro,
                                        v1::Finding& finding) {
  const bool is_spec = repro.pgbench.empty();
  const auto run_on = [&](Executor& side) -> absl::StatusOr<PsqlRun> {
    RETURN_IF_ERROR(side.server().Recover());
    return side.RunRepro(example.scenario, is_spec ? repro.isolation_spec : repro.pgbench,
                         PatienceFor(example.scenario), repro.client);
  };
  bool shows = !NeedsReplicas(example.scenario) && !Restarts(example.scenario);
  if (shows) {
    ASSIGN_OR_RETURN(const PsqlRun ours, run_on(target_));
    shows =
        is_spec ? SpecShows(ours, repro, example.violation) : PgbenchShows(ours, example.violation);
    Executor* baseline = nullptr;
    if (shows && finding.origin() == v1::ORIGIN_PATCH) {
      ASSIGN_OR_RETURN(baseline, references_.Baseline());
    }
    if (baseline != nullptr && baseline->server().is_private()) {
      ASSIGN_OR_RETURN(const PsqlRun theirs, run_on(*baseline));
      shows = is_spec ? ours.crash != theirs.crash ||
                            OutputOfWrongStep(ours, repro) != OutputOfWrongStep(theirs, repro)
                      : !PgbenchShows(theirs, example.violation);
      finding.set_repro_passes_on_baseline(shows && theirs.psql.exit_code == 0);
    }
  }
  if (!shows && !is_spec) {
    finding.mutable_pgbench_script()->insert(
        0, "-- One run of pgbench did not show this; repeat it, or use `pgresidue replay`\n");
  } else if (!shows) {
    finding.mutable_isolation_spec()->insert(
        0, "# isolationtester alone does not show this; `pgresidue replay` does\n");
  }
  return absl::OkStatus();
}

absl::Status Judge::Confirm(const Counterexample& example, v1::Finding& finding) {
  const Repetition& repetition = example.repetition;
  const Repro repro = WriteRepro(example, ContextOf(example, plan_.subject, target_.server()));
  const bool dear =
      example.violation.IsHang() || CountTables(example.scenario) > kMostTablesWithDefaultLocks;
  const int attempts = dear ? 1 : finding.fails_run() ? 5 : 2;
  // A repro that must be run until it fails is tried until it does.
  const int most = repetition.in_rounds ? attempts : std::max(attempts, repetition.times);
  // psql can neither restart the server nor read its log.
  const bool needs_more =
      Restarts(example.scenario) || NeedsReplicas(example.scenario) ||
      std::ranges::any_of(example.scenario.steps(), &v1::Step::may_end_session) ||
      (example.violation.property == kNoWarning && example.violation.moment != Moment::kStep);
  const bool by_psql = !needs_more && !repro.psql.empty() && !target_.server().psql().empty() &&
                       repro.repeats == repetition.in_rounds;
  const Patience patience = PatienceFor(example.scenario) +
                            std::chrono::milliseconds(repro.repeats ? 10 : 0) * repetition.times;
  // What fails a run must not depend on the past of our clusters.
  const bool afresh = finding.fails_run() && by_psql && !dear && target_.server().is_private();
  if (afresh) RETURN_IF_ERROR(target_.server().Recover());
  while (finding.attempts() < (finding.reproduced() == 0 ? most : attempts)) {
    bool shown = false;
    if (by_psql) {
      ASSIGN_OR_RETURN(const PsqlRun run, target_.RunRepro(example.scenario, repro.psql, patience));
      shown = Shows(run, repro, example.violation);
    } else {
      ASSIGN_OR_RETURN(const auto again,
                       Show(example.scenario, example.prediction, example.violation,
                            repetition.in_rounds ? repetition : Repetition{}));
      shown = again.has_value();
    }
    finding.set_attempts(finding.attempts() + 1);
    finding.set_reproduced(finding.reproduced() + (shown ? 1 : 0));
  }
  if (!repro.client.argv.empty() && finding.fails_run() && !dear &&
      (repetition.times == 1 || !repro.pgbench.empty()) && target_.server().is_private())
    return ConfirmWithSessions(example, repro, finding);
  if (!afresh || finding.origin() != v1::ORIGIN_PATCH) return absl::OkStatus();
  ASSIGN_OR_RETURN(Executor* const baseline, references_.Baseline());
  if (!baseline->server().is_private()) return absl::OkStatus();
  RETURN_IF_ERROR(baseline->server().Recover());
  ASSIGN_OR_RETURN(const PsqlRun theirs,
                   baseline->RunRepro(example.scenario, repro.psql, patience));
  finding.set_repro_passes_on_baseline(theirs.psql.exit_code == 0 &&
                                       !Shows(theirs, repro, example.violation));
  return absl::OkStatus();
}

}  // namespace pgresidue
