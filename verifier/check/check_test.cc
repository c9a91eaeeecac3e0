#include "verifier/check/check.h"

#include <gtest/gtest.h>

#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

// Row 1 is deleted at commit, row 2 is kept, row 3 is rolled back, and row 4 is another session's.
class CheckTest : public testing::Test {
 protected:
  enum Step {
    kInsert = 2,
    kMeasureAfterCommit = 3,
    kMeasureAfterRollback = 8,
    kReadEmptied = 10,
    kReadKept
  };

  CheckTest() {
    v1::Table table;
    table.set_name("kept");
    table.set_scope(v1::Table::SCOPE_GLOBAL);
    Add(plain::CreateTable(table));
    table.set_name("emptied");
    table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
    Add(plain::CreateTable(table));
    v1::Effect measure;
    measure.mutable_measure()->set_table("emptied");
    Add(plain::Insert("emptied", 1));
    Add(MakePart("measure", "", {measure}), {0});
    Add(plain::Control(v1::Control::COMMAND_BEGIN));
    Add(plain::Insert("emptied", 3));
    Add(plain::Control(v1::Control::COMMAND_ROLLBACK));
    Add(plain::Insert("kept", 2));
    Add(MakePart("measure", "", {measure}), {0});
    Add(plain::Insert("kept", 4));
    scenario_.mutable_steps()->rbegin()->set_connection(1);
    Add(plain::Select("emptied"));
    Add(plain::Select("kept"), {2});
  }

  void Add(const v1::Part& part, std::vector<int64_t> values = {}) {
    *scenario_.add_steps() = MakeStep({part});
    history_.steps.push_back({.values = {std::move(values)}});
  }
  std::vector<Violation> All(const Skipped& skipped = {}) {
    return Check(scenario_, *Predict(scenario_), history_, skipped);
  }
  std::optional<Violation> Judge(const Skipped& skipped = {}) {
    const std::vector<Violation> all = All(skipped);
    return all.empty() ? std::nullopt : std::optional(all[0]);
  }
  std::string_view PropertyIfSeen(Step step, std::vector<int64_t> values) {
    const Outcome right = std::exchange(history_.steps[step], {.values = {std::move(values)}});
    const std::optional<Violation> violation = Judge();
    history_.steps[step] = right;
    return violation && violation->step == step ? violation->property : "";
  }

  v1::Scenario scenario_;
  History history_;
};

TEST_F(CheckTest, ARightHistoryHasNoViolation) { EXPECT_FALSE(Judge()); }

TEST_F(CheckTest, EachWrongResultHasItsProperty) {
  EXPECT_EQ(PropertyIfSeen(kReadEmptied, {1}), "empty-after-commit");
  EXPECT_EQ(PropertyIfSeen(kReadEmptied, {3}), "same-outcome");
  EXPECT_EQ(PropertyIfSeen(kReadKept, {}), "no-lost-rows");
  EXPECT_EQ(PropertyIfSeen(kReadKept, {2, 2}), "same-outcome");
  EXPECT_EQ(PropertyIfSeen(kReadKept, {2, 4}), "session-isolation");
  EXPECT_EQ(PropertyIfSeen(kMeasureAfterCommit, {8192}), "storage-reset");
  EXPECT_EQ(PropertyIfSeen(kMeasureAfterRollback, {8192}), "space-reclaimed");
}

TEST_F(CheckTest, ANoteNeverHidesALaterViolation) {
  history_.steps[kMeasureAfterRollback].values = {{8192}};
  history_.steps[kReadEmptied].values = {{1}};
  EXPECT_EQ(Judge()->property, "empty-after-commit");
  EXPECT_EQ(Judge({"empty-after-commit"})->property, "space-reclaimed");
}

TEST_F(CheckTest, AFullDiskIsTheMachinesAndARefusedTruncationIsNot) {
  history_.steps[kInsert].sqlstate = "53100";
  EXPECT_EQ(Judge()->other_cause, OtherCause::kMachine);
  history_.steps[kInsert].sqlstate = "53200";
  EXPECT_EQ(Judge()->other_cause, OtherCause::kShortage);
  history_.steps[kInsert].sqlstate = "0A000";
  EXPECT_EQ(Judge()->property, "same-outcome");
  EXPECT_EQ(Judge()->other_cause, OtherCause::kNone);
}

TEST_F(CheckTest, OnlyACrashThatOurOwnSessionCausedSpeaksForItself) {
  history_.steps.resize(kInsert + 1);
  history_.steps[kInsert].end = Outcome::End::kConnectionLost;
  EXPECT_EQ(Judge()->other_cause, OtherCause::kShortage);
  history_.crash = "terminated by signal 9";
  EXPECT_EQ(Judge()->other_cause, OtherCause::kShortage);
  history_.crash = "terminated by signal 11";
  EXPECT_EQ(Judge()->property, "no-crash");
  EXPECT_EQ(Judge()->other_cause, OtherCause::kNone);
  history_.crash_may_be_foreign = true;
  EXPECT_EQ(Judge()->other_cause, OtherCause::kTransient);
  history_.crash = "PANIC";
  history_.server_log = "PANIC:  could not write to file: No space left on device";
  EXPECT_EQ(Judge()->other_cause, OtherCause::kMachine);
}

TEST_F(CheckTest, TidyingIsJudged) {
  history_.aftermath = {.sqlstate = "XX000", .message = "no", .moment = Moment::kTidying};
  EXPECT_EQ(Judge()->property, "same-outcome");
  EXPECT_EQ(Judge()->moment, Moment::kTidying);
  EXPECT_EQ(Judge()->step, kReadKept);
}

TEST_F(CheckTest, AWrongOutcomeComesBeforeAHangAfterItAndHidesNoCrash) {
  history_.steps.resize(kInsert + 1);
  history_.steps[kInsert].sqlstate = "0A000";
  history_.aftermath = {.end = Outcome::End::kNoAnswer, .moment = Moment::kSessionEnd};
  ASSERT_EQ(All().size(), 1);
  EXPECT_EQ(All()[0].symptom, "0A000");
  history_.aftermath->end = Outcome::End::kConnectionLost;
  history_.crash = "terminated by signal 11";
  ASSERT_EQ(All().size(), 2);
  EXPECT_EQ(All()[1].symptom, "terminated by signal 11");
  EXPECT_EQ(All({"same-outcome"}).size(), 1);
}

}  // namespace
}  // namespace pgresidue
