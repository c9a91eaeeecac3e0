// Measures the search on the default target, as ratios within this one run:
//   bazel/run run //jobs:search_speed [-- SECONDS]
// It needs two idle cores, and takes about fifteen times SECONDS (default 10).

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "absl/log/check.h"
#include "jobs/job.h"
#include "postgres/client/psql.h"
#include "postgres/testing/testing.h"
#include "verifier/execute/executor.h"
#include "verifier/generate/generate.h"
#include "verifier/model/model.h"
#include "verifier/probe/abilities.h"
#include "verifier/repro/repro.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// What psql can replay: one session, and nothing that outlives it.
v1::Verification OneSessionOptions() {
  v1::Verification options;
  options.add_table_kinds("local");
  for (const char* kind : {"second-connection", "reconnect", "evicted-buffers",
                           "interrupted-truncation", "foreign-drop", "permanent-table"}) {
    options.add_skip(kind);
  }
  return options;
}

// The two alternate in batches, so that a change in the machine's speed affects both.
void CompareWithPsql(double seconds) {
  RecordingReporter reporter;
  const v1::Subject subject;
  const Sides sides = Provision(subject, /*assertions=*/true, TestCache(), reporter).value();
  Executor executor(ScenarioServer::Open(*sides.target, subject).value());
  const SearchSpace space =
      ProbeAbilities(executor, subject, OneSessionOptions(), 1, nullptr).value().space;
  const std::unique_ptr<Server> replayed = sides.target->Start().value();

  constexpr int kBatch = 50;
  double searching = 0;
  double replaying = 0;
  int number = 0;
  for (; searching < seconds; number += kBatch) {
    std::vector<v1::Scenario> batch;
    Clock::time_point start = Clock::now();
    for (int i = 0; i < kBatch; ++i) {
      const v1::Scenario& scenario = batch.emplace_back(GenerateScenario(1, number + i, space));
      const Prediction prediction = *Predict(scenario);
      const History history = executor.Run(scenario, prediction, PatienceFor(scenario)).value();
      CHECK(Check(scenario, prediction, history, {}).empty());
    }
    searching += SecondsSince(start);

    std::string script = "\\set ON_ERROR_STOP off\n\\o /dev/null\n";
    for (const v1::Scenario& scenario : batch) {
      for (const v1::Step& step : scenario.steps()) script += PsqlText(step);
      // Otherwise the next session would start while this one drops its tables, on another core.
      script += "DISCARD TEMP;\n\\connect\n";
    }
    start = Clock::now();
    CHECK_EQ(RunPsql(*replayed, script, std::chrono::minutes(10)).value().exit_code, 0);
    replaying += SecondsSince(start);
  }
  std::printf("search against psql:    %.2f  (%d scenarios in %.1f s and %.1f s)\n",
              replaying / searching, number, searching, replaying);
}

v1::Stats Search(int jobs, int64_t scenarios, double seconds) {
  v1::RunSpec spec;
  v1::Verification& options = *spec.mutable_verification();
  options.set_seed(1);
  options.set_jobs(jobs);
  options.set_duration_seconds(seconds);
  if (scenarios > 0) options.set_scenarios(scenarios);
  RecordingReporter reporter;
  const v1::JobResult result = RunJob(spec, TestCache(), reporter).value();
  CHECK_EQ(result.verdict(), v1::VERDICT_PASS) << result.reason();
  return result.stats();
}

double Rate(const v1::Stats& stats) {
  return static_cast<double>(stats.commits_checked()) / stats.search_seconds();
}

void CompareRuns(double seconds) {
  const v1::Stats one = Search(1, 0, 2 * seconds);
  const v1::Stats two = Search(2, one.scenarios(), 0);
  std::printf("2 jobs against 1:       %.2f  (%.0f and %.0f commits/s)\n", Rate(two) / Rate(one),
              Rate(two), Rate(one));
  const v1::Stats longer = Search(2, 10 * one.scenarios(), 0);
  std::printf("10 times as long, rate: %.2f  (%.0f commits/s for %.0f s)\n",
              Rate(longer) / Rate(two), Rate(longer), longer.search_seconds());
  std::printf("the same, memory:       %.2f  (%ld and %ld MB at the peak)\n",
              static_cast<double>(longer.peak_memory_bytes()) /
                  static_cast<double>(two.peak_memory_bytes()),
              longer.peak_memory_bytes() >> 20, two.peak_memory_bytes() >> 20);
}

}  // namespace
}  // namespace pgresidue

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 10;
  // First, because the searches fork from this process and would inherit its memory.
  pgresidue::CompareRuns(seconds);
  pgresidue::CompareWithPsql(seconds);
}
