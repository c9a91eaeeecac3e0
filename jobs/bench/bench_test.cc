#include "jobs/bench/bench.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"
#include "google/protobuf/text_format.h"
#include "jobs/bench/host.h"
#include "jobs/bench/plan.h"
#include "jobs/bench/rule.h"
#include "jobs/bench/workload.h"
#include "postgres/client/psql.h"
#include "postgres/testing/testing.h"
#include "profiles/profile.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue::bench {
namespace {

namespace fs = std::filesystem;
using Cell = v1::BenchmarkCell;
using testing::ElementsAre;
using testing::HasSubstr;

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

TEST(Statistics, MatchWorkedExamples) {
  const Histogram latencies = {{10, 50}, {20, 45}, {30, 4}, {900, 1}};
  EXPECT_EQ(Percentile(latencies, 0.5), 10);
  EXPECT_EQ(Percentile(latencies, 0.95), 20);
  EXPECT_EQ(Percentile(latencies, 0.99), 30);
  EXPECT_DOUBLE_EQ(CentralMean({1e6, 2, 8, 0.001}), 4);
  EXPECT_EQ(RoundRates({{1, 2, 3, 4, 5}}).size(), 4);
  // The logarithms to base 2 are 0, 1 and 2: 1 ± 4.303 / sqrt(3).
  const Ratio ratio = PairedRatio(std::vector{5.0, 14.0, 400.0}, std::vector{5.0, 7.0, 100.0});
  EXPECT_NEAR(ratio.value, 2, 1e-9);
  EXPECT_NEAR(std::log2(ratio.low), -1.4843, 1e-3);
  EXPECT_NEAR(std::log2(ratio.high), 3.4843, 1e-3);
}

TEST(Statistics, IntervalsHoldTheTruthNineteenTimesInTwenty) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::lognormal_distribution<> drift(0, 0.5);
  std::lognormal_distribution<> noise(0, 0.02);
  for (const int rounds : {2, 5, 11, 30}) {
    int held = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      std::vector<double> target;
      std::vector<double> baseline;
      for (int round = 0; round < rounds; ++round) {
        const double speed = drift(random);
        target.push_back(1.3 * speed * noise(random));
        baseline.push_back(speed * noise(random));
      }
      const Ratio ratio = PairedRatio(target, baseline);
      held += ratio.low <= 1.3 && 1.3 <= ratio.high ? 1 : 0;
    }
    EXPECT_NEAR(held, 3800, 50) << rounds << " rounds";
  }
}

TEST(Statistics, RoundsThatAgreeByLuckShowNoGain) {
  const std::vector<double> scattered = {60, 70, 80, 90, 110, 120, 130, 140};
  std::vector<double> higher = scattered;
  for (double& rate : higher) rate *= 1.07;
  const Ratio ratio = Compare({higher, higher}, {scattered, scattered});
  EXPECT_NEAR(ratio.value, 1.07, 1e-9);
  EXPECT_EQ(Judge(ratio), Cell::OUTCOME_TOO_NOISY);
  const std::vector<double> steady(8, 100);
  const std::vector<double> faster(8, 107);
  EXPECT_EQ(Judge(Compare({faster, faster}, {steady, steady})), Cell::OUTCOME_GAIN);
}

TEST(Judge, NeedsTheWholeInterval) {
  EXPECT_EQ(Judge({1.2, 1.03, 1.4}), Cell::OUTCOME_GAIN);
  EXPECT_EQ(Judge({0.7, 0.5, 0.97}), Cell::OUTCOME_REGRESSION);
  EXPECT_EQ(Judge({1.01, 1.005, 1.015}), Cell::OUTCOME_NO_DIFFERENCE);
  EXPECT_EQ(Judge({2, 0.99, 4}), Cell::OUTCOME_TOO_NOISY);
  EXPECT_EQ(Judge({0.9, 0.8, 1.01}), Cell::OUTCOME_TOO_NOISY);
}

TEST(ValidateBenchmark, NamesTheCause) {
  EXPECT_TRUE(ValidateBenchmark({}).ok());
  for (const auto& [spec, cause] : std::map<std::string, std::string>{
           {"workloads: 'insert'", "insert-one, insert-all, read-one"},
           {"tables: -1", "tables: -1"},
           {"tables: 100001", "100000"},
           {"table_kinds: 'both'", "table_kinds"},
           {"touched: 3", "global"},
           {"rounds: 0", "rounds"},
           {"round_seconds: nan", "round_seconds"},
           {"fail_below: 0", "fail_below"},
           {"data_dir: 'here'", "absolute"},
           {"preset: 'other'", "published"},
           {"preset: 'published' indexes: true", "itself"},
           {"preset: 'published' tables: 7", "no cell"},
           {"variants { name: 'a' } variants { name: 'a' }", "twice"},
           {"variants { settings { name: 'port' value: '1' } }", "variants: port cannot be set"}}) {
    const absl::Status status = ValidateBenchmark(Parse<v1::Benchmark>(spec));
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << spec;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause));
  }
}

TEST(Plan, KeepsVariantsWithTheirBaseline) {
  const auto groups = PlanBenchmark(
      Parse<v1::Benchmark>("tables: [9, 1, 2, 9] table_kinds: 'global' touched: 2 "
                           "variants { name: 'a' } variants { settings { name: 'b' value: '1' } }"),
      8);
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(groups[0].cells.size(), 4);
  EXPECT_EQ(groups[0].cells[0].touched(), 1);
  EXPECT_EQ(groups[1].cells.at(1).name(), "insert-one, global tables, 2 used: 9 tables, b=1");
  EXPECT_EQ(groups[1].cells.at(1).touched(), 2);
}

TEST(Preset, HasEveryPublishedRowAndBlamesTheSlowerChange) {
  std::set<double> published;
  v1::BenchmarkResult result;
  for (CellGroup& group : PlanBenchmark(Parse<v1::Benchmark>("preset: 'published'"), 32)) {
    for (Cell& cell : group.cells) {
      if (cell.has_published())
        published.insert({cell.published().baseline_tps(), cell.published().target_tps()});
      if (cell.name() == "insert-one, published designs: 1 table, first-threshold-1") {
        EXPECT_NEAR(cell.published().ratio(), 0.7033, 1e-4);
        EXPECT_EQ(cell.variant().settings(0).value(), "1MB");
      }
      cell.set_outcome(cell.tables() > 2 ? Cell::OUTCOME_GAIN : Cell::OUTCOME_TOO_NOISY);
      const bool is_slow = cell.variant().name().ends_with("10 hashes");
      if (is_slow) cell.set_outcome(Cell::OUTCOME_REGRESSION);
      cell.mutable_ratio_interval()->set_low(is_slow ? 0.5 : 0.9);
      cell.mutable_ratio_interval()->set_high(is_slow ? 0.6 : 1.1);
      *result.add_cells() = cell;
    }
  }
  EXPECT_EQ(published.size(), 43);
  PartsOf(&Profile::preset)[0]->conclude(result);
  ASSERT_EQ(result.conclusions_size(), 3);
  EXPECT_THAT(result.conclusions(0), testing::StartsWith("The hash count slows"));
  EXPECT_THAT(result.conclusions(1),
              HasSubstr("gains with 5, 10 tables; is hidden by noise with 1, 2"));
}

TEST(Pgbench, RunsExactlyWhatItIsToldInOneSession) {
  const std::unique_ptr<Server> server = StartTestServer();
  for (const auto& [name, inserts] :
       {std::pair("insert-one", 7), {"insert-all", 7 * 203}, {"read-one", 0}}) {
    Script script = WorkloadScript({name, 203, 203, /*indexes=*/true});
    const int flush = std::ssize(script.steps);
    script.steps.emplace_back("SELECT pg_stat_force_next_flush()");
    script.steps.emplace_back(
        "DO $$ BEGIN RAISE 'seen %', (SELECT (count(*), sum(pg_stat_get_tuples_inserted(oid))) "
        "FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relhasindex); END $$");
    const auto pgbench =
        Pgbench::Start(FindTool("pgbench").value(), server->parameters(), script).value();
    ASSERT_TRUE(pgbench->Step(kCreate, 1).ok());
    ASSERT_TRUE(pgbench->Step(kCreate, 1 + kBatch).ok());
    EXPECT_EQ(pgbench->Time(1).value().transactions, 1);
    EXPECT_EQ(pgbench->Time(6).value().transactions, 6);
    EXPECT_TRUE(pgbench->Step(kCheckEmpty).ok());
    ASSERT_TRUE(pgbench->Step(flush).ok());
    EXPECT_THAT(pgbench->Step(flush + 1).ToString(),
                HasSubstr("seen (203," + std::to_string(inserts) + ")"));
  }
}

absl::StatusOr<v1::JobResult> Bench(const std::string& spec, const v1::Subject& subject) {
  RecordingReporter reporter;
  ASSIGN_OR_RETURN(const Sides sides, Provision(subject, false, TestCache(), reporter));
  const auto run = Parse<v1::RunSpec>("benchmark { rounds: 1 round_seconds: 0.01 " + spec + "}");
  ASSIGN_OR_RETURN(v1::JobResult result, RunBenchmark(run.benchmark(), subject, sides, reporter));
  Conclude(run, result, RuleOnBenchmark);
  return result;
}

TEST(RunBenchmark, GivesEachSideItsSettingsAndFolder) {
  const TemporaryFolder folder = TemporaryFolder::Create("/tmp").value();
  const std::string path = folder.path();
  v1::Subject subject = ToolchainSubject();
  *subject.mutable_baseline() = subject.target();
  *subject.add_target_settings() = Parse<v1::Setting>("name: 'temp_buffers' value: '9MB'");
  subject.add_session_sql(
      "COPY (SELECT current_setting('work_mem'), current_setting('temp_buffers'), "
      "current_setting('data_directory') LIKE '" +
      path + "/%', ':order $$') TO PROGRAM 'cat >>" + path + "/seen'");
  const std::string spec = "tables: [1, 2] fail_below: 1e9 data_dir: '" + path +
                           "' variants { settings { name: 'work_mem' value: '7MB' } }";
  if (geteuid() == 0) {
    EXPECT_THAT(Bench(spec, subject).status().ToString(), HasSubstr("chmod o+x"));
  }
  fs::permissions(path, fs::perms::all);

  const v1::JobResult job = Bench(spec, subject).value();
  EXPECT_EQ(job.verdict(), v1::VERDICT_FAIL) << job.reason();
  EXPECT_THAT(ListFolder(path), ElementsAre(folder.path() / "seen"));
  const std::multiset<std::string> seen = absl::StrSplit(ReadFile(path + "/seen").value(), '\n');
  EXPECT_EQ(seen.count("4MB\t8MB\tt\t:order $$"), 2);
  EXPECT_EQ(seen.count("7MB\t9MB\tt\t:order $$"), 2);
  ASSERT_EQ(job.benchmark().cells_size(), 2);
  const Cell& cell = job.benchmark().cells(1);
  EXPECT_DOUBLE_EQ(cell.ratio(), cell.target_tps() / cell.baseline_tps());
  EXPECT_DOUBLE_EQ(cell.kept(), cell.target_tps() / job.benchmark().cells(0).target_tps());
  EXPECT_EQ(cell.file_system(), FileSystemOf("/tmp"));
  EXPECT_EQ(FileSystemOf("/proc/self"), "proc");
  EXPECT_THAT(job.benchmark().target_settings(),
              testing::Contains(testing::Property(&v1::Setting::value, "9MB")));
}

TEST(RunBenchmark, DoesNotTakeStocksGlobalKeywordForGlobalTables) {
  const v1::JobResult job =
      Bench("tables: 1 table_kinds: ['local', 'global']", ToolchainSubject()).value();
  EXPECT_EQ(job.verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(job.reason(), HasSubstr("no global temporary tables"));
  EXPECT_EQ(job.benchmark().cells_size(), 1);
}

TEST(RunBenchmark, GivesNoRateToAServerThatKeepsItsRows) {
  v1::Subject subject = ToolchainSubject();
  subject.add_setup_sql()->set_content(R"(
      CREATE FUNCTION keep_rows() RETURNS event_trigger LANGUAGE plpgsql SET event_triggers = off
        AS 'BEGIN DROP TABLE bench_1; CREATE TEMP TABLE bench_1 (id int); END';
      CREATE EVENT TRIGGER keep_rows ON ddl_command_end EXECUTE FUNCTION keep_rows();)");
  const v1::JobResult job = Bench("tables: 1", subject).value();
  EXPECT_EQ(job.verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(job.reason(), HasSubstr("a commit left rows"));
  EXPECT_EQ(job.benchmark().cells_size(), 0);
}

TEST(RunBenchmark, LoadsARunningServerOnlyWhenAllowed) {
  const std::unique_ptr<Server> server = StartTestServer();
  v1::Subject subject;
  for (const auto& [keyword, value] : server->parameters()) {
    (*subject.mutable_target()->mutable_dsn()->mutable_parameters())[keyword] = value;
  }
  EXPECT_THAT(Bench("", subject).status().ToString(), HasSubstr("--disposable"));
  subject.set_disposable(true);
  EXPECT_THAT(Bench("fail_below: 0.9", subject).status().ToString(), HasSubstr("no baseline"));
  EXPECT_TRUE(absl::IsInvalidArgument(
      Bench("variants { settings { name: 'work_mem' value: 'much' } }", subject).status()));
  const v1::JobResult job = Bench("tables: [0, 3]", subject).value();
  EXPECT_EQ(job.verdict(), v1::VERDICT_PASS) << job.reason();
  EXPECT_EQ(job.benchmark().cells_size(), 2);
}

}  // namespace
}  // namespace pgresidue::bench
