#include "verifier/search/verdict.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace pgresidue {
namespace {

using ::testing::HasSubstr;

v1::JobResult Searched(int commits) {
  v1::JobResult result;
  result.mutable_stats()->set_commits_checked(commits);
  (*result.mutable_stats()->mutable_deletions_observed())["local"] = commits / 2;
  (*result.mutable_stats()->mutable_checks_by_property())["empty-after-commit"] = commits;
  result.mutable_evidence()->add_table_kinds("local");
  return result;
}

v1::JobResult Concluded(v1::JobResult result, const v1::Verification& options = {}) {
  Conclude(options, result);
  return result;
}

TEST(Verdict, APassNeedsTheStatedMinimum) {
  EXPECT_EQ(Concluded(Searched(100)).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(Concluded(Searched(99)).verdict(), v1::VERDICT_INCONCLUSIVE);
  v1::JobResult result = Searched(1000);
  result.mutable_evidence()->add_table_kinds("global");
  EXPECT_THAT(Concluded(result).reason(), HasSubstr("only 0 deletions from global tables"));
}

TEST(Verdict, RequiredSkipsMustHaveBeenSeen) {
  v1::Verification options;
  options.set_require_skips(true);
  v1::JobResult result = Searched(1000);
  EXPECT_EQ(Concluded(result, options).verdict(), v1::VERDICT_INCONCLUSIVE);
  result.mutable_evidence()->set_skips(v1::Evidence::SKIPS_SEEN);
  EXPECT_EQ(Concluded(result, options).verdict(), v1::VERDICT_PASS);
}

TEST(Verdict, ANewFindingFailsEvenASearchThatFellShort) {
  v1::JobResult result = Searched(1);
  result.mutable_evidence()->set_shortfall("stopped");
  result.add_findings();
  EXPECT_EQ(Concluded(result).verdict(), v1::VERDICT_INCONCLUSIVE);
  result.add_findings()->set_fails_run(true);
  EXPECT_EQ(Concluded(result).verdict(), v1::VERDICT_FAIL);
}

TEST(Verdict, ARegressionTestCountsOnlyIfTheBaselinePassesIt) {
  v1::JobResult result = Searched(1000);
  result.mutable_regress()->add_target_failures("temp");
  EXPECT_EQ(Concluded(result).verdict(), v1::VERDICT_FAIL);
  result.mutable_regress()->add_baseline_failures("temp");
  EXPECT_EQ(Concluded(result).verdict(), v1::VERDICT_PASS);
}

TEST(Verdict, ShardsMeetTheMinimumTogetherButOnlyIfAllFinished) {
  std::vector<v1::JobResult> shards(2, Concluded(Searched(60)));
  EXPECT_EQ(MergeShards({}, shards, {}).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(MergeShards({}, shards, {}).stats().commits_checked(), 120);
  EXPECT_THAT(MergeShards({}, shards, {3}).reason(), HasSubstr("no result: 3"));
  shards.emplace_back().set_reason("the disk is full");
  EXPECT_THAT(MergeShards({}, shards, {}).reason(), HasSubstr("the disk is full"));
}

}  // namespace
}  // namespace pgresidue
