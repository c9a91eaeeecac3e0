#include "verifier/generate/generate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "verifier/generate/narrow.h"
#include "verifier/generate/schedule.h"
#include "verifier/generate/testing.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

std::set<std::string> KindsIn(const SearchSpace& space, int scenarios) {
  std::set<std::string> kinds;
  for (int number = 0; number < scenarios; ++number) {
    const v1::Scenario scenario = GenerateScenario(1, number, space);
    for (const v1::Step& step : scenario.steps()) {
      for (const std::string_view kind : KindsOf(step)) kinds.emplace(kind);
    }
  }
  return kinds;
}

TEST(Generate, AScenarioDependsOnlyOnItsSeedAndNumber) {
  const SearchSpace space = FullSpace();
  const std::string first = GenerateScenario(7, 3, space).SerializeAsString();
  EXPECT_NE(GenerateScenario(7, 4, space).SerializeAsString(), first);
  EXPECT_NE(GenerateScenario(8, 3, space).SerializeAsString(), first);
  EXPECT_EQ(GenerateScenario(7, 3, space).SerializeAsString(), first);
}

TEST(Generate, ScenariosAreValidAndWithinTheLimits) {
  SearchSpace space = FullSpace();
  space.max_connections = 2;
  for (int number = 0; number < 400; ++number) {
    Model model;
    std::set<int> open;
    const v1::Scenario scenario = GenerateScenario(2, number, space);
    for (const v1::Step& step : scenario.steps()) {
      ASSERT_TRUE(model.Apply(step)) << number;
      open.insert(step.connection());
      if (!model.IsOpen(step.connection())) open.erase(step.connection());
      ASSERT_LE(std::ssize(open), space.max_connections) << number;
      ASSERT_LE(model.session(step.connection()).now.world.relations().size(), space.max_tables);
    }
  }
}

TEST(Generate, EveryKindComesUp) {
  const std::set<std::string> seen = KindsIn(FullSpace(), 3000);
  std::set<std::string_view> names;
  for (const StepKind& kind : AllStepKinds()) {
    EXPECT_TRUE(names.insert(kind.name).second) << kind.name << " is listed twice";
    EXPECT_NE(seen.contains(std::string(kind.name)), kind.arranges) << kind.name;
  }
}

TEST(Schedule, AShortOpeningHasEveryKind) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Schedule schedule(seed, FullSpace());
    KindNames seen;
    int steps = 0;
    for (int number = 0; number < schedule.opening_size(); ++number) {
      const v1::Scenario scenario = schedule.At(number);
      ASSERT_TRUE(Predict(scenario));
      steps += scenario.steps_size();
      for (const v1::Step& step : scenario.steps()) {
        for (const std::string_view kind : KindsOf(step)) seen.emplace(kind);
      }
    }
    for (const StepKind& kind : AllStepKinds()) {
      EXPECT_NE(seen.contains(kind.name), kind.arranges) << kind.name << ", seed " << seed;
    }
    EXPECT_EQ(schedule.kinds(), seen);
    EXPECT_LE(schedule.opening_size(), 64) << seed;
    EXPECT_LE(steps, 3000) << seed;
  }
}

TEST(Schedule, TheOpeningHasWholeListsOfStatements) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const Schedule schedule(seed, FullSpace());
    std::map<std::string, int> counts;
    for (int number = 0; number < schedule.opening_size(); ++number) {
      const v1::Scenario scenario = schedule.At(number);
      for (const v1::Step& step : scenario.steps()) {
        for (const v1::Part& part : step.parts()) ++counts[part.kind()];
      }
    }
    EXPECT_GE(counts["temporary-object"], 20) << seed;
    EXPECT_GE(counts["refused-statement"], 20) << seed;
  }
}

TEST(Schedule, AKindDoesNotApplyWithoutWhatItBuildsOn) {
  SearchSpace space = FullSpace();
  space.dialects.clear();
  space.kinds.erase("partition");
  const KindNames kinds = Schedule(1, space).kinds();
  EXPECT_THAT(kinds, testing::Each(testing::Not(
                         testing::AnyOf("late-definition", "routed-insert", "attach-detach"))));
  EXPECT_THAT(kinds, testing::IsSupersetOf({"merge", "no-inherit", "foreign-drop"}));
}

TEST(Narrow, EachKindComesUpWithWhatItNeedsAndLittleElse) {
  for (const StepKind& kind : AllStepKinds()) {
    SearchSpace space = FullSpace();
    Narrow({std::string(kind.name)}, space);
    EXPECT_LT(space.kinds.size(), 25) << kind.name;
    EXPECT_NE(Schedule(1, space).kinds().contains(kind.name), kind.arranges) << kind.name;
  }
}

TEST(Narrow, APropertyLeavesTheKindsAsTheyAre) {
  SearchSpace space = FullSpace();
  Narrow({"storage-reset"}, space);
  EXPECT_EQ(space.kinds, FullSpace().kinds);
}

TEST(Generate, ShapesWritesAndPlacesCombine) {
  SearchSpace space = FullSpace();
  Narrow({"merge", "in-trigger", "under-role", "tablespace", "identity-column"}, space);
  bool nested_merge = false;
  bool both_shapes = false;
  for (int number = 0; number < 100; ++number) {
    const v1::Scenario scenario = GenerateScenario(1, number, space);
    for (const v1::Step& step : scenario.steps()) {
      const auto kinds = KindsOf(step);
      const auto has = [&](std::string_view kind) { return std::ranges::count(kinds, kind) > 0; };
      nested_merge |= has("merge") && has("in-trigger") && has("under-role");
      both_shapes |= has("tablespace") && has("identity-column") && has("on-commit-drop");
    }
  }
  EXPECT_TRUE(nested_merge);
  EXPECT_TRUE(both_shapes);
}

TEST(Look, NoStatementHasManySubqueries) {
  v1::Part part = plain::Select("pgr_m1_{i}");
  *part.mutable_loop() = Span(1, 120);
  const std::vector<std::string> statements = StatementsOf(MakeStep({part}, v1::Step::FORM_LOOK));
  ASSERT_EQ(statements.size(), 3);
  EXPECT_THAT(statements[1], testing::StartsWith("VALUES (ARRAY(SELECT id FROM pgr_m1_51)"));
  EXPECT_THAT(statements[2], testing::EndsWith("pgr_m1_120)::int8[])"));
}

TEST(Generate, KindsThatAreRuledOutNeverComeUp) {
  SearchSpace space = FullSpace();
  const std::vector<std::string> ruled_out = {"foreign-key", "copy", "savepoint", "pipeline",
                                              "toast"};
  for (const std::string& kind : ruled_out) space.kinds.erase(kind);
  space.dialects.clear();
  const std::set<std::string> seen = KindsIn(space, 300);
  EXPECT_THAT(seen, testing::Each(testing::Not(testing::AnyOfArray(ruled_out))));
  EXPECT_FALSE(seen.contains("global-table"));
}

// It would wait for the snapshots of other sessions, which would look like a hang.
TEST(Generate, NoPermanentTableIsIndexedConcurrently) {
  SearchSpace space = FullSpace();
  space.kinds = {"create-table", "permanent-table", "concurrent-index", "concurrent-reindex"};
  int builds = 0;
  for (int number = 0; number < 1000; ++number) {
    Model model;
    const v1::Scenario scenario = GenerateScenario(3, number, space);
    for (const v1::Step& step : scenario.steps()) {
      ASSERT_TRUE(model.Apply(step));
      if (step.parts().empty() || !step.parts(0).kind().starts_with("concurrent-")) continue;
      ++builds;
      const World& world = model.session(step.connection()).now.world;
      for (const v1::Effect& effect : step.parts(0).effects()) {
        const v1::Table* table = world.Find(effect.need().name());
        ASSERT_TRUE(table == nullptr || IsLocal(*table)) << number << ": " << step.parts(0).sql();
      }
    }
  }
  EXPECT_GT(builds, 100);
}

TEST(Generate, SomeScenariosHaveThousandsOfTables) {
  SearchSpace space = FullSpace();
  space.max_tables = SearchSpace().max_tables;
  EXPECT_GT(CountTables(GenerateScenario(1, 250, space)), 2000);
}

}  // namespace
}  // namespace pgresidue
