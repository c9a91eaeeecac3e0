#include "clients/cli/fault_report.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "clients/cli/format.h"

namespace pgresidue::cli {
namespace {

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The trials that caught their fault.
struct Catches {
  void Add(const v1::FaultResult& result) {
    for (const v1::FaultTrial& trial : result.trials()) {
      if (!trial.caught()) continue;
      seconds.push_back(trial.seconds());
      statements.push_back(trial.repro_statements());
      properties.insert(trial.property());
    }
  }

  std::vector<double> seconds;
  std::vector<double> statements;
  std::set<std::string> properties;
};

bool Is(const v1::FaultTrial& trial, v1::Verdict verdict) {
  return trial.verdict() == v1::Verdict_Name(verdict);
}

// The suite of a server with the gate also has the gate's test, which is not PostgreSQL's.
std::vector<std::string> PostgresFailures(const v1::FaultResult& result) {
  std::vector failures(result.regress_failures().begin(), result.regress_failures().end());
  std::erase(failures, "on_commit_filter");
  return failures;
}

std::vector<std::string> Row(const v1::FaultResult& result) {
  Catches catches;
  catches.Add(result);
  std::vector<std::string> row = {result.fault().name(),
                                  absl::StrCat(catches.seconds.size(), "/", result.trials_size())};
  if (catches.seconds.empty()) {
    row.insert(row.end(), 4, "-");
  } else {
    row.insert(row.end(),
               {TimeSpan(Median(catches.seconds)), TimeSpan(std::ranges::max(catches.seconds)),
                absl::StrCat(Median(catches.statements)), absl::StrJoin(catches.properties, ", ")});
  }
  const std::vector<std::string> failures = PostgresFailures(result);
  if (result.regress_tests() == 0) {
    row.emplace_back("-");
  } else if (failures.empty()) {
    row.emplace_back(result.regress_failures().empty() ? "missed" : "missed, but for the gate's");
  } else {
    row.push_back(absl::StrCat("caught by ", failures[0],
                               failures.size() > 1 ? absl::StrCat(" +", failures.size() - 1) : ""));
  }
  return row;
}

std::string Describe(const v1::FaultTrial& trial) {
  return absl::StrCat(trial.run(), ", seed ", trial.seed(), ": ", EnumWord(trial.verdict()), ": ",
                      trial.reason());
}

}  // namespace

v1::FaultTrial TrialOf(const v1::Run& run) {
  v1::FaultTrial trial;
  trial.set_run(run.name());
  trial.set_seed(run.seed());
  trial.set_verdict(v1::Verdict_Name(run.verdict()));
  trial.set_reason(run.reason());
  for (const v1::Finding& finding : run.findings()) {
    if (!finding.fails_run() || finding.origin() != v1::ORIGIN_PATCH) continue;
    if (trial.caught() && trial.seconds() <= finding.found_after_seconds()) continue;
    trial.set_caught(true);
    trial.set_seconds(finding.found_after_seconds());
    trial.set_repro_statements(finding.repro_statements());
    trial.set_property(finding.property());
  }
  return trial;
}

void AddTotals(v1::FaultReport& report) {
  Catches catches;
  int caught = 0;
  int caught_by_regress = 0;
  for (const v1::FaultResult& result : report.faults()) {
    catches.Add(result);
    if (!result.trials().empty() && std::ranges::all_of(result.trials(), &v1::FaultTrial::caught)) {
      ++caught;
    }
    if (!PostgresFailures(result).empty()) ++caught_by_regress;
  }
  report.set_caught(caught);
  report.set_caught_by_regress(caught_by_regress);
  report.set_median_seconds(Median(catches.seconds));
  report.set_median_repro_statements(Median(catches.statements));
}

int ExitCode(const v1::FaultReport& report) {
  if (Is(report.control(), v1::VERDICT_FAIL)) return 1;
  bool complete = report.incomplete().empty() && Is(report.control(), v1::VERDICT_PASS);
  for (const v1::FaultResult& result : report.faults()) {
    for (const v1::FaultTrial& trial : result.trials()) {
      if (trial.caught()) continue;
      if (!Is(trial, v1::VERDICT_INCONCLUSIVE)) return 1;
      complete = false;
    }
  }
  return complete ? 0 : 3;
}

std::string FaultTable(const v1::FaultReport& report) {
  std::vector<std::vector<std::string>> rows = {
      {"FAULT", "CAUGHT", "MEDIAN", "WORST", "STATEMENTS", "PROPERTY", "REGRESSION TESTS"}};
  std::string notes;
  int regress_tried = 0;
  for (const v1::FaultResult& result : report.faults()) {
    rows.push_back(Row(result));
    if (result.regress_tests() > 0) ++regress_tried;
    for (const v1::FaultTrial& trial : result.trials()) {
      if (trial.caught()) continue;
      notes += Labelled("Missed", absl::StrCat(result.fault().name(), ", ", Describe(trial)));
    }
  }
  if (report.has_control()) notes += Labelled("Control", "no fault, " + Describe(report.control()));
  if (!report.incomplete().empty()) notes += Labelled("Incomplete", report.incomplete());
  notes += Labelled("Seed", absl::StrCat(report.seed()));

  const int code = ExitCode(report);
  std::string line = absl::StrCat(code == 0 ? "PASS" : (code == 1 ? "FAIL" : "INCONCLUSIVE"), ": ",
                                  report.caught(), " of ", Counted(report.faults_size(), "fault"),
                                  " caught with every seed");
  if (report.median_repro_statements() > 0) {
    absl::StrAppend(&line, "; median time ", TimeSpan(report.median_seconds()), ", median repro ",
                    report.median_repro_statements(), " statements");
  }
  if (Is(report.control(), v1::VERDICT_FAIL)) line += "; the control failed";
  if (regress_tried > 0) {
    absl::StrAppend(&line, ". PostgreSQL's regression ",
                    report.regress() == "all" ? "suite" : "tests that mention ON COMMIT",
                    " caught ", report.caught_by_regress(), " of ", regress_tried);
  }
  return absl::StrCat(Table(rows), "\n", notes, "\n", line, ".\n");
}

}  // namespace pgresidue::cli
