#include "verifier/search/searcher.h"

#include <sys/resource.h>

#include "absl/cleanup/cleanup.h"
#include "verifier/model/model.h"
#include "verifier/search/tally.h"
#include "verifier/search/triage.h"
#include "verifier/steps/generate.h"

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

absl::Status Search(const Plan& plan, std::atomic<int64_t>& next_turn,
                    const std::function<void(const v1::JobResult&)>& publish) {
  ASSIGN_OR_RETURN(std::unique_ptr<Site> site, Site::Open(*plan.sides.target, plan.subject));
  Executor executor(std::move(site));
  Triage triage(plan, executor);
  const auto skipped = plan.Skipped();
  const std::optional<int64_t> turns = TurnsOf(plan.options);

  v1::JobResult result;
  v1::Stats& stats = *result.mutable_stats();
  const Clock::time_point start = Clock::now();
  const auto elapsed = [&] { return Triage::Seconds(Clock::now() - start); };
  const auto report = [&] {
    stats.set_search_seconds(elapsed().count());
    stats.set_violations_not_shrunk(triage.not_shrunk());
    stats.set_peak_memory_bytes(PeakMemory());
    const std::vector<v1::Finding> findings = triage.findings();
    result.mutable_findings()->Assign(findings.begin(), findings.end());
    publish(result);
  };
  const absl::Cleanup last_report = report;
  report();

  while (turns || elapsed().count() < SecondsOf(plan.options)) {
    const int64_t turn = next_turn++;
    if (turns && turn >= *turns) break;
    const int64_t number = ScenarioNumber(plan.options, turn);
    v1::Scenario scenario = GenerateScenario(plan.options.seed(), number, plan.repertoire);
    Prediction prediction = *Predict(scenario);
    ASSIGN_OR_RETURN(History history, executor.Run(scenario, prediction, PatienceFor(scenario)));
    Tally(scenario, prediction, history, skipped, stats);

    const std::optional<Violation> violation = Check(scenario, prediction, history, skipped);
    if (violation) {
      stats.set_violations(stats.violations() + 1);
      const Triage::Seconds found_after = elapsed();
      const absl::Status examined =
          triage.Examine(MakeCounterexample(std::move(scenario), std::move(prediction), *violation,
                                            std::move(history.server_log)),
                         number, found_after);
      stats.set_triage_seconds(stats.triage_seconds() + (elapsed() - found_after).count());
      RETURN_IF_ERROR(examined);
      if (triage.must_stop())
        return absl::AbortedError("the search stopped at the server's first crash");
    }
    if (violation || elapsed().count() - stats.search_seconds() > 0.25) report();
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
