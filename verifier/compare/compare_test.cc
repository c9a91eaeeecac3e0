#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "absl/strings/str_cat.h"
#include "verifier/compare/difference.h"
#include "verifier/compare/twin.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using Aspect = Mismatch::Aspect;

v1::Scenario Statements(int count, v1::Part::Comparison comparison = v1::Part::COMPARISON_ROWS) {
  v1::Part part = MakePart("update", "UPDATE t SET a = 1 RETURNING *");
  part.set_comparison(comparison);
  v1::Scenario scenario;
  for (int i = 0; i < count; ++i) *scenario.add_steps() = MakeStep({part});
  return scenario;
}

Comparison Compare(const v1::Scenario& scenario, const Outcomes& ours, std::vector<Outcomes> runs) {
  return CompareOutcomes(
      scenario, ours,
      {.property = kSameAsBaseline, .title = "the baseline", .runs = std::move(runs)});
}

Outcome Rows(std::vector<std::string> lines) { return {.lines = std::move(lines)}; }

// From 1 to 8 outcomes, a quarter of them errors. The same for each seed.
Outcomes DrawOutcomes(uint64_t seed) {
  const auto draw = [] {
    Outcomes outcomes(*rc::gen::inRange(1, 9));
    for (Outcome& outcome : outcomes) {
      if (*rc::gen::inRange(0, 4) == 0) {
        outcome.sqlstate = "23505";
        continue;
      }
      for (int rows = *rc::gen::inRange(0, 5); rows > 0; --rows)
        outcome.lines.push_back(absl::StrCat(*rc::gen::inRange(0, 4)));
      outcome.tags = {absl::StrCat("UPDATE ", outcome.lines.size())};
    }
    return outcomes;
  };
  return rc::gen::exec(draw)(rc::Random(seed), rc::kNominalSize).value();
}

constexpr uint64_t kSeeds = 100;

TEST(Compare, EqualOutcomesNeverDifferWhateverTheOrderOfTheirRows) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Outcomes theirs = DrawOutcomes(seed);
    const v1::Scenario scenario = Statements(std::ssize(theirs));
    Outcomes ours = theirs;
    for (Outcome& outcome : ours) std::ranges::reverse(outcome.lines);
    const Comparison comparison = Compare(scenario, ours, {theirs});
    EXPECT_FALSE(comparison.violation) << seed;
    EXPECT_EQ(comparison.equal, std::ssize(theirs)) << seed;
    EXPECT_EQ(DigestOf(scenario, ours), DigestOf(scenario, theirs)) << seed;
  }
}

TEST(Compare, AnyChangedValueTagOrSqlstateIsFoundAndChangesTheDigest) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Outcomes theirs = DrawOutcomes(seed);
    const v1::Scenario scenario = Statements(std::ssize(theirs));
    for (int step = 0; step < std::ssize(theirs); ++step) {
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", step ", step));
      const auto expect_found = [&](Aspect aspect, auto change) {
        Outcomes ours = theirs;
        change(ours[step]);
        const Comparison comparison = Compare(scenario, ours, {theirs, theirs});
        ASSERT_TRUE(comparison.violation);
        EXPECT_EQ(comparison.violation->step, step);
        EXPECT_EQ(comparison.violation->mismatch.value().aspect, aspect);
        EXPECT_EQ(comparison.equal, step);
        EXPECT_NE(DigestOf(scenario, ours), DigestOf(scenario, theirs));
      };
      expect_found(Aspect::kOutcome, [](Outcome& ours) { ours.sqlstate = "22012"; });
      if (!theirs[step].ok()) {
        expect_found(Aspect::kOutcome, [](Outcome& ours) { ours.sqlstate.clear(); });
        continue;
      }
      expect_found(Aspect::kCount, [](Outcome& ours) { ours.tags = {"UPDATE 9"}; });
      expect_found(Aspect::kRows, [](Outcome& ours) { ours.lines.emplace_back("0"); });
      if (!theirs[step].lines.empty())
        expect_found(Aspect::kRows, [](Outcome& ours) { ours.lines.back() = "9"; });
    }
  }
}

TEST(Compare, AViolationSaysWhatEachSideGave) {
  const Violation violation =
      Compare(Statements(1), {Rows({"a", "c"})}, {{Rows({"a", "b"})}}).violation.value();
  EXPECT_EQ(violation.property, kSameAsBaseline);
  EXPECT_THAT(violation.summary, HasSubstr("the baseline: expected the row b, saw the row c."));
}

TEST(Compare, AStatementSaysWhatOfItsResultCounts) {
  const auto differs = [](v1::Part::Comparison comparison, const Outcome& ours) {
    const v1::Scenario scenario = Statements(1, comparison);
    const Outcomes theirs = {Rows({"a", "b"})};
    const bool found = Compare(scenario, {ours}, {theirs}).violation.has_value();
    EXPECT_EQ(DigestOf(scenario, {ours}) != DigestOf(scenario, theirs), found);
    return found;
  };
  EXPECT_TRUE(differs(v1::Part::COMPARISON_ORDER, Rows({"b", "a"})));
  EXPECT_FALSE(differs(v1::Part::COMPARISON_UNSPECIFIED, Rows({"c"})));
  EXPECT_TRUE(differs(v1::Part::COMPARISON_UNSPECIFIED, {.sqlstate = "22012"}));
  EXPECT_FALSE(differs(v1::Part::COMPARISON_NONE, {.sqlstate = "22012"}));
}

TEST(Compare, AnAmountMayBeALittleAboveTheReferences) {
  const v1::Scenario scenario = Statements(1, v1::Part::COMPARISON_AMOUNT);
  EXPECT_FALSE(Compare(scenario, {Rows({"1200"})}, {{Rows({"1000"})}}).violation);
  EXPECT_TRUE(Compare(scenario, {Rows({"3000"})}, {{Rows({"1000"})}}).violation);
}

TEST(Compare, TheNumberOfATemporarySchemaDoesNotCount) {
  EXPECT_EQ(Compare(Statements(1), {Rows({"pg_temp_3.t"})}, {{Rows({"pg_temp_12.t"})}}).equal, 1);
}

TEST(Compare, RowsThatVaryBetweenReferenceRunsAreNoiseAndHideNothingElse) {
  const std::vector<Outcomes> runs = {{Rows({"1"}), Rows({"a"})}, {Rows({"2"}), Rows({"a"})}};
  const v1::Scenario scenario = Statements(2);
  EXPECT_FALSE(Compare(scenario, {Rows({"3"}), Rows({"a"})}, runs).violation);
  EXPECT_EQ(Compare(scenario, {Rows({"3"}), Rows({"b"})}, runs).violation.value().step, 1);
  EXPECT_EQ(Compare(scenario, {{.sqlstate = "XX000"}, Rows({"a"})}, runs).violation.value().step,
            0);
}

TEST(Compare, NothingIsComparedOnceReferenceRunsEndAStepDifferently) {
  const Comparison comparison =
      Compare(Statements(2), {Rows({}), Rows({"b"})},
              {{Rows({}), Rows({"a"})}, {{.sqlstate = "23505"}, Rows({"a"})}});
  EXPECT_FALSE(comparison.violation);
  EXPECT_EQ(comparison.equal, 0);
}

TEST(Compare, APatchMayBringSyntaxButNotTakeItAway) {
  v1::Scenario scenario = Statements(1);
  scenario.mutable_steps(0)->add_may_fail("");
  scenario.mutable_steps(0)->mutable_parts(0)->set_source("a.sql:1");
  const Outcomes refused = {{.sqlstate = "42601"}};
  EXPECT_FALSE(Compare(scenario, {Rows({})}, {refused}).violation);
  EXPECT_TRUE(Compare(scenario, refused, {{Rows({})}}).violation);
}

TEST(ComparableSteps, EndAtARaceADisturbanceOrTheEndOfTheHistory) {
  v1::Scenario scenario = Statements(5);
  const History history{.steps = Outcomes(4)};
  EXPECT_EQ(ComparableSteps(scenario, history), 4);
  scenario.mutable_steps(3)->set_concurrent(true);
  EXPECT_EQ(ComparableSteps(scenario, history), 3);
  scenario.mutable_steps(2)->set_disturbance("cancelled-step");
  EXPECT_EQ(ComparableSteps(scenario, history), 2);
}

// Writes to a DELETE ROWS table in a block, and reads it back before and after the commit.
class TwinTest : public testing::Test {
 protected:
  enum Step { kCreate, kBegin, kInsert, kReadInBlock, kCommit, kReadAfter, kSteps };

  static v1::Scenario Original(v1::Table::Scope scope = v1::Table::SCOPE_LOCAL) {
    v1::Table table;
    table.set_name("pgr_t");
    table.set_scope(scope);
    table.set_native(scope == v1::Table::SCOPE_GLOBAL);
    table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
    const v1::Part read = MakePart("read-back", "TABLE pgr_t", {effect::Exists("pgr_t")});
    v1::Scenario scenario;
    for (const v1::Part& part :
         {plain::CreateTable(table), plain::Control(v1::Control::COMMAND_BEGIN),
          plain::Insert("pgr_t", 1), read, plain::Control(v1::Control::COMMAND_COMMIT), read}) {
      *scenario.add_steps() = MakeStep({part});
    }
    return scenario;
  }
  static std::string SqlOf(const Twin& twin, int step) {
    return twin.scenario.steps(step).parts(0).sql();
  }
};

TEST_F(TwinTest, ALocalTableBecomesAnOrdinaryOneThatIsEmptiedAfterTheCommit) {
  const Twin twin = TwinOf(Original(), kSteps, /*may_be_permanent=*/true).value();
  EXPECT_THAT(SqlOf(twin, kCreate),
              AllOf(StartsWith("CREATE TABLE pgr_t"), Not(HasSubstr("ON COMMIT"))));
  ASSERT_THAT(twin.is_original, ElementsAre(true, true, true, true, true, false, true));
  EXPECT_EQ(SqlOf(twin, kCommit + 1), "TRUNCATE ONLY pgr_t");
}

TEST_F(TwinTest, ItStaysTemporaryWhereNothingPermanentMayBeMade) {
  EXPECT_THAT(SqlOf(TwinOf(Original(), kSteps, /*may_be_permanent=*/false).value(), kCreate),
              AllOf(StartsWith("CREATE TEMP TABLE pgr_t"), Not(HasSubstr("ON COMMIT"))));
}

TEST_F(TwinTest, AGlobalTableBecomesALocalOneWithTheSameAction) {
  const Twin twin =
      TwinOf(Original(v1::Table::SCOPE_GLOBAL), kSteps, /*may_be_permanent=*/true).value();
  EXPECT_TRUE(twin.had_global_tables);
  EXPECT_EQ(SqlOf(twin, kCreate), Original().steps(kCreate).parts(0).sql());
  EXPECT_EQ(twin.scenario.steps_size(), kSteps);
}

TEST_F(TwinTest, ItEndsBeforeAStepThatItCannotFollow) {
  v1::Scenario other_session = Original();
  other_session.mutable_steps(kCommit)->set_connection(1);
  v1::Scenario shows_mechanism = Original();
  shows_mechanism.mutable_steps(kCommit)->mutable_parts(0)->set_kind("leftover-files");
  for (const v1::Scenario& scenario : {other_session, shows_mechanism})
    EXPECT_EQ(TwinOf(scenario, kSteps, true).value().scenario.steps_size(), kCommit);
}

TEST_F(TwinTest, ThereIsNoneForStepsThatShowNoRows) {
  EXPECT_FALSE(TwinOf(Original(), kReadInBlock, true));
  EXPECT_TRUE(TwinOf(Original(), kReadInBlock + 1, true));
}

}  // namespace
}  // namespace pgresidue
