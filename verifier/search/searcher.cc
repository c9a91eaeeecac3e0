#include "verifier/search/searcher.h"

#include <sys/resource.h>

#include "verifier/generate/smoke.h"
#include "verifier/model/model.h"
#include "verifier/search/tally.h"
#include "verifier/steer/episodes.h"
#include "verifier/steer/guide.h"
#include "verifier/steer/kept.h"
#include "verifier/steer/mutate.h"
#include "verifier/triage/triage.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// The share of the time for scenarios that are made from kept ones. The opening comes first, since
// a short search must get through it.
constexpr double kSteeredShare = 0.45;
constexpr double kSteeredShareInOpening = 0.2;
// A timed search starts with smoke scenarios for a share of its duration, and later gives them a
// share of its time.
constexpr double kSmokeShareAtStart = 0.3;
constexpr Triage::Seconds kLongestSmokeStart{5};
constexpr double kSmokeShare = 0.12;
// How often one scenario goes on after a violation.
constexpr int kMostResumptions = 3;

int64_t ScenarioNumber(const v1::Verification& options, int64_t turn) {
  return options.has_shard() ? turn * options.shard().count() + options.shard().index() - 1 : turn;
}

int64_t PeakMemory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

class Searcher {
 public:
  Searcher(const Plan& plan, const Schedule& schedule, std::unique_ptr<ScenarioServer> server,
           const std::function<void(v1::SearcherMessage)>& publish, int process)
      : plan_(plan),
        schedule_(schedule),
        publish_(publish),
        executor_(std::move(server)),
        triage_(plan, executor_),
        own_seed_(plan.options.seed() + 1 + process),
        guide_(own_seed_) {
    if (!turns_) options_.until = std::min(start_ + DurationOf(plan.options), plan.wrap_up);
    options_.compare = triage_.references().Comparing(stats_);
  }

  absl::Status Run(SharedCounters& counters) {
    publish_(Report());
    absl::Status status;
    while (status.ok() && Clock::now() < options_.until) {
      if (IsSmokeTurn()) {
        status = RunSmoke(counters);
      } else if (!turns_ && IsSteeredTurn(counters)) {
        status = RunSteered(counters);
      } else if (const int64_t turn = counters.next_turn++; !turns_ || turn < *turns_) {
        status = RunNumbered(ScenarioNumber(plan_.options, turn));
      } else {
        break;
      }
    }
    v1::SearcherMessage last = Report();
    for (v1::KeptScenario& kept : guide_.Best(kMostKept))
      *last.mutable_kept()->add_scenarios() = std::move(kept);
    publish_(std::move(last));
    // The plan's end cuts short whatever is under way, and that is no failure of the search.
    return IsOutOfTime(status) ? absl::OkStatus() : status;
  }

 private:
  Triage::Seconds elapsed() const { return Clock::now() - start_; }

  bool IsOutOfTime(const absl::Status& status) const {
    return absl::IsCancelled(status) && Clock::now() >= plan_.end;
  }

  v1::SearcherMessage Report() {
    stats_.set_search_seconds(elapsed().count());
    stats_.set_peak_memory_bytes(PeakMemory());
    v1::SearcherMessage message;
    AddResult(own_, *message.mutable_result() = triage_.result());
    for (const auto& [symptom, sentence] : triage_.references().fixes())
      message.mutable_result()->add_notices(sentence);
    return message;
  }

  bool IsSmokeTurn() const {
    const Triage::Seconds at_start = std::min<Triage::Seconds>(
        DurationOf(plan_.options) * kSmokeShareAtStart, kLongestSmokeStart);
    return !turns_ && plan_.options.only().empty() &&
           (elapsed() < at_start || smoke_time_ < elapsed() * kSmokeShare);
  }

  // Most faults are plain ones, and the references would take two thirds of the time to find them.
  absl::Status RunSmoke(SharedCounters& counters) {
    const TimePoint start = Clock::now();
    const auto compare = std::exchange(options_.compare, nullptr);
    const int64_t number = ScenarioNumber(plan_.options, counters.next_smoke_turn++);
    absl::Status status =
        RunScenario(SmokeScenario(plan_.options.seed(), number, space()),
                    ScenarioNumber(plan_.options, counters.next_turn), /*is_steered=*/false);
    options_.compare = compare;
    smoke_time_ += Clock::now() - start;
    return status;
  }

  bool IsSteeredTurn(const SharedCounters& counters) const {
    const bool has_parent =
        !guide_.empty() || counters.next_kept < plan_.starting_corpus.scenarios_size();
    const bool is_opening =
        ScenarioNumber(plan_.options, counters.next_turn) < schedule_.opening_size();
    return plan_.steers && has_parent && steering_credit_ > Triage::Seconds(0) &&
           (!is_opening || steering_time_ < elapsed() * kSteeredShareInOpening);
  }

  // Edges have no names that outlast a build, so the starting corpus is run to learn its own.
  absl::Status RunSteered(SharedCounters& counters) {
    const TimePoint start = Clock::now();
    const auto& starting = plan_.starting_corpus.scenarios();
    const int kept = counters.next_kept < starting.size() ? counters.next_kept++ : starting.size();
    if (kept >= starting.size() && guide_.empty()) return absl::OkStatus();
    const v1::KeptScenario parent = kept < starting.size() ? starting[kept] : guide_.Choose();
    absl::Status status =
        RunScenario(kept < starting.size()
                        ? parent.scenario()
                        : Mutate(parent, guide_.Choose(), own_seed_, stats_.scenarios(), space()),
                    ScenarioNumber(plan_.options, counters.next_turn), /*is_steered=*/true);
    steering_time_ += Clock::now() - start;
    steering_credit_ -= (Clock::now() - start) * (1 - kSteeredShare);
    return status;
  }

  // Which edges a scenario reaches depends on OIDs and timing. So where the scenarios must repeat,
  // only the starting corpus steers: every second one after the opening is made from it.
  absl::Status RunNumbered(int64_t number) {
    const auto& starting = plan_.starting_corpus.scenarios();
    const int64_t later = number - schedule_.opening_size();
    if (turns_ && !starting.empty() && later >= 0 && later % 2 == 1) {
      const auto nth = [&](int64_t n) { return starting[static_cast<int>(n % starting.size())]; };
      return RunScenario(Mutate(nth(later / 2), nth(number), plan_.options.seed(), number, space()),
                         number, /*is_steered=*/true);
    }
    const TimePoint start = Clock::now();
    absl::Status status = RunScenario(schedule_.At(number), number, /*is_steered=*/false);
    steering_credit_ = std::min<Triage::Seconds>(
        steering_credit_ + (Clock::now() - start) * kSteeredShare, std::chrono::seconds(1));
    return status;
  }

  absl::Status RunScenario(const v1::Scenario& scenario, int64_t number, bool is_steered) {
    Remainder rest{scenario};
    bool ended_early = false;
    for (int round = 0; round <= kMostResumptions; ++round) {
      const Prediction prediction = *Predict(rest.scenario);
      const absl::StatusOr<Trial> trial = RunTrial(executor_, rest.scenario, prediction, options_);
      if (IsOutOfTime(trial.status()))
        AddIncident(number, "the time was up while the server was still at work on it", own_);
      RETURN_IF_ERROR(trial.status());
      if (round == 0) TallyScenario(scenario, trial->history, stats_);
      if (round == 0 && is_steered) stats_.set_scenarios_steered(stats_.scenarios_steered() + 1);
      if (round == 1) stats_.set_scenarios_resumed(stats_.scenarios_resumed() + 1);
      const bool ends_early = !TallySteps(rest.scenario, prediction, trial->history,
                                          options_.skipped, rest.first_new, stats_);
      stats_.set_scenarios_ended_early(stats_.scenarios_ended_early() + (ends_early ? 1 : 0) -
                                       (std::exchange(ended_early, ends_early) ? 1 : 0));
      RETURN_IF_ERROR(Digest(rest.scenario, *trial, number));
      if (trial->violations.empty() || Clock::now() >= options_.until) break;
      const Counterexample& first = trial->violations[0];
      if (FindProperty(first.violation.property)->only_when_strict) break;
      std::optional<Remainder> next =
          RemainderOf(rest.scenario, first.violation.step, first.WrongTable(), space());
      if (!next) break;
      rest = *std::move(next);
    }
    return absl::OkStatus();
  }

  // Learns from a trial, or examines its violations.
  absl::Status Digest(const v1::Scenario& scenario, const Trial& trial, int64_t number) {
    if (trial.history.left_tables && own_.notices().empty()) {
      own_.add_notices(
          "Some of the run's tables could not be dropped; `pgresidue cleanup` drops them.");
    }
    if (trial.violations.empty() && plan_.steers) guide_.Learn(scenario, trial.history);
    if (!trial.violations.empty()) stats_.set_violations(stats_.violations() + 1);
    absl::Status status;
    for (const Counterexample& example : trial.violations) {
      const Triage::Seconds found_after = elapsed();
      if (status.ok()) status = triage_.Examine(example, number, found_after);
      stats_.set_triage_seconds(stats_.triage_seconds() + (elapsed() - found_after).count());
    }
    if (!trial.violations.empty() || elapsed().count() - stats_.search_seconds() > 0.25)
      publish_(Report());
    return status;
  }

  const SearchSpace& space() const { return plan_.target.space; }

  const Plan& plan_;
  const Schedule& schedule_;
  const std::function<void(v1::SearcherMessage)>& publish_;
  const std::optional<int64_t> turns_ = TurnsOf(plan_.options);
  const TimePoint start_ = Clock::now();
  Executor executor_;
  Triage triage_;
  const uint64_t own_seed_;
  Guide guide_;
  TrialOptions options_{.skipped = plan_.skipped()};
  v1::JobResult own_;
  v1::Stats& stats_ = *own_.mutable_stats();
  Triage::Seconds smoke_time_{};
  Triage::Seconds steering_time_{};
  // Other scenarios earn it, and steered ones use it up.
  Triage::Seconds steering_credit_{};
};

}  // namespace

std::optional<int64_t> TurnsOf(const v1::Verification& options) {
  if (!options.has_scenarios()) return std::nullopt;
  if (!options.has_shard()) return options.scenarios();
  return (options.scenarios() + options.shard().count() - options.shard().index()) /
         options.shard().count();
}

absl::Status Search(const Plan& plan, const Schedule& schedule, SharedCounters& counters,
                    const std::function<void(v1::SearcherMessage)>& publish) {
  ASSIGN_OR_RETURN(std::unique_ptr<ScenarioServer> server,
                   ScenarioServer::Open(*plan.sides.target, plan.subject));
  return Searcher(plan, schedule, std::move(server), publish, counters.next_process++)
      .Run(counters);
}

}  // namespace pgresidue
