#include "verifier/search/judge.h"

#include "absl/strings/str_cat.h"
#include "verifier/execute/sql_text.h"
#include "verifier/shrink/features.h"
#include "verifier/shrink/repro.h"

namespace pgresidue {
namespace {

// Beyond this, a server with the default max_locks_per_transaction may run out of locks.
constexpr int kMostTablesWithDefaultLocks = 1000;

ReproContext ContextOf(const Counterexample& example, const v1::Subject& subject, Site& site) {
  const bool global = HasGlobalTables(example.scenario);
  ReproContext context{
      .remarks = {absl::StrCat(example.violation.property, ": ", example.violation.summary)},
      .prelude = site.Prelude(global)};
  // They are not applied: on a right server the same setting might select the very fault.
  for (const auto* settings : {&subject.target_settings(), &subject.shared_settings()}) {
    for (const v1::Setting& setting : *settings) {
      context.remarks.push_back(
          absl::StrCat("The server had ", setting.name(), " = ", setting.value()));
    }
  }
  for (const v1::File& script : subject.setup_sql()) {
    context.remarks.push_back("The database had been set up by " + script.name());
  }
  if (CountTables(example.scenario) > kMostTablesWithDefaultLocks) {
    context.remarks.emplace_back("So many tables need a raised max_locks_per_transaction");
  }
  if (global && site.has_pgtt() && site.server().is_private()) {
    context.setup.emplace_back("CREATE EXTENSION IF NOT EXISTS pgtt");
  }
  return context;
}

}  // namespace

absl::StatusOr<std::optional<Counterexample>> Judge::RunOn(Executor& executor,
                                                           v1::Scenario scenario,
                                                           Prediction prediction,
                                                           Patience patience) {
  ASSIGN_OR_RETURN(History history, executor.Run(scenario, prediction, patience));
  std::optional<Violation> violation = Check(scenario, prediction, history, plan_.Skipped());
  if (!violation) return std::nullopt;
  return MakeCounterexample(std::move(scenario), std::move(prediction), *std::move(violation),
                            std::move(history.server_log));
}

absl::StatusOr<std::optional<Counterexample>> Judge::RunOnTarget(v1::Scenario scenario,
                                                                 Prediction prediction,
                                                                 Patience patience) {
  return RunOn(target_, std::move(scenario), std::move(prediction), patience);
}

absl::StatusOr<bool> Judge::Recurs(const Counterexample& example, int tries) {
  for (; tries > 0; --tries) {
    ASSIGN_OR_RETURN(const auto again, RunOnTarget(example.scenario, example.prediction,
                                                   PatienceFor(example.scenario)));
    if (again && again->violation.SameSymptom(example.violation)) return true;
  }
  return false;
}

absl::StatusOr<v1::Origin> Judge::Attribute(const Counterexample& example, int tries) {
  if (plan_.sides.baseline == nullptr) return v1::ORIGIN_UNKNOWN;
  if (!baseline_) {
    ASSIGN_OR_RETURN(std::unique_ptr<Site> site, Site::Open(*plan_.sides.baseline, plan_.subject));
    baseline_.emplace(std::move(site));
  }
  const Violation& ours = example.violation;
  // What crashed the target may crash a baseline that others depend on.
  if (baseline_->site().gentle() && ours.property == "no-crash") return v1::ORIGIN_UNKNOWN;
  for (; tries > 0; --tries) {
    ASSIGN_OR_RETURN(const auto theirs, RunOn(*baseline_, example.scenario, example.prediction,
                                              PatienceFor(example.scenario)));
    if (theirs && theirs->violation.step == ours.step &&
        theirs->violation.property == ours.property &&
        theirs->violation.sqlstate == ours.sqlstate) {
      return v1::ORIGIN_BASELINE;
    }
  }
  return v1::ORIGIN_PATCH;
}

v1::Finding Judge::Describe(const Counterexample& example, v1::Origin origin, bool minimal) const {
  const Violation& violation = example.violation;
  const Features features = FeaturesOf(example.scenario, example.prediction);
  const Repro repro = WriteRepro(example, ContextOf(example, plan_.subject, target_.site()));
  v1::Finding finding;
  finding.set_property(violation.property);
  finding.set_origin(origin);
  finding.set_fingerprint(Fingerprint(violation, minimal ? features : Features{"not minimal"}));
  finding.set_summary(violation.summary);
  finding.set_repro_sql(repro.psql);
  finding.set_isolation_spec(repro.isolation_spec);
  finding.set_repro_statements(repro.statements);
  finding.set_sqlstate(violation.sqlstate);
  finding.set_expected(violation.expected);
  finding.set_seen(violation.seen);
  finding.mutable_features()->Add(features.begin(), features.end());
  finding.set_occurrences(1);
  finding.set_minimal(minimal);
  finding.set_server_log(target_.site().FromServerNames(example.server_log));
  *finding.mutable_scenario() = example.scenario;
  finding.set_note(FindProperty(violation.property)->only_when_strict && !plan_.options.strict());
  for (const v1::KnownFinding& known : plan_.options.known()) {
    if (!minimal || known.fingerprint() != finding.fingerprint()) continue;
    finding.set_known(true);
    finding.set_known_reason(known.reason());
  }
  finding.set_fails_run(origin != v1::ORIGIN_BASELINE && !finding.known() && !finding.note());
  return finding;
}

absl::Status Judge::Confirm(const Counterexample& example, v1::Finding& finding) {
  const bool dear = example.violation.symptom == "hang" ||
                    CountTables(example.scenario) > kMostTablesWithDefaultLocks;
  const int attempts = dear ? 1 : finding.fails_run() ? 5 : 2;
  const bool by_psql = !finding.repro_sql().empty() && !target_.site().server().psql().empty();
  while (finding.attempts() < attempts) {
    ASSIGN_OR_RETURN(
        const bool shown,
        by_psql ? target_.ReproFails(example.scenario, finding.repro_sql()) : Recurs(example, 1));
    finding.set_attempts(finding.attempts() + 1);
    finding.set_reproduced(finding.reproduced() + (shown ? 1 : 0));
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
