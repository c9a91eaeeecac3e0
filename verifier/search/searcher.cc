#include "verifier/search/searcher.h"

#include <sys/resource.h>

#include "absl/cleanup/cleanup.h"
#include "verifier/model/model.h"
#include "verifier/search/tally.h"
#include "verifier/triage/triage.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

int64_t ScenarioNumber(const v1::Verification& options, int64_t turn) {
  return options.has_shard() ? turn * options.shard().count() + options.shard().index() - 1 : turn;
}

int64_t PeakMemory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

}  // namespace

std::optional<int64_t> TurnsOf(const v1::Verification& options) {
  if (!options.has_scenarios()) return std::nullopt;
  if (!options.has_shard()) return options.scenarios();
  return (options.scenarios() + options.shard().count() - options.shard().index()) /
         options.shard().count();
}

absl::Status Search(const Plan& plan, const Schedule& schedule, std::atomic<int64_t>& next_turn,
                    const std::function<void(const v1::JobResult&)>& publish) {
  ASSIGN_OR_RETURN(std::unique_ptr<ScenarioServer> server,
                   ScenarioServer::Open(*plan.sides.target, plan.subject));
  Executor executor(std::move(server));
  Triage triage(plan, executor);
  const std::optional<int64_t> turns = TurnsOf(plan.options);
  const Clock::time_point start = Clock::now();
  TrialOptions options{.skipped = plan.skipped()};
  if (!turns) options.until = std::min(start + DurationOf(plan.options), plan.wrap_up);

  v1::JobResult own;
  v1::Stats& stats = *own.mutable_stats();
  options.compare = triage.references().Comparing(stats);
  const auto elapsed = [&] { return Triage::Seconds(Clock::now() - start); };
  const auto report = [&] {
    stats.set_search_seconds(elapsed().count());
    stats.set_peak_memory_bytes(PeakMemory());
    v1::JobResult result = triage.result();
    AddResult(own, result);
    publish(result);
  };
  const absl::Cleanup last_report = report;
  report();

  // The plan's end cuts short whatever is under way, and that is no failure of the search.
  const auto is_out_of_time = [&](const absl::Status& status) {
    return absl::IsCancelled(status) && Clock::now() >= plan.end;
  };
  while (Clock::now() < options.until) {
    const int64_t turn = next_turn++;
    if (turns && turn >= *turns) break;
    const int64_t number = ScenarioNumber(plan.options, turn);
    const v1::Scenario scenario = schedule.At(number);
    const Prediction prediction = *Predict(scenario);
    const absl::StatusOr<Trial> trial = RunTrial(executor, scenario, prediction, options);
    if (is_out_of_time(trial.status())) {
      AddIncident(number, "the time was up while the server was still at work on it", own);
      break;
    }
    RETURN_IF_ERROR(trial.status());
    Tally(scenario, prediction, trial->history, options.skipped, stats);
    if (trial->history.left_tables && own.notices().empty()) {
      own.add_notices(
          "Some of the run's tables could not be dropped; `pgresidue cleanup` drops them.");
    }
    if (!trial->violations.empty()) stats.set_violations(stats.violations() + 1);
    for (const Counterexample& example : trial->violations) {
      const Triage::Seconds found_after = elapsed();
      const absl::Status examined = triage.Examine(example, number, found_after);
      stats.set_triage_seconds(stats.triage_seconds() + (elapsed() - found_after).count());
      if (!is_out_of_time(examined)) RETURN_IF_ERROR(examined);
    }
    if (!trial->violations.empty() || elapsed().count() - stats.search_seconds() > 0.25) report();
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
