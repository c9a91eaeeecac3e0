#include "verifier/search/verify.h"

#include <sched.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/stop.h"
#include "profiles/profile.h"
#include "verifier/probe/skips.h"
#include "verifier/search/corpus_keeper.h"
#include "verifier/search/pool.h"
#include "verifier/search/prepare.h"
#include "verifier/search/searcher.h"
#include "verifier/triage/triage.h"
#include "verifier/verdict/sum.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostDefaultJobs = 8;
// Past the duration. There is time to see a hang twice, and a second is left to stop the servers.
constexpr auto kTimeToShrink = std::chrono::seconds(14);
constexpr auto kTimeToEnd = std::chrono::seconds(19);

void AddTracedSkips(const std::string& traced, v1::Evidence& evidence) {
  if (traced.empty()) return;
  evidence.set_skips_method(evidence.skips() == v1::Evidence::SKIPS_SEEN
                                ? absl::StrCat(evidence.skips_method(), "; ", traced)
                                : traced);
  evidence.set_skips(v1::Evidence::SKIPS_SEEN);
}

// Examines what the target did wrong in a probe.
absl::Status ExamineProbes(const std::vector<Counterexample>& suspects, Prepared& prepared,
                           Reporter& reporter, v1::JobResult& result) {
  Triage triage(prepared.plan, prepared.target);
  const Skipped skipped = prepared.plan.skipped();
  absl::Status status;
  for (const Counterexample& example : suspects) {
    if (!status.ok() || skipped.contains(example.violation.property)) continue;
    status =
        triage.Examine(example, Triage::kProbe, Triage::Seconds(result.stats().search_seconds()));
  }
  const v1::JobResult examined = triage.result();
  for (const v1::Finding& finding : examined.findings()) reporter.Found(finding);
  AddResult(examined, result);
  return status;
}

absl::Status LookForSkips(Prepared& prepared, Reporter& reporter, v1::JobResult& result) {
  v1::Evidence& evidence = *result.mutable_evidence();
  evidence.set_skips_method("the time was up before it was probed");
  ScenarioServer& server = prepared.target.server();
  if (!server.janitor().Query("").ok()) RETURN_IF_ERROR(server.Recover());
  const auto suspects =
      ProbeSkips(prepared.target, prepared.plan.target.space.max_tables, evidence);
  RETURN_IF_ERROR(suspects.status());
  // What fails here has most often been found already, with a shorter repro.
  return HasFailure(result) ? absl::OkStatus()
                            : ExamineProbes(*suspects, prepared, reporter, result);
}

absl::Status SearchAndProbe(Prepared& prepared, int jobs, Reporter& reporter,
                            v1::JobResult& result) {
  Plan& plan = prepared.plan;
  v1::Evidence& evidence = *result.mutable_evidence();
  ASSIGN_OR_RETURN(const CorpusKeeper keeper, CorpusKeeper::Open(plan, reporter));
  evidence.set_starting_corpus(plan.starting_corpus.scenarios_size());
  const Schedule schedule(plan.options.seed(), plan.target.space);
  evidence.mutable_step_kinds()->Assign(schedule.kinds().begin(), schedule.kinds().end());
  // What was asked for by name applies, whether or not the server can do it.
  for (const StepKind& kind : AllStepKinds()) {
    if (!kind.arranges && !schedule.kinds().contains(kind.name) &&
        std::ranges::count(plan.options.only(), kind.name) > 0)
      evidence.add_step_kinds(kind.name);
  }
  if (!TurnsOf(plan.options)) {
    plan.wrap_up = Clock::now() + DurationOf(plan.options) + kTimeToShrink;
    plan.end = plan.wrap_up + (kTimeToEnd - kTimeToShrink);
  }
  const StopDeadline deadline(plan.end);

  RETURN_IF_ERROR(ExamineProbes(plan.target.suspects, prepared, reporter, result));
  if (evidence.table_kinds().empty() || (plan.options.fail_fast() && HasFailure(result))) {
    return absl::OkStatus();
  }
  // The probe would hold up the first finding, unless the verdict rests on it. Then it must not be
  // left to what time the search spares.
  const bool probes_first = plan.options.require_skips();
  if (probes_first) RETURN_IF_ERROR(LookForSkips(prepared, reporter, result));
  v1::KeptScenarios kept;
  const absl::Status searched = SearchInParallel(plan, schedule, jobs, reporter, result, &kept);
  keeper.Save(kept, reporter);
  RETURN_IF_ERROR(searched);
  return probes_first ? absl::OkStatus() : LookForSkips(prepared, reporter, result);
}

}  // namespace

int JobsFor(const v1::Verification& options, const v1::Subject& subject) {
  if (options.jobs() > 0) return options.jobs();
  // On one server, a crash in one job would end the sessions of all.
  if (subject.target().has_dsn()) return 1;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? std::min(CPU_COUNT(&cores), kMostDefaultJobs)
             : 1;
}

absl::StatusOr<v1::JobResult> Verify(const v1::Verification& options, const v1::Subject& subject,
                                     const Sides& sides, Reporter& reporter,
                                     const std::filesystem::path& cache) {
  const int jobs = JobsFor(options, subject);
  ASSIGN_OR_RETURN(Prepared prepared, Prepare(options, subject, sides, jobs, reporter, cache));
  v1::JobResult result;
  v1::Evidence& evidence = *result.mutable_evidence() = prepared.plan.target.evidence;
  if (const int64_t kept = prepared.plan.target.space.kept_bytes; kept > 0) {
    result.add_notices(absl::StrCat(
        "A commit leaves up to ", kept,
        " bytes more in a relation than stock does. That does not grow, so it is allowed."));
  }
  absl::Status searched = SearchAndProbe(prepared, jobs, reporter, result);
  if (absl::IsInvalidArgument(searched)) return searched;
  const bool out_of_time = absl::IsCancelled(searched) && Clock::now() >= prepared.plan.end;
  if (out_of_time) searched = absl::OkStatus();
  if (StopRequested()) searched = absl::CancelledError("the search was stopped before its end");
  FallShort(searched, evidence);
  if (!searched.ok()) evidence.clear_skips_method();
  for (const Profile::Trace* trace : PartsOf(&Profile::trace)) {
    AddTracedSkips(trace->skips(result.stats()), evidence);
  }
  return result;
}

}  // namespace pgresidue
