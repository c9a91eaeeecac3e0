// Finds the commit or patch with which a finding first shows.

#include <algorithm>
#include <set>

#include "base/stop.h"
#include "base/text.h"
#include "jobs/kind.h"
#include "postgres/build/recipes.h"
#include "postgres/source/git.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using Step = v1::BisectionStep;

// Versions of the target, from a good one to a bad one.
struct Range {
  std::string good;
  std::string bad;
  // As CommitsBetween() gives them.
  std::function<absl::StatusOr<std::vector<std::string>>(const std::vector<std::string>& good,
                                                         const std::string& bad)>
      between;
  std::function<v1::Subject(const std::string& version)> subject;
  std::function<void(const std::string& version, v1::BisectionResult& result)> name_first_bad;
};

absl::StatusOr<Range> RangeOfCommits(const Job& job) {
  const v1::Bisection& asked = job.spec.bisection();
  ASSIGN_OR_RETURN(const Repository repository,
                   GetRepository(job.spec.subject().target().source(), job.cache, job.reporter));
  Range range;
  ASSIGN_OR_RETURN(range.good, ResolveCommit(repository.path, asked.good()));
  ASSIGN_OR_RETURN(range.bad, ResolveCommit(repository.path,
                                            asked.bad().empty() ? repository.tip : asked.bad()));
  range.between = [repository](const auto& good, const auto& bad) {
    return CommitsBetween(repository.path, good, bad);
  };
  ASSIGN_OR_RETURN(const std::vector<std::string> all, range.between({range.good}, range.bad));
  if (all.empty())
    return Refuse("bisection.good must be older than the bad commit, and $0 already has it",
                  asked.good());
  range.subject = [&job, repository, good = range.good](const std::string& commit) {
    v1::Subject subject = job.spec.subject();
    subject.mutable_target()->set_source(absl::StrCat(repository.path.string(), "#", commit));
    // A difference needs something to differ from.
    if (subject.patches().empty() && !subject.gate() && !subject.has_baseline())
      subject.set_base_ref(good);
    return subject;
  };
  range.name_first_bad = [repository](const std::string& commit, v1::BisectionResult& result) {
    result.set_first_bad_commit(commit);
    result.set_subject(ValidUtf8(SubjectOf(repository.path, commit).value_or(""), 300));
  };
  return range;
}

// A version is named after its last patch. Each mail of an mbox is one.
absl::StatusOr<Range> RangeOfPatches(const Job& job) {
  ASSIGN_OR_RETURN(const Recipes recipes,
                   ChooseRecipes(job.spec.subject(), /*assertions=*/true, job.cache, job.reporter));
  if (recipes.target->patches.empty())
    return Refuse("bisection needs a good commit (--good), or patches");
  std::vector<std::string> names = {"no patch"};
  std::vector<std::string> diffs;
  for (const PatchFile& patch : recipes.target->patches) {
    for (size_t i = 0; i < patch.diffs.size(); ++i) {
      std::string name = ValidUtf8(
          patch.diffs.size() == 1 ? patch.name : absl::StrCat(patch.name, ", part ", i + 1));
      if (std::ranges::count(names, name) > 0)
        absl::StrAppend(&name, " (patch ", names.size(), ")");
      names.push_back(std::move(name));
      diffs.push_back(patch.diffs[i]);
    }
  }
  const auto number = [names](const std::string& name) {
    return std::ranges::find(names, name) - names.begin();
  };
  Range range{names.front(), names.back()};
  range.between = [=](const std::vector<std::string>& good, const std::string& bad) {
    const auto first = number(good.back()) + 1;
    std::vector<std::string> left(names.begin() + first, names.begin() + number(bad) + 1);
    std::ranges::stable_sort(left, {}, [&](const std::string& name) {
      return std::abs(2 * number(name) + 1 - first - number(bad));
    });
    return left;
  };
  range.subject = [=, &job](const std::string& name) {
    v1::Subject subject = job.spec.subject();
    subject.clear_patches();
    subject.clear_gate();
    subject.clear_seeded_faults();
    subject.set_no_patch(number(name) == 0);
    for (int i = 0; i < number(name); ++i) {
      v1::File& file = *subject.add_patches()->mutable_file();
      file.set_name(names[i + 1]);
      file.set_content(diffs[i]);
    }
    return subject;
  };
  range.name_first_bad = [](const std::string& name, v1::BisectionResult& result) {
    result.set_first_bad_patch(name);
  };
  return range;
}

class Bisector {
 public:
  Bisector(const Job& job, Range range, v1::JobResult& result)
      : job_(job),
        wanted_(job.spec.bisection().finding()),
        range_(std::move(range)),
        result_(result) {
    *replay_.add_findings() = wanted_;
    replay_.set_strict(true);
  }

  absl::Status Run() {
    ASSIGN_OR_RETURN(const Step bad_end, Try(range_.bad));
    if (bad_end.outcome() != Step::OUTCOME_BAD) {
      return absl::UnimplementedError(absl::StrCat("the finding does not show at the bad end, ",
                                                   range_.bad, bad_end.reason().empty() ? "" : ": ",
                                                   bad_end.reason()));
    }
    ASSIGN_OR_RETURN(const Step good_end, Try(range_.good));
    if (good_end.outcome() == Step::OUTCOME_BAD)
      return absl::UnimplementedError("the finding shows at the good end too, " + range_.good);
    if (good_end.outcome() == Step::OUTCOME_SKIPPED)
      result_.add_notices("The good end could not be tried, and was taken on trust.");
    return Narrow();
  }

 private:
  absl::Status Narrow() {
    std::vector<std::string> good = {range_.good};
    std::string bad = range_.bad;
    std::set<std::string> tried = {bad};
    while (true) {
      ASSIGN_OR_RETURN(const std::vector<std::string> left, range_.between(good, bad));
      const auto next = std::ranges::find_if(
          left, [&](const std::string& version) { return !tried.contains(version); });
      if (next == left.end()) {
        v1::BisectionResult& bisection = *result_.mutable_bisection();
        left.size() == 1 ? range_.name_first_bad(bad, bisection)
                         : bisection.mutable_candidates()->Add(left.begin(), left.end());
        return absl::OkStatus();
      }
      tried.insert(*next);
      ASSIGN_OR_RETURN(const Step step, Try(*next));
      if (step.outcome() == Step::OUTCOME_GOOD) good.push_back(*next);
      if (step.outcome() == Step::OUTCOME_BAD) bad = *next;
    }
  }

  absl::StatusOr<Step> Try(const std::string& version) {
    InnerReporter reporter(job_.reporter,
                           absl::StrCat("step ", result_.bisection().steps_size() + 1, ": "));
    v1::Subject subject = range_.subject(version);
    absl::StatusOr<bool> shows = Shows(subject, reporter);
    // A setting may be younger than this version.
    if (absl::IsInvalidArgument(shows.status()) && was_built_ && version != range_.bad &&
        !subject.target_settings().empty()) {
      subject.clear_target_settings();
      shows = Shows(subject, reporter);
    }
    if (StopRequested()) return absl::CancelledError("the bisection was stopped before its end");
    if (absl::IsResourceExhausted(shows.status())) return shows.status();
    Step& step = *result_.mutable_bisection()->add_steps();
    step.set_name(version);
    step.set_outcome(!shows.ok() ? Step::OUTCOME_SKIPPED
                     : *shows    ? Step::OUTCOME_BAD
                                 : Step::OUTCOME_GOOD);
    step.set_reason(ValidUtf8(shows.status().message(), 500));
    return step;
  }

  // The first call is for the bad end, and learns how often a replay must miss before that counts.
  absl::StatusOr<bool> Shows(const v1::Subject& subject, Reporter& reporter) {
    const absl::StatusOr<Sides> sides =
        Provision(subject, /*assertions=*/true, job_.cache, reporter,
                  {.without_baseline = wanted_.property() != "same-result"});
    was_built_ = sides.ok();
    RETURN_IF_ERROR(sides.status());
    const bool is_first = result_.bisection().steps().empty();
    if (is_first) *result_.mutable_target() = sides->target->description();
    bool shown = false;
    for (int attempt = 0;
         attempt < (is_first ? std::max(kTriesAtBadEnd, tries_) : tries_) && (is_first || !shown);
         ++attempt) {
      ASSIGN_OR_RETURN(const bool now, ShowsOnce(subject, *sides, reporter));
      if (is_first && !now) tries_ = kTriesIfUnsteady;
      shown |= now;
    }
    return shown;
  }

  absl::StatusOr<bool> ShowsOnce(const v1::Subject& subject, const Sides& sides,
                                 Reporter& reporter) const {
    if (wanted_.property() == "same-result" && sides.baseline == nullptr) return false;
    ASSIGN_OR_RETURN(const v1::JobResult replayed, ReplaySaved(replay_, subject, sides, reporter));
    for (const v1::Finding& finding : replayed.findings()) {
      const bool is_alike = wanted_.has_workload() ? finding.fingerprint() == wanted_.fingerprint()
                                                   : finding.property() == wanted_.property() &&
                                                         finding.sqlstate() == wanted_.sqlstate();
      if (is_alike) return true;
    }
    if (!replayed.evidence().shortfall().empty())
      return absl::UnavailableError(replayed.evidence().shortfall());
    if (!replayed.findings().empty())
      return absl::UnavailableError("another violation is in the way: " +
                                    replayed.findings(0).summary());
    return false;
  }

  // A replay already repeats a finding whose rate was measured.
  static constexpr int kTriesAtBadEnd = 3;
  static constexpr int kTriesIfUnsteady = 10;

  const Job& job_;
  const v1::Finding& wanted_;
  const Range range_;
  v1::JobResult& result_;
  v1::FindingReplay replay_;
  int tries_ = 1;
  bool was_built_ = false;
};

absl::Status Validate(const v1::RunSpec& spec) {
  const v1::ServerSpec& target = spec.subject().target();
  const v1::Bisection& asked = spec.bisection();
  if (target.has_install() || target.has_dsn())
    return Refuse("bisection needs a target that is built from source");
  if (asked.good().empty() && !asked.bad().empty())
    return Refuse("bisection.bad (--bad) needs a good commit too");
  if (!asked.good().empty() && !target.has_source())
    return Refuse("bisection.good needs a git source (--postgres)");
  v1::RunSpec replay;
  *replay.mutable_subject() = spec.subject();
  *replay.mutable_finding_replay()->add_findings() = asked.finding();
  return ValidateJob(replay);
}

absl::StatusOr<v1::JobResult> Bisect(Job& job) {
  ASSIGN_OR_RETURN(Range range,
                   job.spec.bisection().good().empty() ? RangeOfPatches(job) : RangeOfCommits(job));
  v1::JobResult result;
  const absl::Status status = Bisector(job, std::move(range), result).Run();
  FallShort(status, *result.mutable_evidence());
  return result;
}

Ruling RuleOnBisection(const v1::RunSpec& /*spec*/, const v1::JobResult& whole) {
  const v1::BisectionResult& result = whole.bisection();
  if (!result.first_bad_commit().empty()) {
    return Rule(v1::VERDICT_PASS, "the first bad commit is $0 ($1)", result.first_bad_commit(),
                result.subject());
  }
  if (!result.first_bad_patch().empty())
    return {v1::VERDICT_PASS, "the first bad patch is " + result.first_bad_patch()};
  return Inconclusive("the first bad one is among $0, of which all but the last could not be tried",
                      result.candidates_size());
}

}  // namespace

std::vector<JobKind> BisectJobs() {
  return {{v1::RunSpec::kBisection, Bisect, RuleOnBisection, Validate, JobKind::Builds::kNothing}};
}

}  // namespace pgresidue
