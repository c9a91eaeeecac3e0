#include "verifier/corpus/corpus.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

std::optional<CorpusStatement> Read(std::string_view sql, bool keeps_unsteady = false) {
  return ReadStatement(SplitScript(sql).at(0), "a.sql", keeps_unsteady);
}

TEST(ReadStatement, WhatMustNotRunIsRefused) {
  for (const char* sql : {"CREATE ROLE someone",
                          "DROP DATABASE other",
                          "ALTER SYSTEM SET fsync = off",
                          "CREATE TABLESPACE space LOCATION ''",
                          "CREATE EXTENSION dblink",
                          "CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p",
                          "REINDEX SYSTEM",
                          "SET ROLE someone",
                          "SET LOCAL statement_timeout = 0",
                          "SET SESSION AUTHORIZATION someone",
                          "GRANT ALL ON t TO PUBLIC",
                          "CHECKPOINT",
                          "LOAD 'library'",
                          "PREPARE TRANSACTION 'x'",
                          "COMMIT PREPARED 'x'",
                          "COPY t TO 'file'",
                          "COPY t FROM PROGRAM 'true'",
                          "COPY t TO 'stdout.txt'",
                          "COPY t FROM PROGRAM 'cat /dev/stdin'",
                          "COPY (SELECT 'stdout') TO 'file'",
                          "SELECT PG_SLEEP(100)",
                          "DO $$BEGIN PERFORM pg_terminate_backend(1); END$$",
                          "SELECT lo_export(1, 'file')",
                          "CREATE FUNCTION f() RETURNS int AS 'library' LANGUAGE C",
                          "CREATE FUNCTION f() RETURNS int LANGUAGE internal AS 'int4in'",
                          "DELETE FROM pg_class",
                          "UPDATE pg_catalog.pg_class SET relname = 'x'",
                          "INSERT INTO t SELECT generate_series(1, 1000000)",
                          "SELECT :'variable'",
                          "SELECT 1 AS one \\gset",
                          "\\connect other",
                          "DROP TABLE pgr_t1"}) {
    EXPECT_FALSE(Read(sql, /*keeps_unsteady=*/true)) << sql;
  }
}

TEST(ReadStatement, OrdinaryStatementsRunAsTheyAre) {
  for (const char* sql :
       {"INSERT INTO t SELECT generate_series(1, 100)", "COPY t TO STDOUT", "SET work_mem = '1MB'",
        "COPY (SELECT a FROM t) TO stdout WITH (FORMAT csv)", "COPY t (a, b) FROM stdin",
        "CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql", "(SELECT 1) UNION SELECT 2",
        "CREATE RULE r AS ON INSERT TO t DO (DELETE FROM a; DELETE FROM b)"}) {
    const std::optional<CorpusStatement> statement = Read(absl::StrCat("\n", sql, ";"));
    ASSERT_TRUE(statement) << sql;
    EXPECT_EQ(statement->part.sql(), sql);
    EXPECT_EQ(statement->part.source(), "a.sql:2");
  }
}

TEST(ReadStatement, WhatStoresUnsteadyValuesRunsOnlyIfAskedFor) {
  EXPECT_FALSE(Read("INSERT INTO t VALUES (random())"));
  EXPECT_TRUE(Read("INSERT INTO t VALUES (random())", /*keeps_unsteady=*/true));
}

TEST(ReadStatement, OnlyWhatRightServersAgreeOnIsCompared) {
  const std::map<std::string, v1::Part::Comparison> comparisons = {
      {"SELECT a FROM t", v1::Part::COMPARISON_ROWS},
      {"SELECT a FROM t ORDER BY a", v1::Part::COMPARISON_ORDER},
      {"SELECT array_agg(a ORDER BY a) FROM t GROUP BY b", v1::Part::COMPARISON_ROWS},
      {"EXPLAIN SELECT a FROM t", v1::Part::COMPARISON_UNSPECIFIED},
      {"SELECT ctid FROM t", v1::Part::COMPARISON_NONE},
      {"SELECT now()", v1::Part::COMPARISON_NONE},
      {"SELECT count(*) FROM pg_proc", v1::Part::COMPARISON_NONE},
      {"SELECT relkind FROM pg_class WHERE relname = 'orders'", v1::Part::COMPARISON_ROWS}};
  for (const auto& [sql, comparison] : comparisons)
    EXPECT_EQ(Read(sql).value().part.comparison(), comparison) << sql;
}

TEST(ReadStatement, TransactionControlIsLeftToTheScenario) {
  EXPECT_EQ(Read("END").value().control.value().command(), v1::Control::COMMAND_COMMIT);
  const v1::Control control = Read("ROLLBACK TO SAVEPOINT one").value().control.value();
  EXPECT_EQ(control.command(), v1::Control::COMMAND_ROLLBACK_TO);
  EXPECT_EQ(control.savepoint(), Read("SAVEPOINT one").value().control.value().savepoint());
}

std::string Temporary(std::string_view sql, v1::Table::OnCommit drawn, bool as_global = false) {
  return Read(sql).value().table.value().Temporary(drawn, as_global);
}

TEST(TableCreation, TheOnCommitClauseGoesWhereTheGrammarHasIt) {
  const std::map<std::string, std::string> rewritten = {
      {"create table t (a int)", "t (a int) ON COMMIT DROP"},
      {"CREATE UNLOGGED TABLE \"T\" ()", "\"T\" () ON COMMIT DROP"},
      {"CREATE TABLE pg_temp.t (a int) -- Why.", "t (a int) ON COMMIT DROP"},
      {"CREATE TABLE t AS SELECT 1 AS a", "t ON COMMIT DROP AS SELECT 1 AS a"},
      {"CREATE TABLE t (a) WITH (fillfactor = 50) AS TABLE u WITH NO DATA",
       "t (a) WITH (fillfactor = 50) ON COMMIT DROP AS TABLE u WITH NO DATA"},
      {"CREATE TABLE t (a int) TABLESPACE fast", "t (a int) ON COMMIT DROP TABLESPACE fast"},
      {"CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY) PARTITION BY LIST (a)",
       "t (a int GENERATED ALWAYS AS IDENTITY) PARTITION BY LIST (a) ON COMMIT DROP"},
      {"CREATE TABLE t PARTITION OF u DEFAULT", "t PARTITION OF u DEFAULT ON COMMIT DROP"}};
  for (const auto& [sql, rest] : rewritten)
    EXPECT_EQ(Temporary(sql, v1::Table::ON_COMMIT_DROP), "CREATE TEMP TABLE " + rest);
}

TEST(TableCreation, ATableKeepsTheActionThatItNamesAndAnEmptiedOneIsMarked) {
  EXPECT_EQ(
      Temporary("CREATE TEMP TABLE t ON COMMIT DELETE ROWS AS SELECT 1", v1::Table::ON_COMMIT_DROP),
      absl::StrCat("CREATE TEMP TABLE t ON COMMIT DELETE ROWS AS SELECT 1; ",
                   "COMMENT ON TABLE t IS '", kEmptiedMark, "'"));
  EXPECT_EQ(Temporary("CREATE TEMP TABLE t () ON COMMIT PRESERVE ROWS", v1::Table::ON_COMMIT_DROP),
            "CREATE TEMP TABLE t ()");
}

TEST(TableCreation, ATableIsGlobalOnlyWhereItCanBe) {
  constexpr auto kPreserve = v1::Table::ON_COMMIT_PRESERVE_ROWS;
  EXPECT_EQ(Temporary("CREATE TABLE t ()", kPreserve, /*as_global=*/true),
            "CREATE GLOBAL TEMP TABLE t () ON COMMIT PRESERVE ROWS");
  EXPECT_EQ(Temporary("CREATE TABLE t ()", v1::Table::ON_COMMIT_DROP, /*as_global=*/true),
            "CREATE TEMP TABLE t () ON COMMIT DROP");
  EXPECT_EQ(Temporary("CREATE GLOBAL TEMP TABLE t ()", kPreserve), "CREATE TEMP TABLE t ()");
}

TEST(TableCreation, OtherDefinitionsStayAsTheyAre) {
  for (const char* sql : {"CREATE TABLE own.t (a int)", "CREATE VIEW v AS TABLE t ORDER BY 1"})
    EXPECT_FALSE(Read(sql).value().table) << sql;
}

// The excerpt of the kind's last file that starts as late as it can.
std::vector<std::string> LastExcerpt(const Corpus& corpus, std::string_view kind) {
  std::vector<std::string> statements;
  for (const CorpusStatement* each : corpus.Excerpt(kind, 1, [](int count) { return count - 1; }))
    statements.push_back(each->part.sql());
  return statements;
}

TEST(Corpus, AnExcerptStartsWithWhatMakesAndFillsTheObjectsThatItNames) {
  Corpus corpus;
  corpus.Add("source-tests", "a.sql", R"(
      CREATE TABLE child (stale int);
      DROP TABLE child;
      CREATE TYPE mood AS ENUM ('calm');
      CREATE TABLE parent (a mood);
      CREATE TABLE unrelated (b int);
      CREATE TABLE child () INHERITS (parent);
      CREATE INDEX by_a ON child (a);
      INSERT INTO unrelated VALUES (1);
      INSERT INTO child VALUES ('calm');
      SELECT * FROM child;)");
  EXPECT_THAT(
      LastExcerpt(corpus, "source-tests"),
      ElementsAre("CREATE TYPE mood AS ENUM ('calm')", "CREATE TABLE parent (a mood)",
                  "CREATE TABLE child () INHERITS (parent)", "CREATE INDEX by_a ON child (a)",
                  "INSERT INTO child VALUES ('calm')", "SELECT * FROM child"));
}

TEST(Corpus, ATestBuildsOnTheSharedSetUpAndAUsersFileOnThoseBeforeIt) {
  Corpus corpus;
  corpus.Add("source-tests", "test_setup.sql", "CREATE TABLE shared ();");
  corpus.Add("source-tests", "a.sql", "CREATE TABLE other ();");
  corpus.Add("source-tests", "b.sql", "CREATE TABLE own (); SELECT FROM shared, other;");
  corpus.Add("user-sql", "schema.sql", "CREATE TABLE other (a int);");
  corpus.Add("user-sql", "work.sql", "SELECT FROM shared, other;");
  EXPECT_THAT(LastExcerpt(corpus, "source-tests"),
              ElementsAre("CREATE TABLE shared ()", "SELECT FROM shared, other"));
  EXPECT_THAT(LastExcerpt(corpus, "user-sql"),
              ElementsAre("CREATE TABLE other (a int)", "SELECT FROM shared, other"));
}

TEST(Corpus, CountsWhatCanRunOfTheTestsThatMakeTables) {
  Corpus corpus;
  corpus.Add("source-tests", "a.sql", "SELECT 1;");
  corpus.Add("source-tests", "b.sql", "CREATE TABLE t (); CHECKPOINT; TABLE t;");
  EXPECT_EQ(corpus.CountFiles("source-tests"), 1);
  EXPECT_THAT(corpus.CountStatements("source-tests"), Pair(2, 3));
}

}  // namespace
}  // namespace pgresidue
