// Searches small wrong versions of a patch. One build has them all, and its environment selects
// one.

#include <cmath>
#include <random>

#include "base/stop.h"
#include "base/text.h"
#include "jobs/coverage.h"
#include "jobs/mutate/mutants.h"
#include "re2/re2.h"
#include "verifier/search/pool.h"
#include "verifier/search/prepare.h"
#include "verifier/search/verify.h"
#include "verifier/verdict/sum.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kMostMutants = 3000;

// A side whose next servers make one mistake, or none.
class SwitchedSide final : public Side {
 public:
  explicit SwitchedSide(const Side& built) : built_(built), plan_(*built.plan()) {}

  void Select(int number) { plan_.install.environment[kMistakeVariable] = absl::StrCat(number); }
  const v1::ServerDescription& description() const override { return built_.description(); }
  absl::StatusOr<std::unique_ptr<Server>> Start() const override { return StartCluster(plan_); }

 private:
  const Side& built_;
  ClusterPlan plan_;
};

// That of one mutant.
v1::Verification SearchOf(const v1::Mutation& mutation) {
  v1::Verification search = mutation.search();
  search.clear_shard();
  if (!search.has_duration_seconds()) search.set_duration_seconds(8);
  return search;
}

class Mutation {
 public:
  Mutation(Job& job, v1::JobResult& result)
      : job_(job), asked_(job.spec.mutation()), result_(result) {}

  absl::Status Run() {
    v1::RunSpec control;
    v1::Verification& search = *control.mutable_verification() = SearchOf(asked_);
    search.set_coverage(true);
    RETURN_IF_ERROR(ProvisionCounted(job_, search));
    changes_ = *job_.sides.target->changes();
    RETURN_IF_ERROR(ListMutants());
    // Mutants mean nothing if the patch itself fails. This search also finds the lines that run.
    search.set_duration_seconds(2 * search.duration_seconds());
    Counts counts;
    ASSIGN_OR_RETURN(result_, VerifyAndCount(job_, search, &counts));
    const Ruling ruling = Decide(control, result_);
    if (ruling.verdict != v1::VERDICT_PASS)
      return absl::AbortedError("no mutant was tried, since the patch itself did not pass: " +
                                ruling.reason);
    for (Candidate& each : candidates_) {
      const std::map<int, LineCount>& lines = counts[each.file->path];
      if (std::none_of(lines.lower_bound(each.mistake.first_line),
                       lines.upper_bound(each.mistake.last_line),
                       [](const auto& line) { return line.second.runs > 0; })) {
        each.mutant.set_outcome(v1::Mutant::OUTCOME_NOT_EXECUTED);
      }
    }
    const absl::Status status = BuildAndTry();
    Sum();
    return status;
  }

 private:
  struct Candidate {
    const ChangedFile* file;
    Mistake mistake;
    v1::Mutant mutant;

    bool IsOpen() const { return mutant.outcome() == v1::Mutant::OUTCOME_OUT_OF_TIME; }
  };

  absl::Status ListMutants() {
    const v1::Shard& shard = asked_.search().shard();
    int number = 0;
    for (const ChangedFile& file : changes_) {
      if (!file.IsServerUnit() || !file.path.ends_with(".c")) continue;
      for (Mistake& mistake : MistakesIn(file.path, file.text, file.lines)) {
        mistake.number = ++number;
        if (shard.count() > 0 && (number - 1) % shard.count() != shard.index() - 1) continue;
        v1::Mutant mutant;
        mutant.set_file(ValidUtf8(file.path));
        mutant.set_line(mistake.first_line);
        mutant.set_diff(ValidUtf8(mistake.diff, 1000));
        mutant.set_mistake(mistake.kind);
        mutant.set_outcome(v1::Mutant::OUTCOME_OUT_OF_TIME);
        candidates_.push_back({&file, std::move(mistake), std::move(mutant)});
      }
    }
    if (candidates_.empty())
      return Refuse("mutation: no statement of the server's C files is changed$0",
                    number > 0 ? " in this shard" : "");
    if (candidates_.size() <= kMostMutants) return absl::OkStatus();
    return Refuse("mutation: $0 mutants are more than the limit of $1; divide them with --shard",
                  candidates_.size(), kMostMutants);
  }

  // Leaves out the mistakes that the compiler refuses, until it refuses none.
  absl::StatusOr<Sides> Build() {
    while (true) {
      Variation variation{.without_baseline = true};
      for (const ChangedFile& file : changes_) {
        std::vector<Mistake> mistakes;
        for (const Candidate& each : candidates_) {
          if (each.file == &file && each.mutant.outcome() != v1::Mutant::OUTCOME_DOES_NOT_COMPILE)
            mistakes.push_back(each.mistake);
        }
        if (!mistakes.empty()) variation.replaced[file.path] = WithSwitches(file.text, mistakes);
      }
      absl::StatusOr<Sides> sides =
          Provision(job_.spec.subject(), /*assertions=*/true, job_.cache, job_.reporter, variation);
      if (sides.ok() || !LeaveOutRefused(sides.status().message())) return sides;
    }
  }

  bool LeaveOutRefused(std::string_view errors) {
    static const RE2 place(R"(([\w.-]+\.c):(\d+):\d+: )");
    bool any = false;
    std::string name;
    for (int line = 0; RE2::FindAndConsume(&errors, place, &name, &line);) {
      for (Candidate& each : candidates_) {
        if (!each.file->path.ends_with("/" + name) || line < each.mistake.first_line ||
            line > each.mistake.last_line)
          continue;
        any |= each.mutant.outcome() != v1::Mutant::OUTCOME_DOES_NOT_COMPILE;
        each.mutant.set_outcome(v1::Mutant::OUTCOME_DOES_NOT_COMPILE);
      }
    }
    return any;
  }

  absl::Status BuildAndTry() {
    ASSIGN_OR_RETURN(const Sides built, Build());
    // The baseline is the same build with no mistake, so that only the mistake can be blamed.
    const Sides sides{std::make_unique<SwitchedSide>(*built.target),
                      std::make_unique<SwitchedSide>(*built.target)};
    v1::Verification search = SearchOf(asked_);
    search.set_fail_fast(true);
    search.clear_known();
    const int jobs = JobsFor(search, job_.spec.subject());
    InnerReporter quiet(job_.reporter, std::nullopt);
    ASSIGN_OR_RETURN(Prepared prepared, Prepare(search, job_.spec.subject(), sides, jobs, quiet));
    prepared.plan.shrinks = false;
    const Schedule schedule(search.seed(), prepared.plan.target.space);

    // In a random order, what fits the budget is a fair sample.
    std::vector<Candidate*> order;
    for (Candidate& each : candidates_) {
      if (each.IsOpen()) order.push_back(&each);
    }
    std::ranges::shuffle(order, std::mt19937_64(search.seed()));
    const Seconds budget(asked_.budget_seconds() > 0 ? asked_.budget_seconds() : 600);
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < order.size() && Clock::now() - start < budget; ++i) {
      job_.reporter.Phase(absl::StrCat("searching ", order.size(), " mutants"),
                          std::max(static_cast<double>(i) / static_cast<double>(order.size()),
                                   (Clock::now() - start) / budget));
      static_cast<SwitchedSide&>(*sides.target).Select(order[i]->mistake.number);
      Try(prepared.plan, schedule, jobs, order[i]->mutant);
      if (StopRequested()) return absl::CancelledError("the mutants were stopped before their end");
    }
    return absl::OkStatus();
  }

  void Try(Plan& plan, const Schedule& schedule, int jobs, v1::Mutant& mutant) const {
    const Clock::time_point start = Clock::now();
    InnerReporter quiet(job_.reporter, std::nullopt);
    v1::JobResult seen;
    const absl::Status status = SearchInParallel(plan, schedule, jobs, quiet, seen);
    if (StopRequested()) return;
    mutant.set_seconds(Seconds(Clock::now() - start).count());
    const auto killer = std::ranges::find_if(seen.findings(), &v1::Finding::fails_run);
    const auto starts = [&](const Side& side) {
      return ScenarioServer::Open(side, plan.subject).ok();
    };
    if (killer != seen.findings().end()) {
      mutant.set_outcome(v1::Mutant::OUTCOME_KILLED);
      mutant.set_detail(ValidUtf8(killer->property() + ": " + killer->summary(), 200));
    } else if (status.ok()) {
      mutant.set_outcome(v1::Mutant::OUTCOME_SURVIVED);
    } else {
      mutant.set_outcome(!starts(*plan.sides.target) && starts(*plan.sides.baseline)
                             ? v1::Mutant::OUTCOME_KILLED
                             : v1::Mutant::OUTCOME_TROUBLE);
      mutant.set_detail(ValidUtf8(status.message(), 200));
    }
  }

  void Sum() {
    v1::MutationResult& sum = *result_.mutable_mutation();
    double seconds = 0;
    for (const Candidate& each : candidates_) {
      *sum.add_mutants() = each.mutant;
      sum.set_killed(sum.killed() + (each.mutant.outcome() == v1::Mutant::OUTCOME_KILLED ? 1 : 0));
      sum.set_survived(sum.survived() +
                       (each.mutant.outcome() == v1::Mutant::OUTCOME_SURVIVED ? 1 : 0));
      seconds += each.mutant.seconds();
    }
    sum.set_mean_seconds(seconds / std::max(1, sum.killed() + sum.survived()));
  }

  Job& job_;
  const v1::Mutation& asked_;
  v1::JobResult& result_;
  std::vector<ChangedFile> changes_;
  std::vector<Candidate> candidates_;
};

absl::Status ValidateMutation(const v1::RunSpec& spec) {
  const v1::Mutation& asked = spec.mutation();
  if (std::isnan(asked.budget_seconds()) || asked.budget_seconds() < 0 ||
      asked.budget_seconds() > 7 * 24 * 3600) {
    return Refuse("mutation.budget_seconds must be from 0 to a week");
  }
  if (std::isnan(asked.fail_below()) || asked.fail_below() < 0 || asked.fail_below() > 1) {
    return Refuse("mutation.fail_below must be a share from 0 to 1, such as 0.8");
  }
  if (asked.search().has_scenarios() || asked.search().regress())
    return Refuse("mutation.search takes a duration, and no regression suite");
  v1::RunSpec search = spec;
  *search.mutable_verification() = asked.search();
  return ValidateJob(search);
}

absl::StatusOr<v1::JobResult> Mutate(Job& job) {
  v1::JobResult result;
  absl::Status status = Mutation(job, result).Run();
  if (!result.has_evidence()) return status;
  FallShort(status, *result.mutable_evidence());
  return result;
}

Ruling RuleOnMutants(const v1::RunSpec& spec, const v1::JobResult& whole) {
  const v1::Mutation& asked = spec.mutation();
  const v1::MutationResult& result = whole.mutation();
  const int tried = result.killed() + result.survived();
  const int untried = result.mutants_size() - tried;
  if (tried == 0) return Inconclusive("none of $0 could be tried", Counted(untried, "mutant"));
  const std::string tally =
      absl::StrCat("the search killed ", result.killed(), " of ", Counted(tried, "mutant"),
                   untried == 0 ? "" : absl::StrCat("; ", untried, " more could not be tried"));
  if (result.killed() >= asked.fail_below() * tried) return {v1::VERDICT_PASS, tally};
  return Rule(v1::VERDICT_FAIL, "$0; a share of $1 is required", tally, asked.fail_below());
}

std::string OwnCodeOfMutation(const v1::RunSpec& spec) {
  return OwnCodeOfSearch(spec.mutation().search(), "run.spec.mutation.search.");
}

}  // namespace

std::vector<JobKind> MutateJobs() {
  return {{v1::RunSpec::kMutation, Mutate, RuleOnMutants, ValidateMutation,
           JobKind::Builds::kNothing, OwnCodeOfMutation}};
}

}  // namespace pgresidue
