#include "report/faults.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/format.h"

namespace pgresidue::report {
namespace {

std::vector<std::string> Row(const v1::FaultResult& result) {
  double worst = 0;
  std::set<std::string> properties;
  for (const v1::FaultTrial& trial : result.trials()) {
    worst = std::max(worst, trial.seconds());
    if (trial.caught()) properties.insert(trial.property());
  }
  const auto caught = std::ranges::count_if(result.trials(), &v1::FaultTrial::caught);
  std::vector<std::string> row = {result.fault().name(),
                                  absl::StrCat(caught, "/", result.trials_size())};
  if (caught == 0) {
    row.insert(row.end(), 4, "-");
  } else {
    row.insert(row.end(),
               {TimeSpan(result.median_seconds()), TimeSpan(worst),
                absl::StrCat(result.median_repro_statements()), absl::StrJoin(properties, ", ")});
  }
  const auto& failures = result.postgres_failures();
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

std::string FaultTable(const v1::FaultReport& report) {
  if (!report.has_control()) return "";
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
  notes += Labelled("Control", "no fault, " + Describe(report.control()));
  if (!report.incomplete().empty()) notes += Labelled("Incomplete", report.incomplete());
  notes += Labelled("Seed", absl::StrCat(report.seed()));
  if (report.median_repro_statements() > 0) {
    notes += Labelled("Median", absl::StrCat(TimeSpan(report.median_seconds()), ", and a repro of ",
                                             report.median_repro_statements(), " statements"));
  }
  if (regress_tried > 0) {
    notes +=
        Labelled("Regress",
                 absl::StrCat("PostgreSQL's regression ",
                              report.regress() == "all" ? "suite" : "tests that mention ON COMMIT",
                              " caught ", report.caught_by_regress(), " of ", regress_tried));
  }
  return absl::StrCat(Table(rows), "\n", notes);
}

}  // namespace pgresidue::report
