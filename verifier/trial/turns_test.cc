// Waits, deadlocks and races, on a real server. Advisory locks stand in for those of global tables.

#include "postgres/testing/test_support.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/trial/trial.h"

namespace pgresidue {
namespace {

v1::Step Sql(int connection, std::string sql) {
  return On(connection, MakePart("select", std::move(sql)));
}
v1::Step Begin(int connection) {
  return On(connection, plain::Control(v1::Control::COMMAND_BEGIN));
}
v1::Step Commit(int connection) {
  return On(connection, plain::Control(v1::Control::COMMAND_COMMIT));
}
v1::Step Lock(int connection, int key) {
  return Sql(connection, absl::StrCat("DO 'BEGIN PERFORM pg_advisory_xact_lock(", key, "); END'"));
}

class TurnsTest : public testing::Test {
 protected:
  Trial Try(const std::vector<v1::Step>& steps) {
    v1::Scenario scenario;
    scenario.mutable_steps()->Assign(steps.begin(), steps.end());
    return Must(RunTrial(executor_, scenario, Predict(scenario).value()));
  }

  RecordingReporter reporter_;
  const v1::Subject subject_ = ToolchainSubject();
  const Sides sides_ = Must(Provision(subject_, true, TestCache(), reporter_));
  Executor executor_{Must(ScenarioServer::Open(*sides_.target, subject_))};
};

TEST_F(TurnsTest, GoesOnWithTheBlockerAndThenJudgesTheWaiter) {
  const Trial trial = Try({Begin(0), Lock(0, 1), Lock(1, 1), Sql(1, "RESET ALL"), Commit(0)});
  EXPECT_THAT(trial.violations, IsEmpty());
  EXPECT_TRUE(trial.history.steps.at(2).waited);
  EXPECT_THAT(trial.history.order, testing::ElementsAre(0, 1, 2, 4, 3));

  const Trial wrong =
      Try({Begin(0), Lock(0, 1),
           Sql(1, "DO 'BEGIN PERFORM pg_advisory_xact_lock(1); RAISE ''no''; END'"), Commit(0)});
  EXPECT_THAT(wrong.violations, testing::SizeIs(1));
  EXPECT_EQ(wrong.history.steps.back().sqlstate, "P0001");
}

TEST_F(TurnsTest, ADeadlockIsLeftForTheBaselineToJudge) {
  const Trial trial = Try(
      {Begin(0), Lock(0, 1), Begin(1), Lock(1, 2), Lock(0, 2), Lock(1, 1), Commit(0), Commit(1)});
  EXPECT_THAT(trial.violations, IsEmpty());
  EXPECT_TRUE(trial.history.deadlocked);
}

TEST_F(TurnsTest, AWaitThatOutlastsItsBlockersTransactionIsAHang) {
  v1::Scenario scenario;
  *scenario.add_steps() = Sql(0, "DO 'BEGIN PERFORM pg_advisory_lock(1); END'");
  *scenario.add_steps() = Lock(1, 1);
  const Trial trial = Must(RunTrial(executor_, scenario, Predict(scenario).value(),
                                    {.patience = std::chrono::seconds(1)}));
  EXPECT_THAT(trial.violations, testing::SizeIs(1));
  EXPECT_EQ(trial.history.steps.back().end, Outcome::End::kNoAnswer);
}

// Each statement ends only once the other has started.
TEST_F(TurnsTest, ConcurrentStepsRunAtOnce) {
  std::vector<v1::Step> steps;
  for (const int connection : {0, 1}) {
    steps.push_back(Sql(
        connection,
        absl::Substitute("DO 'BEGIN PERFORM pg_advisory_lock($0); WHILE NOT EXISTS (SELECT FROM "
                         "pg_locks WHERE locktype = ''advisory'' AND classid = 0 AND objid = $1) "
                         "LOOP END LOOP; END'",
                         connection + 1, 2 - connection)));
    steps.back().set_concurrent(true);
  }
  const Trial trial = Try(steps);
  EXPECT_THAT(trial.violations, IsEmpty());
  EXPECT_THAT(trial.history.steps, testing::SizeIs(2));
}

}  // namespace
}  // namespace pgresidue
