// Tries the verifier on the seeded faults of our own patches.

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/stop.h"
#include "jobs/kind.h"

namespace pgresidue {
namespace {

constexpr int kMostSeeds = 1000;

v1::RunSpec SpecWith(std::string_view fault, const v1::RunSpec& outer) {
  v1::RunSpec spec;
  v1::Subject& subject = *spec.mutable_subject() = outer.subject();
  subject.set_seeded_faults(true);
  v1::Setting& setting = *subject.add_target_settings();
  setting.set_name(DefaultSeries().fault_setting);
  setting.set_value(fault);
  (*spec.mutable_verification() = outer.fault_trials().search()).set_fail_fast(true);
  return spec;
}

absl::StatusOr<std::vector<v1::SeededFault>> Chosen(const v1::FaultTrials& trials) {
  const std::vector<v1::SeededFault> all = SeededFaults();
  std::vector<v1::SeededFault> chosen;
  for (const std::string& name : trials.faults()) {
    const auto found = std::ranges::find(all, name, &v1::SeededFault::name);
    if (found == all.end()) return Refuse("there is no fault '$0'; see `faults --list`", name);
    chosen.push_back(*found);
  }
  return chosen.empty() ? all : chosen;
}

absl::Status ValidateTrials(const v1::RunSpec& spec) {
  const v1::FaultTrials& trials = spec.fault_trials();
  RETURN_IF_ERROR(Chosen(trials).status());
  if (trials.seeds() < 0 || trials.seeds() > kMostSeeds || trials.faults_size() > kMostListed) {
    return Refuse("fault_trials: at most $0 seeds and $1 faults", kMostSeeds, kMostListed);
  }
  if (!std::set<std::string>{"", "all", "on-commit", "none"}.contains(trials.regress())) {
    return Refuse("fault_trials.regress (--regress) must be all, on-commit or none");
  }
  return ValidateJob(SpecWith("none", spec));
}

// Sets the medians of a fault's result or of the report, from the trials that caught their fault.
template <typename Total>
void SetMedians(const std::vector<v1::FaultTrial>& trials, Total& total) {
  const auto median = [&](auto field) {
    std::vector<double> values;
    for (const v1::FaultTrial& trial : trials) {
      if (trial.caught()) values.push_back((trial.*field)());
    }
    std::ranges::sort(values);
    return values.empty() ? 0 : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  };
  total.set_median_seconds(median(&v1::FaultTrial::seconds));
  total.set_median_repro_statements(median(&v1::FaultTrial::repro_statements));
}

class Trials {
 public:
  Trials(const Job& job, v1::FaultReport& report) : job_(job), report_(report) {}

  // The control comes first: catching means nothing if the search fails without a fault.
  absl::Status RunAll(const std::vector<v1::SeededFault>& faults) {
    v1::SeededFault none;
    none.set_name("none");
    if (std::ranges::count(faults, "strict", &v1::SeededFault::needs) > 0) none.set_needs("strict");
    ASSIGN_OR_RETURN(*report_.mutable_control(), Search(none, report_.seed()));
    if (last_.stats().scenarios() == 0) {
      return absl::UnavailableError("the control could not search, so no fault was tried");
    }
    for (const v1::SeededFault& fault : faults) {
      v1::FaultResult& result = *report_.add_faults();
      *result.mutable_fault() = fault;
      job_.reporter.Phase(
          absl::StrFormat("[%d/%d] %s", report_.faults_size(), faults.size(), fault.name()),
          std::nullopt);
      for (int i = 0; i < std::max(1, job_.spec.fault_trials().seeds()); ++i) {
        ASSIGN_OR_RETURN(const v1::FaultTrial trial, Search(fault, report_.seed() + i));
        *result.add_trials() = trial;
      }
      if (report_.regress() != "none") RETURN_IF_ERROR(Regress(result));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<v1::FaultTrial> Search(const v1::SeededFault& fault, uint64_t seed) {
    v1::RunSpec spec = SpecWith(fault.name(), job_.spec);
    spec.mutable_verification()->set_seed(seed);
    // An empty one, so that no trial gains from an earlier run.
    spec.mutable_verification()->mutable_corpus();
    spec.mutable_verification()->set_strict(fault.needs() == "strict");
    v1::FaultTrial trial;
    trial.set_run(absl::StrCat(jobs_));
    RETURN_IF_ERROR(Run(spec, fault.name()));
    trial.set_seed(seed);
    trial.set_verdict(v1::Verdict_Name(last_.verdict()));
    trial.set_reason(last_.reason());
    for (const v1::Finding& finding : last_.findings()) {
      if (!finding.fails_run() || finding.origin() != v1::ORIGIN_PATCH) continue;
      if (trial.caught() && trial.seconds() <= finding.found_after_seconds()) continue;
      trial.set_caught(true);
      trial.set_seconds(finding.found_after_seconds());
      trial.set_repro_statements(finding.repro_statements());
      trial.set_property(finding.property());
    }
    // Anything else that a fault needs is an extension with global tables.
    const auto& untested = last_.evidence().untested_table_kinds();
    if (!trial.caught() && !fault.needs().empty() && fault.needs() != "strict" &&
        untested.contains("global")) {
      trial.set_verdict(v1::Verdict_Name(v1::VERDICT_INCONCLUSIVE));
      trial.set_reason(absl::StrCat("it needs ", fault.needs(), ": ", untested.at("global")));
    }
    return trial;
  }

  absl::Status Regress(v1::FaultResult& result) {
    v1::RunSpec spec = SpecWith(result.fault().name(), job_.spec);
    spec.mutable_regression()->set_on_commit_tests_only(report_.regress() != "all");
    RETURN_IF_ERROR(Run(spec, result.fault().name()));
    if (last_.verdict() == v1::VERDICT_INCONCLUSIVE) {
      report_.set_incomplete(
          absl::StrCat("the regression tests with ", result.fault().name(), ": ", last_.reason()));
    }
    const std::set<std::string_view> own_tests = absl::StrSplit(DefaultSeries().own_test, ' ');
    result.set_regress_tests(last_.regress().tests());
    for (const std::string& test : last_.regress().target_failures()) {
      if (absl::c_linear_search(last_.regress().baseline_failures(), test)) continue;
      result.add_regress_failures(test);
      if (!own_tests.contains(test)) result.add_postgres_failures(test);
    }
    return absl::OkStatus();
  }

  absl::Status Run(const v1::RunSpec& spec, std::string_view fault) {
    InnerReporter reporter(
        job_.reporter, jobs_++ == 0 ? std::optional<std::string>("with no fault: ") : std::nullopt);
    absl::StatusOr<v1::JobResult> result = RunJob(spec, job_.cache, reporter);
    if (StopRequested()) return absl::CancelledError("cancelled");
    if (absl::IsInvalidArgument(result.status())) return result.status();
    last_ = result.value_or(v1::JobResult());
    if (!result.ok()) {
      last_.set_verdict(v1::VERDICT_INCONCLUSIVE);
      last_.set_reason(result.status().message());
    }
    job_.reporter.InnerJob(spec, "fault", fault, last_);
    return absl::OkStatus();
  }

  const Job& job_;
  v1::FaultReport& report_;
  int jobs_ = 0;
  v1::JobResult last_;
};

absl::StatusOr<v1::JobResult> RunTrials(Job& job) {
  const v1::FaultTrials& asked = job.spec.fault_trials();
  v1::JobResult result;
  v1::FaultReport& report = *result.mutable_fault_report();
  report.set_seed(asked.search().seed());
  report.set_duration_seconds(asked.search().duration_seconds());
  report.set_regress(asked.regress().empty() ? "on-commit" : asked.regress());
  absl::Status status = Trials(job, report).RunAll(*Chosen(asked));
  if (absl::IsInvalidArgument(status) && !report.has_control()) return status;
  if (!status.ok()) report.set_incomplete(status.message());

  std::vector<v1::FaultTrial> all;
  for (v1::FaultResult& fault : *report.mutable_faults()) {
    SetMedians({fault.trials().begin(), fault.trials().end()}, fault);
    all.insert(all.end(), fault.trials().begin(), fault.trials().end());
    if (!fault.trials().empty() &&
        absl::c_all_of(fault.trials(), std::mem_fn(&v1::FaultTrial::caught))) {
      report.set_caught(report.caught() + 1);
    }
    if (!fault.postgres_failures().empty())
      report.set_caught_by_regress(report.caught_by_regress() + 1);
  }
  SetMedians(all, report);
  return result;
}

// A search that ran to its end and missed its fault fails the trials, as does a failing control.
Ruling RuleOnTrials(const v1::RunSpec& /*spec*/, const v1::JobResult& whole) {
  const v1::FaultReport& report = whole.fault_report();
  const auto is = [](const v1::FaultTrial& trial, v1::Verdict verdict) {
    return trial.verdict() == v1::Verdict_Name(verdict);
  };
  const std::string caught = absl::StrCat(
      report.caught(), " of ", Counted(report.faults_size(), "fault"), " caught with every seed");
  if (is(report.control(), v1::VERDICT_FAIL))
    return {v1::VERDICT_FAIL, caught + "; the control failed"};
  bool complete = report.incomplete().empty() && is(report.control(), v1::VERDICT_PASS);
  for (const v1::FaultResult& result : report.faults()) {
    for (const v1::FaultTrial& trial : result.trials()) {
      if (!trial.caught() && !is(trial, v1::VERDICT_INCONCLUSIVE))
        return {v1::VERDICT_FAIL, caught};
      complete &= trial.caught();
    }
  }
  return complete ? Ruling{v1::VERDICT_PASS, caught}
                  : Inconclusive("$0; not all could be tried", caught);
}

}  // namespace

std::vector<JobKind> FaultJobs() {
  return {{v1::RunSpec::kFaultTrials, RunTrials, RuleOnTrials, ValidateTrials,
           JobKind::Builds::kNothing}};
}

void NameInnerJobs(const std::vector<std::string>& names, v1::JobResult& result) {
  const auto name = [&](v1::FaultTrial& trial) {
    size_t number = 0;
    trial.set_run(absl::SimpleAtoi(trial.run(), &number) && number < names.size() ? names[number]
                                                                                  : "");
  };
  if (!result.fault_report().has_control()) return;
  name(*result.mutable_fault_report()->mutable_control());
  for (v1::FaultResult& fault : *result.mutable_fault_report()->mutable_faults()) {
    absl::c_for_each(*fault.mutable_trials(), name);
  }
}

std::vector<v1::SeededFault> SeededFaults() {
  const std::string_view table =
      EmbeddedFiles().at(absl::StrCat(DefaultSeries().folder, "/faults/faults.tsv"));
  std::vector<v1::SeededFault> faults;
  for (const std::string_view line :
       absl::StrSplit(table.substr(table.find('\n')), '\n', absl::SkipEmpty())) {
    const std::vector<std::string_view> columns = absl::StrSplit(line, '\t');
    v1::SeededFault& fault = faults.emplace_back();
    fault.set_name(columns.at(0));
    fault.set_needs(columns.at(1) == "-" ? "" : columns[1]);
    fault.set_description(columns.at(2));
  }
  return faults;
}

}  // namespace pgresidue
