#include "verifier/verdict/verdict.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "google/protobuf/text_format.h"
#include "jobs/kind.h"
#include "verifier/verdict/causes.h"
#include "verifier/verdict/known.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using ::testing::HasSubstr;

constexpr v1::Verdict kPass = v1::VERDICT_PASS;
constexpr v1::Verdict kFail = v1::VERDICT_FAIL;
constexpr v1::Verdict kInconclusive = v1::VERDICT_INCONCLUSIVE;

// Later texts add to earlier ones, and replace their single values.
template <class Message>
Message Parse(std::initializer_list<std::string_view> texts) {
  Message message;
  for (const std::string_view text : texts) {
    EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(text, &message)) << text;
  }
  return message;
}

struct Row {
  std::string_view spec;
  std::string_view result;
  v1::Verdict verdict;
  std::string_view reason;
};

// Each row changes a spec and a result that pass.
void ExpectRulings(std::string_view spec, std::string_view result, const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    const auto asked = Parse<v1::RunSpec>({spec, row.spec});
    const Ruling ruling =
        Decide(asked, Parse<v1::JobResult>({result, row.result}), KindOf(asked).rule);
    EXPECT_EQ(ruling.verdict, row.verdict) << row.spec << row.result << ": " << ruling.reason;
    EXPECT_THAT(ruling.reason, HasSubstr(row.reason)) << row.spec << row.result;
  }
}

constexpr std::string_view kSearched = R"(
    stats { scenarios: 10 commits_checked: 100 deletions_observed { key: 'local' value: 5 }
            checks_by_property { key: 'no-crash' value: 1 } steps_by_kind { key: 'copy' value: 1 } }
    evidence { table_kinds: 'local' step_kinds: 'copy' })";

TEST(Decide, SaysWhereTheServersAreNotThoseAskedFor) {
  ExpectRulings(
      "", kSearched,
      {{"", "target { patches { name: 'a' } patches { name: 'b' fuzz: true } }", kPass,
        "commits; b applied only with fuzz"},
       {"", "target { version: '18.4' unavailable_release: '18.6' } findings { fails_run: true }",
        kFail, "1 new finding; PostgreSQL 18.4 stood in for 18.6"}});
}

TEST(Decide, APatchThatBreaksTheExtensionDoesNotPass) {
  constexpr std::string_view kBroken =
      "target { broken_extension { name: 'pgtt' error: 'no member' works_on_baseline: true } }";
  ExpectRulings("", kSearched,
                {{"", kBroken, kFail, "not for the target:\nno member"},
                 {"", "target { broken_extension { name: 'pgtt' } }", kInconclusive, "pgtt could"},
                 {"verification { table_kinds: 'local' }", kBroken, kPass, "no new violation"}});
}

TEST(Decide, Search) {
  ExpectRulings(
      "verification {}", kSearched,
      {
          {"", "", kPass, "no new violation in 100 checked commits"},
          {"", "verdict: VERDICT_FAIL findings { known: true }", kPass, ""},
          {"", "stats { commits_checked: 99 }", kInconclusive, "only 99 commits"},
          {"", "evidence { table_kinds: 'global' }", kInconclusive,
           "0 deletions from global tables"},
          {"", "stats { scenarios_ended_early: 5 }", kPass, ""},
          {"", "stats { scenarios_ended_early: 6 }", kInconclusive,
           "6 of 10 scenarios ended early"},
          {"", "evidence { step_kinds: 'merge' }", kPass, "1 of 2 applicable step kinds never ran"},
          {"", "stats { incidents: 3 }", kPass, "3 incidents were let go"},
          {"", "evidence { shortfall: 'stopped' }", kInconclusive, "stopped"},
          {"", "findings { undecided: true origin_reason: 'no time' }", kInconclusive, "no time"},
          {"", "evidence { shortfall: 'stopped' } findings { fails_run: true }", kFail,
           "1 new finding"},
          {"", "regress { target_failures: 'temp' }", kFail, "temp"},
          {"", "regress { target_failures: 'temp' baseline_failures: 'temp' }", kPass, ""},
          {"verification { require_skips: true }", "", kInconclusive, "--require-skips"},
          {"verification { require_skips: true }", "evidence { skips: SKIPS_SEEN }", kPass, ""},
          {"verification { only: ['copy', 'no-crash', 'used-change'] }", "", kPass, ""},
          {"verification { only: 'merge' }", "evidence { step_kinds: 'merge' }", kInconclusive,
           "merge was asked for"},
          {"verification { require_coverage: 75 }",
           "coverage { changed_lines: 4 executed_lines: 3 }", kPass, "3 of 4 changed lines ran"},
          {"verification { require_coverage: 75.1 }",
           "coverage { changed_lines: 4 executed_lines: 3 }", kInconclusive,
           "required to run; 3 of 4"},
          {"verification { require_coverage: 1 }", "coverage {}", kInconclusive, "no changed line"},
      });
}

TEST(Decide, NoJobPassesWithoutEvidence) {
  for (const std::string_view job : {"", "verification {}", "finding_replay { findings {} }",
                                     "script_replay {}", "regression {}", "benchmark {}"}) {
    EXPECT_EQ(Decide(Parse<v1::RunSpec>({job}), {}).verdict, kInconclusive) << job;
  }
}

TEST(Decide, FindingReplay) {
  ExpectRulings("finding_replay { findings {} }", "evidence { findings_replayed: 1 }",
                {
                    {"", "", kPass, "no longer shows"},
                    {"", "findings { known: true }", kPass, "shows only what is known"},
                    {"", "findings { fails_run: true }", kFail, ""},
                    {"finding_replay { findings {} }", "", kInconclusive, "only 1 of 2"},
                });
}

TEST(Decide, Script) {
  ExpectRulings(
      "script_replay {}", "evidence { script { statements: 9 compared: 5 } }",
      {
          {"", "", kPass, "9 statements"},
          {"", "evidence { script { shared_errors: 2 } }", kPass, "2 of them failed on both"},
          {"", "evidence { script { stopped_early: true } }", kInconclusive, "before its end"},
          {"", "evidence { script { attempts { key: 'work' value { run: 9 failed: 4 } } } }", kPass,
           ""},
          {"", "evidence { script { attempts { key: 'work' value { run: 8 failed: 4 } } } }",
           kInconclusive, "did not get to its work"},
          {"", "evidence { script { attempts { key: 'writes' value { run: 3 failed: 2 } } } }",
           kPass, ""},
          {"", "evidence { script { attempts { key: 'writes' value { run: 1 failed: 1 } } } }",
           kInconclusive, "for its writes"},
          {"", "evidence { script { global_tables_made_local: 'target' } }", kInconclusive,
           "made local"},
          {"", "findings { fails_run: true summary: 'line 3 differs' }", kFail, "line 3 differs"},
      });
}

TEST(Decide, Benchmark) {
  ExpectRulings("benchmark {}", R"(benchmark {
      cells { name: 'wide' ratio: 1 ratio_interval { low: 0.7 high: 1.4 } }
      cells { name: 'slow' ratio: 0.85 ratio_interval { low: 0.8 high: 0.9 } outcome: OUTCOME_REGRESSION } })",
                {
                    {"", "", kPass, "the target is slower: \"slow\" has a ratio of 0.850"},
                    {"benchmark { fail_below: 0.7 }", "", kPass, "at least 0.7"},
                    {"benchmark { fail_below: 0.75 }", "", kInconclusive, "wide"},
                    {"benchmark { fail_below: 0.95 }", "", kFail, "slow"},
                    {"", "evidence { shortfall: 'stopped' }", kInconclusive, "stopped"},
                });
}

TEST(Decide, FaultTrials) {
  ExpectRulings(
      "fault_trials {}",
      "fault_report { caught: 1 control { verdict: 'VERDICT_PASS' } faults { trials { caught: true "
      "} } }",
      {
          {"", "", kPass, "1 of 1 fault caught"},
          {"", "fault_report { control { verdict: 'VERDICT_FAIL' } }", kFail, "the control failed"},
          {"", "fault_report { faults { trials { verdict: 'VERDICT_PASS' } } }", kFail, "1 of 2"},
          {"", "fault_report { faults { trials { verdict: 'VERDICT_INCONCLUSIVE' } } }",
           kInconclusive, "1 of 2"},
          {"", "fault_report { incomplete: 'cancelled' }", kInconclusive, ""},
      });
}

TEST(Decide, Mutation) {
  ExpectRulings("mutation {}", "mutation { killed: 1 survived: 1 mutants {} mutants {} }",
                {
                    {"", "", kPass, "killed 1 of 2 mutants"},
                    {"", "mutation { mutants {} }", kPass, "1 more could not be tried"},
                    {"mutation { fail_below: 0.5 }", "", kPass, ""},
                    {"mutation { fail_below: 0.6 }", "", kFail, "0.6 is required"},
                    {"", "mutation { killed: 0 survived: 0 }", kInconclusive, "none of 2"},
                });
}

TEST(Decide, Bisection) {
  ExpectRulings(
      "bisection {}", "",
      {
          {"", "bisection { first_bad_commit: 'abc' subject: 'Fix' }", kPass, "abc (Fix)"},
          {"", "bisection { first_bad_patch: '0002' }", kPass, "0002"},
          {"", "bisection { candidates: ['a', 'b'] }", kInconclusive, "among 2"},
      });
}

TEST(Decide, SaysWhatShareOfThePatchRan) {
  ExpectRulings(
      "", kSearched,
      {{"", "coverage { changed_lines: 3 executed_lines: 2 }", kPass,
        "2 of 3 changed lines ran (66%)"},
       {"", "coverage { changed_lines: 3 executed_lines: 2 } findings { fails_run: true }", kFail,
        "(66%)"},
       {"", "coverage { changed_lines: 3 }", kInconclusive, "none of the changed code ran"},
       {"", "coverage { files_not_counted: 'src/bin/psql/common.c' }", kInconclusive, "common.c"},
       {"", "coverage {}", kPass, "checked commits"}});
}

TEST(SumOfShards, ALineHasRunIfItRanInAnyShard) {
  const auto shard = [](std::string_view missed) {
    return Parse<v1::JobResult>(
        {kSearched,
         absl::StrCat(
             "coverage { changed_lines: 5 files { file: 'a.c' changed_lines: 5 missed_lines: ",
             missed, "}}")});
  };
  const v1::Coverage total =
      SumOfShards({shard("[1, 2, 3]"), shard("[2, 3, 4]"), shard("[3, 5]")}, {}).coverage();
  EXPECT_EQ(total.executed_lines(), 4);
  EXPECT_THAT(total.files(0).missed_lines(), testing::ElementsAre(3));
}

TEST(Conclude, ListsTheFormsOfOneCauseUnderThePlainestAndMergesNoOthers) {
  auto result = Parse<v1::JobResult>({kSearched, R"(
      findings { fingerprint: 'long' minimal: true site: 'x' features: ['savepoint', 'copy'] }
      findings { fingerprint: 'plain' minimal: true site: 'x' features: 'savepoint' }
      findings { fingerprint: 'other need' minimal: true site: 'x' features: 'vacuum' }
      findings { fingerprint: 'other site' minimal: true site: 'y' features: 'savepoint' }
      findings { fingerprint: 'known' minimal: true site: 'x' features: 'savepoint' known: true }
      findings { fingerprint: 'rows' minimal: true features: 'savepoint' }
      findings { fingerprint: 'more rows' minimal: true features: ['savepoint', 'copy'] })"});
  for (int round = 0; round < 2; ++round) {
    Conclude({}, result);
    ASSERT_EQ(result.findings_size(), 6);
    EXPECT_EQ(result.findings(0).fingerprint(), "plain");
    ASSERT_EQ(result.findings(0).other_forms_size(), 1);
    EXPECT_EQ(result.findings(0).other_forms(0).fingerprint(), "long");
  }
}

TEST(Amend, KeepsAnEarlierFailureAndPassesNoCancelledRun) {
  EXPECT_EQ(Amend({kPass, ""}, false, false).verdict, kPass);
  EXPECT_EQ(Amend({kPass, ""}, true, false).verdict, kFail);
  EXPECT_EQ(Amend({kPass, ""}, false, true).verdict, kInconclusive);
  EXPECT_EQ(Amend({kFail, ""}, false, true).verdict, kFail);
}

TEST(SumOfShards, ShardsMeetTheMinimumTogetherButOnlyIfAllFinished) {
  auto shard = Parse<v1::JobResult>(
      {kSearched, "stats { commits_checked: 60 } evidence { step_kinds: 'merge' }"});
  AddIncident(7, "a hang", shard);
  Conclude({}, shard);
  EXPECT_EQ(shard.verdict(), kInconclusive);
  EXPECT_THAT(shard.evidence().step_kinds_not_run(), testing::ElementsAre("merge"));
  std::vector<v1::JobResult> shards(2, shard);
  (*shards[1].mutable_stats()->mutable_steps_by_kind())["merge"] = 1;

  v1::JobResult total = SumOfShards(shards, {});
  Conclude({}, total);
  EXPECT_EQ(total.reason(), "no new violation in 120 checked commits; 2 incidents were let go");
  EXPECT_EQ(total.evidence().let_go_size(), 2);
  EXPECT_THAT(total.evidence().step_kinds_not_run(), testing::IsEmpty());
  EXPECT_THAT(Decide({}, SumOfShards(shards, {3})).reason, HasSubstr("no result: 3"));
  shards.emplace_back().set_reason("the disk is full");
  EXPECT_THAT(Decide({}, SumOfShards(shards, {})).reason, HasSubstr("the disk is full"));
}

v1::Finding FindingAt(const std::string& site, const std::string& name,
                      const std::vector<std::string>& features) {
  v1::Finding finding;
  finding.set_site(site);
  finding.set_fingerprint(name);
  finding.set_minimal(true);
  finding.mutable_features()->Add(features.begin(), features.end());
  return finding;
}

Findings Grouped(const std::vector<v1::Finding>& all) {
  Findings findings(all.begin(), all.end());
  GroupByCause(findings);
  return findings;
}

TEST(GroupByCause, FormsOfOneCauseGetOneNameWhicheverASeedMeets) {
  const v1::Finding plain = FindingAt("assertion", "v2-a", {"merge"});
  const v1::Finding ornate = FindingAt("assertion", "v2-b", {"merge", "savepoint"});
  const Findings both = Grouped({ornate, plain});
  ASSERT_EQ(both.size(), 1);
  EXPECT_EQ(both[0].features_size(), 1);
  EXPECT_EQ(both[0].other_forms(0).fingerprint(), "v2-b");
  EXPECT_EQ(Grouped({ornate})[0].fingerprint(), both[0].fingerprint());
  EXPECT_THAT(both[0].former_fingerprints(), testing::Contains("v2-a"));

  KnownList known;
  known.Add()->set_fingerprint(both[0].fingerprint());
  EXPECT_NE(FindKnown(known, ornate), nullptr);
  EXPECT_EQ(FindKnown(known, FindingAt("another", "v2-c", {"merge"})), nullptr);
}

TEST(GroupByCause, CausesThatNeedOtherStepsStayApartUnlessTheyCrashAlike) {
  v1::Finding merge = FindingAt("assertion", "v2-a", {"merge"});
  v1::Finding copy = FindingAt("assertion", "v2-b", {"copy"});
  const Findings apart = Grouped({merge, copy});
  ASSERT_EQ(apart.size(), 2);
  EXPECT_NE(apart[0].fingerprint(), apart[1].fingerprint());
  EXPECT_EQ(
      Grouped({FindingAt("", "v2-a", {"copy"}), FindingAt("", "v2-b", {"copy", "merge"})}).size(),
      2);

  merge.add_backtrace("flush at a.c:1");
  copy.add_backtrace("flush at a.c:1");
  EXPECT_EQ(Grouped({merge, copy}).size(), 1);
}

}  // namespace
}  // namespace pgresidue
