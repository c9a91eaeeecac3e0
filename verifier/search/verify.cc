#include "verifier/search/verify.h"

#include <sched.h>

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/stop.h"
#include "google/protobuf/json/json.h"
#include "patches/embedded.h"
#include "verifier/execute/abilities.h"
#include "verifier/execute/skips.h"
#include "verifier/execute/sql_text.h"
#include "verifier/model/model.h"
#include "verifier/search/fleet.h"
#include "verifier/search/judge.h"
#include "verifier/search/tally.h"
#include "verifier/search/verdict.h"

namespace pgresidue {
namespace {

constexpr int kMostDefaultJobs = 8;
// A saved finding may depend on OIDs, and so not show in every run.
constexpr int kReplayRuns = 10;

int JobsFor(const v1::Verification& options, const v1::Subject& subject) {
  if (options.jobs() > 0) return options.jobs();
  // On one server, a crash in one job would end the sessions of all.
  if (subject.target().has_dsn()) return 1;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? std::min(CPU_COUNT(&cores), kMostDefaultJobs)
             : 1;
}

Plan MakePlan(v1::Verification options, const v1::Subject& subject, const Sides& sides,
              Repertoire repertoire) {
  if (sides.target->has_pinned_pgtt()) {
    v1::KnownFindings shipped;
    CHECK_OK(google::protobuf::json::JsonStringToMessage(EmbeddedFiles().at("pgtt/known.json"),
                                                         &shipped));
    options.mutable_known()->MergeFrom(shipped.findings());
  }
  return {subject, sides, std::move(options), std::move(repertoire)};
}

absl::StatusOr<std::unique_ptr<Site>> OpenTarget(const v1::Subject& subject, const Sides& sides,
                                                 Reporter& reporter) {
  if (subject.target().has_dsn() && !subject.disposable()) {
    reporter.Notice(
        "A bug in the server can crash it, which ends every session on it. The search is "
        "gentle and stops at the first crash; --disposable unlocks all of it.");
  }
  reporter.Phase("probing the server", std::nullopt);
  return Site::Open(*sides.target, subject);
}

void AddTracedSkips(const v1::GateTrace& trace, v1::Evidence& evidence) {
  if (trace.skipped() == 0) return;
  const std::string traced = absl::Substitute(
      "the gate's trace reported $0 of $1 listed tables skipped", trace.skipped(), trace.listed());
  evidence.set_skips_method(evidence.skips() == v1::Evidence::SKIPS_SEEN
                                ? absl::StrCat(evidence.skips_method(), "; ", traced)
                                : traced);
  evidence.set_skips(v1::Evidence::SKIPS_SEEN);
}

// What the target lacks for this scenario; empty if nothing.
std::string Lacking(const v1::Scenario& scenario, const Abilities& abilities) {
  if (HasGlobalTables(scenario) && !abilities.repertoire.global_tables) {
    return "global temporary tables: " + abilities.evidence.untested_table_kinds().at("global");
  }
  if (CountTables(scenario) > abilities.repertoire.max_tables) {
    return absl::StrCat(CountTables(scenario), " tables");
  }
  for (const v1::Step& step : scenario.steps()) {
    for (const std::string_view kind : KindsOf(step)) {
      const auto ruled_out = abilities.evidence.ruled_out().find(kind);
      if (ruled_out != abilities.evidence.ruled_out().end())
        return absl::StrCat(kind, ": ", ruled_out->second);
    }
  }
  return "";
}

// Nothing if the target runs the scenario rightly every time.
absl::StatusOr<std::optional<v1::Finding>> ReplayOne(const v1::Finding& saved, Judge& judge,
                                                     v1::Stats& stats) {
  const v1::Scenario& scenario = saved.scenario();
  const Prediction prediction = *Predict(scenario);
  const int runs = saved.reproduced() == saved.attempts() && saved.attempts() > 0 ? 2 : kReplayRuns;
  for (int run = 0; run < runs; ++run) {
    ASSIGN_OR_RETURN(History history,
                     judge.target().Run(scenario, prediction, PatienceFor(scenario)));
    Tally(scenario, prediction, history, {}, stats);
    std::optional<Violation> violation = Check(scenario, prediction, history, {});
    if (!violation) continue;
    if (violation->may_be_the_machine && violation->property != saved.property()) {
      return absl::UnavailableError("the machine or the connection failed: " + violation->seen);
    }
    const Counterexample example =
        MakeCounterexample(scenario, prediction, *std::move(violation), history.server_log);
    ASSIGN_OR_RETURN(const v1::Origin origin, judge.Attribute(example, 1));
    v1::Finding finding = judge.Describe(example, origin, saved.minimal());
    if (!judge.target().site().gentle() || finding.property() != "no-crash") {
      RETURN_IF_ERROR(judge.Confirm(example, finding));
    }
    return finding;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<v1::JobResult> Verify(const v1::Verification& options, const v1::Subject& subject,
                                     const Sides& sides, Reporter& reporter) {
  const int jobs = JobsFor(options, subject);
  ASSIGN_OR_RETURN(const std::unique_ptr<Site> site, OpenTarget(subject, sides, reporter));
  ASSIGN_OR_RETURN(Abilities abilities, ProbeAbilities(*site, subject, options, jobs));
  v1::JobResult result;
  v1::Evidence& evidence = *result.mutable_evidence() = abilities.evidence;
  if (evidence.table_kinds().empty()) return result;

  const Plan plan = MakePlan(options, subject, sides, std::move(abilities.repertoire));
  absl::Status searched = SearchInParallel(plan, jobs, reporter, result);
  if (absl::IsInvalidArgument(searched)) return searched;
  if (StopRequested()) {
    evidence.set_shortfall("the search was stopped before its end");
  } else if (!searched.ok()) {
    evidence.set_shortfall(searched.message());
  } else if (site->janitor().Query("").ok() || site->Recover().ok()) {
    ProbeSkips(*site, plan.repertoire.max_tables, evidence);
  }
  AddTracedSkips(result.stats().gate_trace(), evidence);
  return result;
}

absl::StatusOr<v1::JobResult> ReplayFindings(const v1::FindingReplay& replay,
                                             const v1::Subject& subject, const Sides& sides,
                                             Reporter& reporter) {
  for (const v1::Finding& saved : replay.findings()) {
    if (Predict(saved.scenario())) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the scenario of finding '", saved.fingerprint(),
                     "' is damaged: a step's precondition does not hold"));
  }
  v1::Verification options;
  options.set_strict(replay.strict());
  *options.mutable_known() = replay.known();
  ASSIGN_OR_RETURN(std::unique_ptr<Site> site, OpenTarget(subject, sides, reporter));
  ASSIGN_OR_RETURN(const Abilities abilities, ProbeAbilities(*site, subject, options, 1));
  const Plan plan = MakePlan(options, subject, sides, abilities.repertoire);
  Executor executor(std::move(site));
  Judge judge(plan, executor);

  v1::JobResult result;
  std::string shortfall;
  int done = 0;
  for (const v1::Finding& saved : replay.findings()) {
    reporter.Phase("replaying", static_cast<double>(done++) / replay.findings_size());
    if (const std::string lacking = Lacking(saved.scenario(), abilities); !lacking.empty()) {
      shortfall = absl::StrCat("finding ", saved.fingerprint(), " needs ", lacking);
      continue;
    }
    const auto finding = ReplayOne(saved, judge, *result.mutable_stats());
    if (!finding.ok()) {
      shortfall = finding.status().message();
      break;
    }
    if (!*finding) continue;
    reporter.Found(**finding);
    v1::JobResult one;
    *one.add_findings() = **finding;
    AddResult(one, result);
    if (executor.site().gentle() && (*finding)->property() == "no-crash") break;
  }
  if (FailIfFaulty(result)) return result;
  result.set_verdict(shortfall.empty() ? v1::VERDICT_PASS : v1::VERDICT_INCONCLUSIVE);
  result.set_reason(!shortfall.empty()
                        ? shortfall
                        : absl::Substitute("$0 of $1 saved finding(s) still show, and none is new",
                                           result.findings_size(), replay.findings_size()));
  return result;
}

}  // namespace pgresidue
