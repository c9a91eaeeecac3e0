// The engine on real servers of the toolchain's PostgreSQL. Faulty servers are in ci/e2e.

#include "jobs/job.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "postgres/testing/testing.h"

namespace pgresidue {
namespace {

using ::testing::HasSubstr;

v1::RunSpec Search(int scenarios, int jobs = 2) {
  v1::RunSpec spec;
  *spec.mutable_subject() = ToolchainSubject();
  spec.mutable_verification()->set_seed(1);
  spec.mutable_verification()->set_scenarios(scenarios);
  spec.mutable_verification()->set_jobs(jobs);
  return spec;
}

absl::StatusOr<v1::JobResult> Do(const v1::RunSpec& spec) {
  RecordingReporter reporter;
  return RunJob(spec, TestCache(), reporter);
}

std::string Refusal(const v1::RunSpec& spec) {
  const absl::Status status = Do(spec).status();
  return absl::IsInvalidArgument(status) ? std::string(status.message()) : "not refused";
}

// Makes each DDL command in a database run `body`.
v1::File EventTrigger(const std::string& body) {
  v1::File script;
  script.set_name("trigger.sql");
  script.set_content(
      "CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN " + body +
      " END$$; CREATE EVENT TRIGGER on_ddl ON ddl_command_end EXECUTE FUNCTION on_ddl();");
  return script;
}

TEST(Job, StockPassesAndIsNotTakenToSkipOrToHaveGlobalTables) {
  v1::RunSpec spec = Search(200);
  spec.mutable_verification()->set_strict(true);
  const auto result = Do(spec);
  ASSERT_TRUE(result.ok()) << result.status();
  for (const v1::Finding& finding : result->findings())
    EXPECT_TRUE(finding.known()) << "not among stock's bugs: " << finding.summary();
  EXPECT_EQ(result->verdict(), v1::VERDICT_PASS) << result->reason();
  EXPECT_THAT(result->evidence().ruled_out(), testing::IsEmpty());
  EXPECT_EQ(result->evidence().skips(), v1::Evidence::SKIPS_NOT_SEEN);
  EXPECT_TRUE(result->evidence().untested_table_kinds().contains("global"));
  for (const char* property : {"empty-after-commit", "storage-reset", "space-reclaimed"}) {
    EXPECT_GT(result->stats().checks_by_property().at(property), 0) << property;
  }
}

TEST(Job, JobsAndShardsRunTheSameScenarios) {
  const v1::Stats whole = Do(Search(12, 1))->stats();
  EXPECT_EQ(Do(Search(12, 3))->stats().scenario_digest(), whole.scenario_digest());
  uint64_t digest = 0;
  int64_t commits = 0;
  for (const int index : {1, 2}) {
    v1::RunSpec spec = Search(12);
    spec.mutable_verification()->mutable_shard()->set_index(index);
    spec.mutable_verification()->mutable_shard()->set_count(2);
    const v1::Stats shard = Do(spec)->stats();
    digest += shard.scenario_digest();
    commits += shard.commits_checked();
  }
  EXPECT_EQ(digest, whole.scenario_digest());
  EXPECT_EQ(commits, whole.commits_checked());
}

TEST(Job, ATableKindThatIsRequestedAndMissingIsInconclusive) {
  v1::RunSpec spec = Search(12);
  spec.mutable_verification()->add_table_kinds("global");
  const auto result = Do(spec);
  EXPECT_EQ(result->verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(result->reason(), HasSubstr("GLOBAL makes a local table"));
}

TEST(Job, ASearchThatNeverReadsIsInconclusive) {
  v1::RunSpec spec = Search(60);
  // Procedures read their tables between their own commits.
  for (const char* kind : {"select", "index-scan", "tid-scan", "copy-out", "procedure-commit",
                           "call", "commit-in-cursor-loop", "many-commits", "aged-session"}) {
    spec.mutable_verification()->add_skip(kind);
  }
  const auto result = Do(spec);
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_GT(result->stats().steps_by_kind().at("commit"), 100);
  EXPECT_TRUE(result->stats().steps_by_kind().contains("hold-cursor"));
  EXPECT_EQ(result->stats().commits_checked(), 0);
  EXPECT_EQ(result->verdict(), v1::VERDICT_INCONCLUSIVE);
}

TEST(Job, AFullDiskIsNotBlamedOnTheServer) {
  v1::RunSpec spec = Search(12);
  *spec.mutable_subject()->add_setup_sql() = EventTrigger(
      "IF current_query() ~ 'DELETE ROWS' THEN RAISE 'no space left' USING ERRCODE = '53100'; END "
      "IF;");
  const auto result = Do(spec);
  EXPECT_EQ(result->verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(result->reason(), HasSubstr("no space left"));
  EXPECT_THAT(result->findings(), testing::IsEmpty());
}

TEST(Job, ABugIsExcusedByABaselineThatSharesItOrByBeingKnown) {
  v1::RunSpec spec = Search(30);
  *spec.mutable_subject()->add_setup_sql() = EventTrigger(
      "IF current_query() ~ '^CREATE TEMP TABLE pgr_t[0-9]*[12] .id int, note text. ON COMMIT "
      "DELETE "
      "ROWS;?$' THEN RAISE 'planted'; END IF;");
  const auto alone = Do(spec);
  ASSERT_EQ(alone->verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(alone->findings(0).origin(), v1::ORIGIN_UNKNOWN);
  EXPECT_EQ(alone->findings(0).repro_statements(), 1);
  EXPECT_EQ(alone->findings(0).reproduced(), alone->findings(0).attempts());

  v1::RunSpec known = spec;
  for (const v1::Finding& finding : alone->findings()) {
    known.mutable_verification()->add_known()->set_fingerprint(finding.fingerprint());
  }
  const auto accepted = Do(known);
  EXPECT_EQ(accepted->verdict(), v1::VERDICT_PASS) << accepted->reason();
  EXPECT_TRUE(accepted->findings(0).known());

  *spec.mutable_subject()->mutable_baseline() = spec.subject().target();
  const auto shared = Do(spec);
  EXPECT_EQ(shared->verdict(), v1::VERDICT_PASS) << shared->reason();
  EXPECT_EQ(shared->findings(0).origin(), v1::ORIGIN_BASELINE);
}

TEST(Job, AScriptRunsOnARunningServerOnlyIfThatIsDisposable) {
  const std::unique_ptr<Server> running = StartTestServer();
  v1::Workload workload;
  workload.add_scripts()->set_content("CREATE TABLE IF NOT EXISTS touched ();");
  v1::RunSpec script;
  *script.mutable_script_replay()->mutable_workload() = workload;
  v1::RunSpec saved;
  *saved.mutable_finding_replay()->add_findings()->mutable_workload() = workload;
  for (v1::RunSpec* spec : {&script, &saved}) {
    for (const bool is_target : {true, false}) {
      v1::Subject& subject = *spec->mutable_subject() = ToolchainSubject();
      *subject.mutable_baseline() = subject.target();
      v1::ServerSpec& side = *(is_target ? subject.mutable_target() : subject.mutable_baseline());
      for (const auto& [keyword, value] : running->parameters())
        (*side.mutable_dsn()->mutable_parameters())[keyword] = value;
      EXPECT_THAT(Refusal(*spec), HasSubstr("needs --disposable"));
    }
  }
  EXPECT_FALSE(ExecuteSql(running->parameters(), "TABLE touched").ok());
  script.mutable_subject()->set_disposable(true);
  EXPECT_EQ(Do(script).value().verdict(), v1::VERDICT_PASS);
  EXPECT_TRUE(ExecuteSql(running->parameters(), "TABLE touched").ok());
}

TEST(Job, BadInputIsRefusedByName) {
  EXPECT_THAT(Refusal(Search(0)), HasSubstr("verification.scenarios"));
  EXPECT_THAT(Refusal(Search(1, 65)), HasSubstr("verification.jobs"));
  v1::RunSpec spec = Search(1);
  spec.mutable_verification()->add_skip("forign-key");
  EXPECT_THAT(Refusal(spec), HasSubstr("'forign-key' is neither"));
  spec = Search(1);
  v1::VariedSetting& varied = *spec.mutable_verification()->add_vary();
  varied.set_name("shared_buffers");
  varied.add_values("1MB'; --");
  EXPECT_THAT(Refusal(spec), HasSubstr("cannot be changed without restarting"));
  v1::Part& part =
      *spec.mutable_finding_replay()->add_findings()->mutable_scenario()->add_steps()->add_parts();
  part.add_effects()->set_drop("pgr_t1");
  EXPECT_THAT(Refusal(spec), HasSubstr("is damaged"));
  part.mutable_loop()->set_count(1'000'000'000);
  EXPECT_THAT(Refusal(spec), HasSubstr("more than 200000"));
}

}  // namespace
}  // namespace pgresidue
