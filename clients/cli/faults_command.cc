// `pgresidue faults`: one run of the service for each fault and seed.

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "clients/cli/commands.h"
#include "clients/cli/fault_report.h"
#include "clients/cli/format.h"
#include "clients/cli/interrupts.h"
#include "clients/cli/runner.h"
#include "pgresidue/v1/service.pb.h"

namespace pgresidue::cli {
namespace {

constexpr double kDefaultSeconds = 30;
constexpr int kMaxSeeds = 1000;

absl::StatusOr<std::vector<v1::SeededFault>> ChosenFaults(const Context& context) {
  ASSIGN_OR_RETURN(const auto info, context.client.Call<v1::ServerInfo>(
                                        "GetServerInfo", v1::GetServerInfoRequest()));
  const auto& all = info.seeded_faults();
  if (context.arguments.operands.empty()) return std::vector(all.begin(), all.end());
  std::vector<v1::SeededFault> chosen;
  for (const std::string& name : context.arguments.operands) {
    const auto found = std::ranges::find(all, name, &v1::SeededFault::name);
    if (found == all.end()) {
      return absl::InvalidArgumentError("there is no fault '" + name + "'; see `faults --list`");
    }
    chosen.push_back(*found);
  }
  return chosen;
}

Exit ListFaults(const Context& context, const std::vector<v1::SeededFault>& faults) {
  v1::FaultReport report;
  std::vector<std::vector<std::string>> rows = {{"FAULT", "NEEDS", "MISTAKE"}};
  for (const v1::SeededFault& fault : faults) {
    *report.add_faults()->mutable_fault() = fault;
    rows.push_back(
        {fault.name(), fault.needs().empty() ? "-" : fault.needs(), fault.description()});
  }
  RETURN_IF_ERROR(context.output.Report(Table(rows), report));
  return 0;
}

// The search that every trial varies.
absl::StatusOr<v1::Run> Pattern(const Context& context) {
  v1::Run run;
  RETURN_IF_ERROR(AddLabels(context.arguments, *run.mutable_labels()));
  v1::RunSpec& spec = *run.mutable_spec();
  ASSIGN_OR_RETURN(*spec.mutable_subject(), MakeSubject(context.arguments, context.host));
  v1::Verification& search = *spec.mutable_verification();
  search.set_duration_seconds(kDefaultSeconds);
  search.set_seed(std::random_device()() / 2);
  search.set_fail_fast(true);
  RETURN_IF_ERROR(SetSearchSize(context.arguments, search));
  return run;
}

class Trials {
 public:
  Trials(const Context& context, v1::Run pattern, std::uint64_t seeds, v1::FaultReport& report)
      : context_(context), pattern_(std::move(pattern)), seeds_(seeds), report_(report) {}

  // The control comes first: catching means nothing if the search fails without a fault.
  absl::Status RunAll(const std::vector<v1::SeededFault>& faults) {
    v1::Run control = With("none");
    control.mutable_spec()->mutable_verification()->set_strict(std::ranges::any_of(
        faults, [](const v1::SeededFault& fault) { return fault.needs() == "strict"; }));
    display_.Say(absl::StrCat("the control, with no fault; seed ", report_.seed()));
    ASSIGN_OR_RETURN(const v1::Run ended, Run(control, /*show_all=*/true));
    *report_.mutable_control() = TrialOf(ended);
    if (ended.verdict() != v1::VERDICT_PASS && ended.stats().scenarios() == 0) {
      return absl::UnavailableError("the control could not search, so no fault was tried");
    }
    for (const v1::SeededFault& fault : faults) {
      v1::FaultResult& result = *report_.add_faults();
      *result.mutable_fault() = fault;
      const std::string label =
          absl::StrFormat("[%d/%d] %s", report_.faults_size(), faults.size(), fault.name());
      for (std::uint64_t i = 0; i < seeds_; ++i) {
        RETURN_IF_ERROR(Search(report_.seed() + i, label, result));
      }
      if (report_.regress() != "none") RETURN_IF_ERROR(Regress(result));
    }
    return absl::OkStatus();
  }

 private:
  v1::Run With(const std::string& fault) const {
    v1::Run run = pattern_;
    (*run.mutable_labels())["fault"] = fault;
    SelectFault(fault, *run.mutable_spec()->mutable_subject());
    return run;
  }

  absl::Status Search(std::uint64_t seed, std::string_view label, v1::FaultResult& result) {
    v1::Run run = With(result.fault().name());
    v1::Verification& search = *run.mutable_spec()->mutable_verification();
    search.set_seed(seed);
    search.set_strict(result.fault().needs() == "strict");
    ASSIGN_OR_RETURN(const v1::Run ended, Run(run));
    v1::FaultTrial& trial = *result.add_trials() = TrialOf(ended);
    if (!trial.caught() && result.fault().needs() == "pgtt" &&
        ended.evidence().untested_table_kinds().contains("global")) {
      trial.set_verdict(v1::Verdict_Name(v1::VERDICT_INCONCLUSIVE));
      trial.set_reason("it needs pgtt: " + ended.evidence().untested_table_kinds().at("global"));
    }
    display_.Say(
        absl::StrCat(label, ", seed ", seed, ": ",
                     trial.caught() ? "caught in " + TimeSpan(trial.seconds()) : "missed"));
    return absl::OkStatus();
  }

  absl::Status Regress(v1::FaultResult& result) {
    v1::Run run = With(result.fault().name());
    run.mutable_spec()->mutable_regression()->set_on_commit_tests_only(report_.regress() != "all");
    ASSIGN_OR_RETURN(const v1::Run ended, Run(run));
    if (ended.verdict() == v1::VERDICT_INCONCLUSIVE) {
      report_.set_incomplete(
          absl::StrCat("the regression tests, in ", ended.name(), ": ", ended.reason()));
      return absl::OkStatus();
    }
    result.set_regress_tests(ended.regress().tests());
    for (const std::string& test : ended.regress().target_failures()) {
      if (std::ranges::count(ended.regress().baseline_failures(), test) == 0) {
        result.add_regress_failures(test);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Run> Run(const v1::Run& wanted, bool show_all = false) {
    if (Interrupts() > 0) return absl::CancelledError("cancelled");
    ASSIGN_OR_RETURN(const v1::Run created, Submit(context_.client, wanted));
    ASSIGN_OR_RETURN(v1::Run ended, Follow(context_.client, created.name(), OnInterrupt::kCancel,
                                           display_, [&](const v1::RunEvent& event) {
                                             if (show_all) display_.Show(event);
                                           }));
    display_.Clear();
    if (ended.state() == v1::Run::STATE_REFUSED) return absl::InvalidArgumentError(ended.reason());
    if (ended.cancelled()) return absl::CancelledError("cancelled");
    return ended;
  }

  const Context& context_;
  const v1::Run pattern_;
  const std::uint64_t seeds_;
  v1::FaultReport& report_;
  ProgressDisplay display_ = ProgressDisplay::OnStandardError();
};

}  // namespace

Exit TryFaults(const Context& context) {
  const Arguments& arguments = context.arguments;
  ASSIGN_OR_RETURN(const std::vector<v1::SeededFault> faults, ChosenFaults(context));
  if (arguments.IsOn("list")) return ListFaults(context, faults);
  ASSIGN_OR_RETURN(const std::uint64_t seeds, arguments.Or("seeds", "1").Number(1, kMaxSeeds));
  const Value regress = arguments.Or("regress", "on-commit");
  if (regress.text != "all" && regress.text != "on-commit" && regress.text != "none") {
    return regress.Error("it must be all, on-commit or none");
  }
  ASSIGN_OR_RETURN(const v1::Run pattern, Pattern(context));
  v1::FaultReport report;
  report.set_seed(pattern.spec().verification().seed());
  report.set_duration_seconds(pattern.spec().verification().duration_seconds());
  report.set_regress(regress.text);

  absl::Status status = Trials(context, pattern, seeds, report).RunAll(faults);
  if (!status.ok() && !report.has_control() && !absl::IsCancelled(status)) return status;
  if (!status.ok()) report.set_incomplete(status.message());
  AddTotals(report);
  RETURN_IF_ERROR(context.output.Report(FaultTable(report), report));
  return ExitCode(report);
}

}  // namespace pgresidue::cli
