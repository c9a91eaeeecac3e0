#include "verifier/model/model.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr auto kBegin = v1::Control::COMMAND_BEGIN;
constexpr auto kCommit = v1::Control::COMMAND_COMMIT;
constexpr auto kRollback = v1::Control::COMMAND_ROLLBACK;

v1::Table TableOf(const std::string& name, v1::Table::OnCommit action) {
  v1::Table table;
  table.set_name(name);
  table.set_on_commit(action);
  table.set_key(true);
  return table;
}

class ModelTest : public testing::Test {
 protected:
  ModelTest() {
    Do(plain::CreateTable(TableOf("emptied", v1::Table::ON_COMMIT_DELETE_ROWS)));
    Do(plain::CreateTable(TableOf("kept", v1::Table::ON_COMMIT_PRESERVE_ROWS)));
  }

  Expectation Do(const v1::Part& part, int connection = 0) {
    v1::Step step = MakeStep({part});
    step.set_connection(connection);
    const std::optional<Expectation> expectation = model_.Apply(step);
    EXPECT_TRUE(expectation) << part.sql();
    return expectation.value_or(Expectation());
  }
  Expectation Do(v1::Control::Command command, std::string_view savepoint = "") {
    return Do(plain::Control(command, savepoint));
  }
  bool Refuses(const v1::Part& part) const { return !Model(model_).Apply(MakeStep({part})); }
  std::vector<int> Rows(std::string_view table, int connection = 0) {
    return Do(plain::Select(table), connection).observations.at(0).rows;
  }
  static v1::Part MeasureOf(std::string_view table) {
    v1::Effect measure;
    measure.mutable_measure()->set_table(table);
    return MakePart("measure", "", {measure});
  }

  Model model_;
};

TEST_F(ModelTest, RowsStayUntilTheCommitAndOtherTablesKeepTheirs) {
  Do(kBegin);
  Do(plain::Insert("emptied", 1));
  Do(plain::Insert("kept", 2));
  EXPECT_THAT(Rows("emptied"), ElementsAre(1));
  Do(kCommit);
  EXPECT_THAT(Rows("emptied"), IsEmpty());
  EXPECT_THAT(Rows("kept"), ElementsAre(2));
}

TEST_F(ModelTest, RollingBackToASavepointKeepsWhatCameBefore) {
  Do(kBegin);
  Do(plain::Insert("emptied", 1));
  Do(v1::Control::COMMAND_SAVEPOINT, "a");
  Do(plain::Insert("emptied", 2));
  Do(MakePart("", "", {effect::Fail("22012")}));
  EXPECT_TRUE(Refuses(plain::Insert("emptied", 3)));
  Do(v1::Control::COMMAND_ROLLBACK_TO, "a");
  EXPECT_THAT(Rows("emptied"), ElementsAre(1));
}

TEST_F(ModelTest, CommitAfterAnErrorRollsBackWithoutOne) {
  Do(kBegin);
  Do(plain::Insert("kept", 1));
  Do(MakePart("", "", {effect::Fail("22012")}));
  EXPECT_EQ(Do(kCommit).sqlstate, "");
  EXPECT_THAT(Rows("kept"), IsEmpty());
}

TEST_F(ModelTest, AChainFollowsAnAbortedBlockButNotAFailedCommit) {
  v1::Control chain;
  chain.set_command(kCommit);
  chain.set_chain(true);
  Do(kBegin);
  Do(MakePart("", "", {effect::Fail("22012")}));
  Do(plain::Control(chain));
  EXPECT_EQ(model_.session(0).state, Session::State::kBlock);
  Do(MakePart("", "", {effect::FailAtCommit("23505")}));
  EXPECT_EQ(Do(plain::Control(chain)).sqlstate, "23505");
  EXPECT_EQ(model_.session(0).state, Session::State::kIdle);
}

TEST_F(ModelTest, RowsWrittenDuringTheCommitAreDeletedByIt) {
  Do(MakePart("", "", {effect::AddAtCommit("emptied", 1), effect::AddAtCommit("kept", 2)}));
  EXPECT_THAT(Rows("emptied"), IsEmpty());
  EXPECT_THAT(Rows("kept"), ElementsAre(2));
}

TEST_F(ModelTest, AChildKeepsItsOwnActionAndGoesWithADroppedParent) {
  v1::Table child = TableOf("child", v1::Table::ON_COMMIT_PRESERVE_ROWS);
  child.set_parent("emptied");
  Do(plain::CreateTable(child));
  Do(plain::Insert("child", 1));
  EXPECT_THAT(Rows("emptied"), ElementsAre(1));

  Do(kBegin);
  Do(plain::CreateTable(TableOf("dropped", v1::Table::ON_COMMIT_DROP)));
  child.set_name("orphan");
  child.set_parent("dropped");
  Do(plain::CreateTable(child));
  Do(kCommit);
  EXPECT_TRUE(Refuses(plain::Select("orphan")));
}

TEST_F(ModelTest, OnlyAnEmptiedTableMayReferenceAnEmptiedOne) {
  v1::Table referrer = TableOf("referrer", v1::Table::ON_COMMIT_PRESERVE_ROWS);
  referrer.add_references("emptied");
  EXPECT_TRUE(Refuses(plain::CreateTable(referrer)));
  referrer.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  EXPECT_FALSE(Refuses(plain::CreateTable(referrer)));
}

TEST_F(ModelTest, EachSessionHasItsOwnRowsOfAGlobalTable) {
  v1::Table global = TableOf("global", v1::Table::ON_COMMIT_PRESERVE_ROWS);
  global.set_scope(v1::Table::SCOPE_GLOBAL);
  Do(plain::CreateTable(global));
  EXPECT_THAT(Do(plain::Insert("global", 1)).first_uses, ElementsAre(0));
  EXPECT_THAT(Do(plain::Insert("global", 2)).first_uses, IsEmpty());
  EXPECT_THAT(Rows("global", 1), IsEmpty());
  EXPECT_THAT(Rows("global", 0), ElementsAre(1, 2));
}

TEST_F(ModelTest, RolledBackRowsTakeSpaceUntilACommitUsesATemporaryTable) {
  Do(kBegin);
  Do(plain::Insert("emptied", 1));
  Do(kRollback);
  Do(MakePart("", "SELECT 1"));
  EXPECT_TRUE(Refuses(MeasureOf("emptied")));
  Do(plain::Insert("kept", 2));
  EXPECT_TRUE(Do(MeasureOf("emptied")).observations.at(0).rolled_back_rows);
  Do(plain::Insert("emptied", 3));
  EXPECT_FALSE(Do(MeasureOf("emptied")).observations.at(0).rolled_back_rows);
}

TEST_F(ModelTest, ADeletionIsObservedOnlyBeforeAnotherCommitCouldRepairIt) {
  Do(plain::Insert("emptied", 1));
  EXPECT_EQ(Do(plain::Select("emptied")).local_deletions_observed, 1);
  Do(plain::Insert("emptied", 2));
  Do(plain::Insert("kept", 3));
  const Expectation late = Do(plain::Select("emptied"));
  EXPECT_EQ(late.local_deletions_observed, 0);
  EXPECT_EQ(late.commits_checked, 3);  // The first read's, and those of both inserts.
}

class OpenStepTest : public ModelTest {
 protected:
  static v1::Step Open(const v1::Part& part, bool guarded = true) {
    v1::Step step = MakeStep({part});
    step.add_may_fail("23");
    step.set_guarded(guarded);
    return step;
  }
  bool Knows(std::string_view table) { return Do(plain::Select(table)).observations.at(0).known; }
};

TEST_F(OpenStepTest, SuccessAndTheListedErrorsAreRight) {
  const Expectation expectation = model_.Apply(Open(plain::Insert("kept", 1))).value();
  EXPECT_TRUE(expectation.Allows(""));
  EXPECT_TRUE(expectation.Allows("23505"));
  EXPECT_FALSE(expectation.Allows("XX000"));
}

TEST_F(OpenStepTest, AScenariosOwnChecksAreNeverExcused) {
  v1::Step step = Open(plain::Insert("kept", 1));
  step.add_may_fail("");
  const Expectation expectation = model_.Apply(step).value();
  EXPECT_TRUE(expectation.Allows("XX000"));
  EXPECT_FALSE(expectation.Allows(kNotEmptySqlstate));
}

TEST_F(OpenStepTest, OnlyTheRowsThatItMayHaveChangedAreForgotten) {
  Do(kBegin);
  Do(plain::Insert("emptied", 1));
  ASSERT_TRUE(model_.Apply(Open(plain::Insert("kept", 2))));
  EXPECT_FALSE(Knows("kept"));
  EXPECT_TRUE(Knows("emptied"));
  EXPECT_THAT(Rows("emptied"), ElementsAre(1));
  Do(kRollback);
  EXPECT_TRUE(Knows("kept"));
}

TEST_F(OpenStepTest, ACommitLeavesAnEmptiedTableKnownToBeEmpty) {
  Do(kBegin);
  ASSERT_TRUE(model_.Apply(Open(plain::Insert("emptied", 1))));
  EXPECT_FALSE(Knows("emptied"));
  Do(kCommit);
  EXPECT_TRUE(Knows("emptied"));
  EXPECT_THAT(Rows("emptied"), IsEmpty());
}

TEST_F(OpenStepTest, ACommitThatMayFailEmptiesATableEitherWayButChecksNothing) {
  Do(kBegin);
  Do(plain::Insert("emptied", 1));
  Do(plain::Insert("kept", 2));
  ASSERT_TRUE(model_.Apply(Open(plain::Control(kCommit), /*guarded=*/false)));
  const Expectation read = Do(plain::Select("emptied"));
  EXPECT_TRUE(read.observations.at(0).known);
  EXPECT_THAT(read.observations.at(0).rows, IsEmpty());
  EXPECT_EQ(read.local_deletions_observed, 0);
  EXPECT_FALSE(Knows("kept"));
}

TEST_F(OpenStepTest, WithoutAGuardTheBlockMayBeAbortedUntilARollback) {
  Do(kBegin);
  Do(v1::Control::COMMAND_SAVEPOINT, "a");
  ASSERT_TRUE(model_.Apply(Open(plain::Insert("kept", 1), /*guarded=*/false)));
  EXPECT_TRUE(Refuses(plain::Insert("kept", 2)));
  EXPECT_TRUE(Refuses(plain::Control(kCommit)));
  Do(v1::Control::COMMAND_ROLLBACK_TO, "a");
  Do(plain::Insert("kept", 2));
  EXPECT_THAT(Rows("kept"), ElementsAre(2));
}

TEST_F(OpenStepTest, ItMayNotLeaveUnknownWhatExistsOrWhetherABlockIsOpen) {
  for (const v1::Part& part : {plain::CreateTable(TableOf("new", v1::Table::ON_COMMIT_DELETE_ROWS)),
                               plain::DropTable("kept"), plain::Control(kBegin)}) {
    EXPECT_FALSE(Refuses(part)) << part.sql();
    EXPECT_FALSE(Model(model_).Apply(Open(part))) << part.sql();
  }
}

TEST_F(OpenStepTest, ADisturbedCommitDamagesTheSessionUntilItIsRepaired) {
  v1::Step disturbed = Open(plain::Insert("emptied", 1), /*guarded=*/false);
  disturbed.set_disturbance("failed-truncation");
  ASSERT_TRUE(model_.Apply(disturbed));
  EXPECT_TRUE(model_.session(0).damaged);
  v1::Effect repair;
  repair.set_repair(true);
  Do(MakePart("", "", {repair}));
  EXPECT_FALSE(model_.session(0).damaged);
}

}  // namespace
}  // namespace pgresidue
