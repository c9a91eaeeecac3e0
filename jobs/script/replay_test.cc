#include "jobs/script/replay.h"

#include "absl/strings/str_replace.h"
#include "jobs/script/purpose.h"
#include "jobs/script/rule.h"
#include "jobs/script/transcript.h"
#include "postgres/testing/test_support.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

// Both sides are one install; the setting my.side tells the target from the baseline.
class ReplayTest : public FolderTest {
 protected:
  ReplayTest() {
    *subject_.mutable_baseline() = subject_.target();
    AddSetting(subject_.mutable_shared_settings(), "my.side", "baseline");
    AddSetting(subject_.mutable_target_settings(), "my.side", "target");
    subject_.add_session_sql("SHOW my.side");  // A setting that nothing reads is refused.
  }

  absl::StatusOr<v1::JobResult> Replay(const std::string& text,
                                       const std::vector<std::string>& session_sql = {}) {
    v1::Workload workload = more_;
    v1::File& script = *workload.add_scripts();
    script.set_name("load.sql");
    script.set_content(text);
    ASSIGN_OR_RETURN(
        v1::JobResult result,
        ReplayScripts(workload, known_, Must(Provision(subject_, true, TestCache(), reporter_)),
                      session_sql, reporter_));
    v1::RunSpec spec;
    spec.mutable_script_replay();
    Conclude(spec, result, RuleOnScripts);
    return result;
  }

  v1::Subject subject_ = ToolchainSubject();
  v1::Workload more_;
  KnownList known_;
};

TEST_F(ReplayTest, ComparesWhatGoesToFiles) {
  for (const char* script :
       {"SELECT current_setting('my.side') \\g out.txt\n",
        "SELECT current_setting('my.side') \\gx (format=csv) 'my file'\n",
        "\\o out.txt\nSELECT current_setting('my.side');\n\\o out.txt\nSELECT 1;\n\\o\n",
        "\\o out.txt\nSELECT current_setting('my.side');\n"}) {
    const v1::JobResult result = Must(Replay(script));
    ASSERT_EQ(result.verdict(), v1::VERDICT_FAIL) << script << result.reason();
    EXPECT_THAT(result.findings(0).seen(), HasSubstr("target"));
  }
  EXPECT_EQ(Must(Replay("SELECT 1 \\g /dev/stdout\nSELECT 2 \\g out.txt\n")).verdict(),
            v1::VERDICT_PASS);
}

TEST_F(ReplayTest, ShowsTheFirstDifferenceBesideNoise) {
  const std::string script = R"(CREATE TABLE t (note text);
COPY t FROM stdin;
it's; $$ café
\.
DO $x$ BEGIN
  RAISE NOTICE 'SELECT now(),';
END $x$;
\connect
\set name my.side
-- SELECT now(),
SELECT 1; SELECT now(),
  note, current_setting(:'name') FROM t;
SELECT current_setting('my.side');
)";
  const v1::JobResult result =
      Must(Replay("\xEF\xBB\xBF" + absl::StrReplaceAll(script, {{"\n", "\r\n"}})));
  EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL);
  ASSERT_EQ(result.findings_size(), 1);
  const v1::Finding& finding = result.findings(0);
  EXPECT_EQ(finding.property(), "same-result");
  EXPECT_EQ(finding.origin(), v1::ORIGIN_PATCH);
  EXPECT_TRUE(finding.fails_run());
  EXPECT_THAT(finding.summary(), HasSubstr("load.sql line 11 (SELECT now(), note,"));
  EXPECT_THAT(finding.expected(), HasSubstr("|it's; $$ café|baseline\n"));
  EXPECT_THAT(finding.seen(), HasSubstr("|target\n"));
  EXPECT_EQ(reporter_.findings.size(), 1);
}

TEST_F(ReplayTest, ShrinksAScriptToTheStatementsThatItsFindingNeeds) {
  v1::File& first = *more_.add_scripts();
  first.set_name("schema.sql");
  first.set_content("CREATE TABLE unused (); CREATE TABLE t (note text) -- no semicolon");
  const v1::JobResult result = Must(Replay(R"(SELECT 1;
COPY t FROM stdin;
a; b
\.
SELECT 2;
SELECT now(), note, current_setting('my.side') FROM t;
SELECT 3;)"));
  ASSERT_EQ(result.findings_size(), 1);
  const v1::Finding& finding = result.findings(0);
  EXPECT_THAT(finding.repro_sql(), testing::EndsWith(R"(
CREATE TABLE t (note text) -- no semicolon
;
COPY t FROM stdin;
a; b
\.
SELECT now(), note, current_setting('my.side') FROM t;
)"));
  EXPECT_EQ(finding.repro_statements(), 3);
}

TEST_F(ReplayTest, PassesWithNoticesOfNoiseAndErrors) {
  const v1::JobResult result = Must(Replay(R"(\timing on
CREATE TEMP TABLE t ();
SELECT 't'::regclass::oid, txid_current(), pg_backend_pid(), pg_my_temp_schema()::regnamespace;
SELECT random();
SELECT 1 / 0;)"));
  EXPECT_EQ(result.verdict(), v1::VERDICT_PASS) << result.reason();
  EXPECT_THAT(result.notices(), Contains(HasSubstr("(results: 2), first at load.sql line 3")));
  EXPECT_THAT(result.notices(), Contains(HasSubstr("division by zero")));
}

TEST_F(ReplayTest, TakesDifferentOidsForNoise) {
  const v1::JobResult result = Must(Replay(R"(
DO $$ BEGIN PERFORM lo_create(0) WHERE current_setting('my.side') = 'target'; END $$;
SELECT lo_create(0);)"));
  EXPECT_EQ(result.verdict(), v1::VERDICT_PASS) << result.reason();
}

TEST(NoiseTest, NeverHidesANewError) {
  const auto run = [](const char* output) { return Transcript{{}, {"SELECT random();", output}}; };
  for (const char* another : {"random\n0.2\n(1 row)", "random\n(0 rows)"}) {
    Noise noise;
    noise.Learn(run("random\n0.1\n(1 row)"), run(another));
    EXPECT_FALSE(noise.Differs(run("random\n0.1\n(1 row)"), run("random\n0.3\n(1 row)"), 1));
    EXPECT_TRUE(
        noise.Differs(run("random\n0.1\n(1 row)"), run("psql:f:1: ERROR:  no\nLINE 1\n^"), 1));
  }
}

TEST_F(ReplayTest, RunsOnceOnAnAttachedServer) {
  const std::unique_ptr<Server> running = StartTestServer(subject_);
  subject_ = {};
  *subject_.mutable_baseline() = ToolchainSubject().target();
  for (const auto& [keyword, value] : running->parameters()) {
    (*subject_.mutable_target()->mutable_dsn()->mutable_parameters())[keyword] = value;
  }
  EXPECT_EQ(Must(Replay("CREATE TABLE IF NOT EXISTS t (); INSERT INTO t SELECT; SELECT now();"))
                .verdict(),
            v1::VERDICT_PASS);
  EXPECT_EQ(Query(*running, "SELECT count(*) FROM t"), "1");
}

TEST_F(ReplayTest, ReportsACrashOfTheTarget) {
  const v1::JobResult result = Must(Replay(R"(SELECT 1;
DO $$ BEGIN IF current_setting('my.side') = 'target' THEN
  EXECUTE format('COPY (SELECT) TO PROGRAM ''kill -SEGV %s''', pg_backend_pid());
END IF; END $$;)"));
  EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL);
  ASSERT_EQ(result.findings_size(), 1);
  EXPECT_EQ(result.findings(0).property(), "no-crash");
  EXPECT_THAT(result.findings(0).summary(), HasSubstr("line 2 "));
  EXPECT_THAT(result.findings(0).server_log(), HasSubstr("signal 11"));
}

TEST_F(ReplayTest, RunsSessionSqlInEverySession) {
  const std::string script = "SHOW my.side;\n\\connect postgres\nSHOW my.side;\n";
  EXPECT_EQ(Must(Replay(script, {"SET my.side = 'same' -- on both"})).verdict(), v1::VERDICT_PASS);
  EXPECT_TRUE(IsRefused(Replay(script, {"SET nonsense = 1"}), "the session SQL failed"));
}

TEST_F(ReplayTest, IsInconclusiveIfTheScriptDoesNotGetToItsWork) {
  const std::string work =
      "CREATE TEMP TABLE t (id absent) ON COMMIT DELETE ROWS;\nINSERT INTO t VALUES (1);\n";
  for (const std::string& script : {"\\set ON_ERROR_STOP on\nSELECT 1;\n" + work,
                                    "SET work_mem = 64;\nBEGIN;\n" + work + "COMMIT;",
                                    "SELECT 1; SELECT 2; SELECT 3;\n/* ours */ " + work}) {
    const v1::JobResult result = Must(Replay(script));
    EXPECT_EQ(result.verdict(), v1::VERDICT_INCONCLUSIVE) << script;
    EXPECT_THAT(result.reason(), HasSubstr("type \"absent\" does not exist"));
  }
  const v1::JobResult tidy = Must(Replay("DROP TABLE t; CREATE TEMP TABLE t (); SELECT FROM t;"));
  EXPECT_EQ(tidy.verdict(), v1::VERDICT_PASS);
  EXPECT_THAT(tidy.reason(), HasSubstr("1 of them failed on both servers"));
}

TEST_F(ReplayTest, IsInconclusiveIfGlobalTablesAreMadeLocal) {
  for (const std::string keyword : {"GLOBAL", "global\n ", "/* GLOBAL */", "/*global*/"}) {
    const v1::JobResult result =
        Must(Replay("CREATE " + keyword + " TEMPORARY TABLE t (); TABLE t;"));
    EXPECT_EQ(result.verdict(), v1::VERDICT_INCONCLUSIVE) << keyword;
    EXPECT_THAT(result.reason(), HasSubstr("made local ones on the target and the baseline"));
  }
  EXPECT_EQ(Must(Replay("-- Was: CREATE GLOBAL TEMP TABLE\nCREATE TEMP TABLE t ();")).verdict(),
            v1::VERDICT_PASS);
}

TEST_F(ReplayTest, DifferentDifferencesHaveDifferentFingerprints) {
  const auto fingerprint = [&](const std::string& before, const std::string& between) {
    const std::string show = "SELECT now(), current_setting('my.side');\n";
    return Must(Replay(before + show + between + show)).findings(0).fingerprint();
  };
  const std::string first = fingerprint("", "");
  EXPECT_EQ(fingerprint("SELECT 1;\n", ""), first);
  EXPECT_NE(fingerprint("SET my.side = 'same';\n", "RESET my.side;\n"), first);
  AddSetting(subject_.mutable_target_settings(), "my.side", "another");
  EXPECT_NE(fingerprint("", ""), first);
}

TEST_F(ReplayTest, NeverPassesWhatItDidNotCompare) {
  EXPECT_EQ(Must(Replay("SELECT * FROM absent;")).verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_TRUE(IsRefused(Replay("-- nothing\n;\n\\echo hello\n"), "no SQL statement"));
  EXPECT_TRUE(IsRefused(Replay("SELECT 1;\n\\i other.sql\n"), "other.sql"));
  EXPECT_TRUE(
      Fails(Replay("SELECT 1;\n\\connect absent\n"), absl::StatusCode::kUnavailable, "absent"));
  EXPECT_TRUE(IsRefused(Replay(std::string("PGDMP\1\0\0", 8)), "not text"));
  subject_.clear_baseline();
  EXPECT_THAT(Must(Replay("SELECT 1;")).reason(), HasSubstr("no commit"));
}

TEST_F(ReplayTest, AKnownDifferenceDoesNotHideTheNext) {
  const std::string script = "SHOW my.side;\nSELECT upper(current_setting('my.side'));\n";
  known_.Add()->set_fingerprint(Must(Replay(script)).findings(0).fingerprint());
  const v1::JobResult result = Must(Replay(script));
  EXPECT_THAT(result.reason(), HasSubstr("line 2 "));
  known_.Add()->set_fingerprint(result.findings(0).fingerprint());
  EXPECT_EQ(Must(Replay(script)).verdict(), v1::VERDICT_PASS);
}

TEST_F(ReplayTest, NamesTheIncludedFileOfADifference) {
  const auto add = [](auto* files, const char* name, const char* text) {
    v1::File& file = *files->Add();
    file.set_name(name);
    file.set_content(text);
  };
  more_.set_folder("/home/app");
  add(more_.mutable_scripts(), "first.sql", "CREATE TABLE t (); CREATE TEMP TABLE own ();");
  add(more_.mutable_included(), "/home/app/my sql/a.sql", "TABLE t;\r\n\\ir b.sql;\r\n");
  add(more_.mutable_included(), "my sql/b.sql", "SELECT 1;\n\nSHOW my.side;\n");
  const v1::JobResult result = Must(Replay("CREATE TEMP TABLE own (); \\i 'my sql/a.sql'\n"));
  EXPECT_THAT(result.reason(), HasSubstr("my sql/b.sql line 3 (SHOW"));
  EXPECT_EQ(result.evidence().script().shared_errors(), 0);
}

TEST_F(ReplayTest, RowsThatAreRolledBackOrPreservedAreNoResidue) {
  subject_.clear_baseline();
  const v1::JobResult result = Must(Replay(R"(
CREATE TEMP TABLE t (id int) ON COMMIT DELETE ROWS;
DO $$ BEGIN INSERT INTO t VALUES (1); ROLLBACK; END $$;
DO $$ BEGIN EXECUTE 'CREATE TEMP TABLE k' || 1 || ' AS SELECT 1'; END $$;
INSERT INTO t VALUES (2);
DROP TABLE t;
CREATE TEMP TABLE t (id int); -- Was ON COMMIT DELETE ROWS.
INSERT INTO t VALUES (3);
SELECT 1 / count(*) FROM t, k1;)"));
  EXPECT_EQ(result.verdict(), v1::VERDICT_PASS) << result.reason();
  EXPECT_EQ(result.evidence().script().commits_checked(), 4);
  EXPECT_EQ(result.evidence().script().shared_errors(), 0);
}

TEST_F(ReplayTest, NeverPassesAfterAFullDisk) {
  EXPECT_TRUE(Fails(Replay("SELECT 1; SELECT 2; COPY (SELECT 1) TO STDOUT; COPY (SELECT 1) TO "
                           "'/dev/full';"),
                    absl::StatusCode::kResourceExhausted, "No space left"));
}

TEST_F(ReplayTest, LearnsNoNoiseFromTheTarget) {
  const std::unique_ptr<Server> running = StartTestServer();
  subject_.clear_shared_settings();
  subject_.clear_session_sql();
  for (const auto& [keyword, value] : running->parameters())
    (*subject_.mutable_baseline()->mutable_dsn()->mutable_parameters())[keyword] = value;
  const v1::JobResult result = Must(
      Replay("SELECT CASE WHEN current_setting('my.side', true) = 'target' THEN random() END;"));
  EXPECT_EQ(result.verdict(), v1::VERDICT_INCONCLUSIVE) << result.reason();
}

TEST_F(ReplayTest, ChecksEachCommitOrDoesNotPass) {
  subject_.clear_baseline();
  const std::string table = "CREATE TEMP TABLE t (s text DEFAULT ';') ON COMMIT DELETE ROWS;\n";
  const v1::JobResult checked = Must(Replay(table + R"(
CREATE PROCEDURE p() LANGUAGE plpgsql AS 'BEGIN INSERT INTO t SELECT ''a''; COMMIT;
  SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; ASSERT FOUND; END';
CALL p();
DO $$ BEGIN FOR i IN 1..3 LOOP COMMIT; END LOOP; END $$;
BEGIN; COMMIT AND CHAIN; ROLLBACK;)"));
  EXPECT_EQ(checked.verdict(), v1::VERDICT_PASS) << checked.reason();
  EXPECT_EQ(checked.evidence().script().shared_errors(), 0);
  EXPECT_EQ(checked.evidence().script().commits_checked(), 1 + 1 + 2 + 4 + 1);

  const v1::JobResult unchecked = Must(Replay(table + "BEGIN \\; COMMIT \\; SELECT 1;"));
  EXPECT_EQ(unchecked.verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(unchecked.reason(), HasSubstr("could not be checked"));
}

TEST_F(ReplayTest, AnInternalErrorThatTheTargetLacksIsTheBaselinesFault) {
  const v1::JobResult result = Must(Replay(R"(SELECT 1; SELECT 2;
DO $$ BEGIN IF current_setting('my.side') = 'baseline' THEN RAISE data_corrupted; END IF; END $$;)"));
  EXPECT_EQ(result.verdict(), v1::VERDICT_PASS);
  EXPECT_THAT(result.reason(), HasSubstr("the baseline breaks same-outcome at load.sql line 2"));
}

TEST(PurposeTest, ReadsTheActionOfEachTemporaryTable) {
  EXPECT_THAT(TableActionsIn(R"(
CREATE TEMP TABLE "A b" (s text DEFAULT ';', t text DEFAULT '--') ON COMMIT DELETE ROWS;
CREATE TEMP TABLE kept (s text DEFAULT 'ON COMMIT DELETE ROWS');
CREATE TABLE pg_temp.Named () ON COMMIT DELETE ROWS;
CREATE TABLE named ();
COPY kept FROM stdin;
it's CREATE TEMP TABLE data ();
\.
DO $$ BEGIN
  EXECUTE 'CREATE TEMP TABLE quoted (s text DEFAULT '';'') ON COMMIT DELETE ROWS';
  EXECUTE 'CREATE TEMP TABLE joined (' || columns || ') ON COMMIT DELETE ROWS';
END $$;)"),
              ElementsAre(testing::Pair("A b", true), testing::Pair("kept", false),
                          testing::Pair("named", true), testing::Pair("quoted", true)));
}

}  // namespace
}  // namespace pgresidue
