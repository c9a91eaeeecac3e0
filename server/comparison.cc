#include "server/comparison.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

bool Has(const v1::Run& run, const v1::Finding& finding) {
  return std::ranges::count(run.findings(), finding.fingerprint(), &v1::Finding::fingerprint) != 0;
}

double CommitRate(const v1::Stats& stats) {
  if (stats.search_seconds() <= 0) return 0;
  return static_cast<double>(stats.commits_checked()) / stats.search_seconds();
}

void AddRate(std::string_view measure, double before, double after,
             v1::CompareRunsResponse& response) {
  if (before <= 0 || after <= 0) return;
  v1::ThroughputChange& change = *response.add_throughput();
  change.set_measure(measure);
  change.set_before(before);
  change.set_after(after);
  change.set_ratio(after / before);
}

void AddCaveats(const v1::Run& earlier, const v1::Run& later, v1::CompareRunsResponse& response) {
  const auto add = [&](const auto&... parts) {
    response.add_caveats(absl::StrCat(later.name(), " ", parts...));
  };
  if (later.verdict() == v1::VERDICT_INCONCLUSIVE) add("is inconclusive: ", later.reason());
  if (later.spec().verification().fail_fast() && later.verdict() == v1::VERDICT_FAIL) {
    add("stopped at its first failing finding");
  }
  if (2 * later.stats().commits_checked() < earlier.stats().commits_checked()) {
    add("checked under half as many commits");
  }
  for (const std::string& kind : earlier.evidence().table_kinds()) {
    if (std::ranges::count(later.evidence().table_kinds(), kind) == 0) {
      add("did not test ", kind, " tables");
    }
  }
  for (const std::string& skipped : later.evidence().skipped()) {
    if (std::ranges::count(earlier.evidence().skipped(), skipped) == 0) add("skipped ", skipped);
  }
}

}  // namespace

v1::CompareRunsResponse Compare(const v1::Run& earlier, const v1::Run& later) {
  v1::CompareRunsResponse response;
  for (const v1::Finding& finding : later.findings()) {
    *(Has(earlier, finding) ? response.add_remaining_findings() : response.add_new_findings()) =
        finding;
  }
  for (const v1::Finding& finding : earlier.findings()) {
    if (!Has(later, finding)) *response.add_fixed_findings() = finding;
  }
  AddRate("commits checked per second", CommitRate(earlier.stats()), CommitRate(later.stats()),
          response);
  for (const v1::BenchmarkCell& after : later.benchmark().cells()) {
    for (const v1::BenchmarkCell& before : earlier.benchmark().cells()) {
      if (before.name() != after.name()) continue;
      AddRate("transactions per second, " + after.name(), before.target_tps(), after.target_tps(),
              response);
    }
  }
  if (!response.fixed_findings().empty()) AddCaveats(earlier, later, response);
  return response;
}

}  // namespace pgresidue
