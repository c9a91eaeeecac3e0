#include "verifier/repro/repro.h"

#include "postgres/testing/test_support.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/trial/trial.h"

namespace pgresidue {
namespace {

TEST(PgbenchScript, RunsAsPrintedAndFailsOnlyWhereTheRaceDoes) {
  RecordingReporter reporter;
  const v1::Subject subject = ToolchainSubject();
  const Sides sides = Must(Provision(subject, true, TestCache(), reporter));
  Executor executor(Must(ScenarioServer::Open(*sides.target, subject)));
  const auto set_divisor = [&](int divisor) {
    ASSERT_TRUE(executor.server()
                    .janitor()
                    .Query(absl::StrCat("ALTER DATABASE postgres SET my.divisor = ", divisor))
                    .ok());
  };
  v1::Scenario scenario;
  for (const char* sql : {"SELECT 1", "SELECT 1 / current_setting('my.divisor')::int"}) {
    const int connection = scenario.steps_size();
    (*scenario.add_steps() = On(connection, MakePart("select", sql))).set_concurrent(true);
  }
  set_divisor(0);
  const Counterexample example =
      Must(RunTrial(executor, scenario, Predict(scenario).value())).violations.at(0);
  const Repro repro = WriteRepro(example, {});
  EXPECT_THAT(repro.pgbench, HasSubstr("pgbench -n -C -c 2 -j 2 -t 10 -f THIS_FILE"));
  for (const int divisor : {0, 1}) {
    set_divisor(divisor);
    const PsqlRun run =
        Must(executor.RunRepro(scenario, repro.pgbench, std::chrono::seconds(30), repro.client));
    EXPECT_EQ(PgbenchShows(run, example.violation), divisor == 0) << run.psql.output;
    EXPECT_EQ(run.psql.exit_code == 0, divisor == 1) << run.psql.output;
  }
}

}  // namespace
}  // namespace pgresidue
