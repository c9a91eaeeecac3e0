#include "verifier/search/verdict.h"

#include <algorithm>
#include <span>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "verifier/search/tally.h"

namespace pgresidue {
namespace {

constexpr int kFewestCommits = 100;
constexpr int kFewestDeletions = 5;

// Why the search does not support a pass; empty if it does.
std::string WhyTooLittle(const v1::Verification& options, const v1::JobResult& result) {
  const v1::Stats& stats = result.stats();
  const v1::Evidence& evidence = result.evidence();
  if (!evidence.shortfall().empty()) return evidence.shortfall();
  if (evidence.table_kinds().empty()) return "no kind of table could be tested";
  if (stats.commits_checked() < kFewestCommits) {
    return absl::Substitute("only $0 commits were checked, and a pass needs $1",
                            stats.commits_checked(), kFewestCommits);
  }
  for (const std::string& kind : evidence.table_kinds()) {
    const auto found = stats.deletions_observed().find(kind);
    const int64_t observed = found == stats.deletions_observed().end() ? 0 : found->second;
    if (observed >= kFewestDeletions) continue;
    return absl::Substitute("only $0 deletions from $1 tables were observed, and a pass needs $2",
                            observed, kind, kFewestDeletions);
  }
  if (absl::c_all_of(stats.checks_by_property(),
                     [](const auto& each) { return each.second == 0; })) {
    return "no property was checked";
  }
  if (options.require_skips() && evidence.skips() != v1::Evidence::SKIPS_SEEN) {
    return "the server was not seen to skip a table (--require-skips): " + evidence.skips_method();
  }
  return "";
}

}  // namespace

bool FailIfFaulty(v1::JobResult& result) {
  std::vector<std::string> causes;
  const auto failing =
      absl::c_count_if(result.findings(), [](const v1::Finding& each) { return each.fails_run(); });
  if (failing > 0)
    causes.push_back(absl::StrCat(failing, failing == 1 ? " new finding" : " new findings"));
  std::vector<std::string> broken;
  for (const std::string& test : result.regress().target_failures()) {
    if (!absl::c_linear_search(result.regress().baseline_failures(), test)) broken.push_back(test);
  }
  if (!broken.empty()) {
    causes.push_back("regression tests that fail on the target alone: " +
                     absl::StrJoin(broken, ", "));
  }
  if (causes.empty()) return false;
  result.set_verdict(v1::VERDICT_FAIL);
  result.set_reason(absl::StrJoin(causes, "; "));
  return true;
}

void Conclude(const v1::Verification& options, v1::JobResult& result) {
  result.mutable_evidence()->set_minimum(absl::Substitute(
      "a finished search with $0 commits checked, and $1 deletions observed for each table kind",
      kFewestCommits, kFewestDeletions));
  if (FailIfFaulty(result)) return;
  const std::string too_little = WhyTooLittle(options, result);
  result.set_verdict(too_little.empty() ? v1::VERDICT_PASS : v1::VERDICT_INCONCLUSIVE);
  result.set_reason(too_little.empty() ? absl::Substitute("no new violation in $0 checked commits",
                                                          result.stats().commits_checked())
                                       : too_little);
}

v1::JobResult MergeShards(const v1::Verification& options, const std::vector<v1::JobResult>& shards,
                          const std::vector<int>& missing) {
  v1::JobResult total;
  v1::Evidence& evidence = *total.mutable_evidence();
  std::string shortfall;
  for (const v1::JobResult& shard : shards) {
    AddResult(shard, total);
    if (!total.has_target() && shard.has_target()) {
      *total.mutable_target() = shard.target();
      if (shard.has_baseline()) *total.mutable_baseline() = shard.baseline();
    }
    if (evidence.table_kinds().empty()) evidence = shard.evidence();
    const auto& ruled_out = shard.evidence().ruled_out();
    evidence.mutable_ruled_out()->insert(ruled_out.begin(), ruled_out.end());
    if (shard.has_regress()) *total.mutable_regress() = shard.regress();
    for (const std::string& notice : shard.notices()) {
      if (!absl::c_linear_search(total.notices(), notice)) total.add_notices(notice);
    }
    if (shard.evidence().skips() == v1::Evidence::SKIPS_SEEN &&
        evidence.skips() != v1::Evidence::SKIPS_SEEN) {
      evidence.set_skips(v1::Evidence::SKIPS_SEEN);
      evidence.set_skips_method(shard.evidence().skips_method());
    }
    if (!shortfall.empty()) continue;
    if (!shard.evidence().shortfall().empty()) {
      shortfall = shard.evidence().shortfall();
    } else if (shard.evidence().minimum().empty()) {
      shortfall = "a shard did not search: " + shard.reason();
    } else if (!absl::c_equal(shard.evidence().table_kinds(), evidence.table_kinds())) {
      shortfall = "the shards searched different kinds of table";
    }
  }
  if (!missing.empty()) {
    const auto shown = std::span(missing).first(std::min<size_t>(missing.size(), 10));
    shortfall = absl::StrCat(
        missing.size(), " shard(s) have no result: ", absl::StrJoin(shown, ", "),
        shown.size() < missing.size() ? ", ..." : "", shortfall.empty() ? "" : "; ", shortfall);
  }
  evidence.set_shortfall(shortfall);
  Conclude(options, total);
  return total;
}

}  // namespace pgresidue
