#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "verifier/generate/generate.h"
#include "verifier/generate/testing.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/steer/episodes.h"
#include "verifier/steer/guide.h"
#include "verifier/steer/kept.h"
#include "verifier/steer/mutate.h"

namespace pgresidue {
namespace {

constexpr uint64_t kSeed = 7;

// Without the large ones, which only take longer.
std::vector<v1::Scenario> SomeScenarios(const SearchSpace& space) {
  std::vector<v1::Scenario> scenarios;
  for (int64_t number = 0; number < 24; ++number) {
    v1::Scenario scenario = GenerateScenario(kSeed, number, space);
    if (CountTables(scenario) < 40) scenarios.push_back(std::move(scenario));
  }
  return scenarios;
}

v1::KeptScenario KeptAtMiddle(const v1::Scenario& scenario) {
  v1::KeptScenario kept;
  *kept.mutable_scenario() = scenario;
  kept.set_step(scenario.steps_size() / 2);
  return kept;
}

TEST(Mutate, EveryGenerationIsValidAndRepeats) {
  const SearchSpace space = FullSpace();
  const std::vector<v1::Scenario> scenarios = SomeScenarios(space);
  const v1::KeptScenario other = KeptAtMiddle(scenarios[0]);
  int64_t number = 0;
  int changed = 0;
  for (v1::Scenario scenario : scenarios) {
    for (int generation = 0; generation < 2; ++generation) {
      const v1::KeptScenario parent = KeptAtMiddle(scenario);
      scenario = Mutate(parent, other, kSeed, ++number, space);
      ASSERT_TRUE(Predict(scenario)) << number;
      ASSERT_EQ(Mutate(parent, other, kSeed, number, space).SerializeAsString(),
                scenario.SerializeAsString());
      changed += scenario.SerializeAsString() != parent.scenario().SerializeAsString() ? 1 : 0;
    }
  }
  EXPECT_GT(changed, number * 9 / 10);
}

TEST(RemainderOf, IsValidAndLeavesOutTheWrongTable) {
  const SearchSpace space = FullSpace();
  int remainders = 0;
  for (const v1::Scenario& scenario : SomeScenarios(space)) {
    const std::optional<Remainder> rest =
        RemainderOf(scenario, scenario.steps_size() / 3, "pgr_t1", space);
    if (!rest) continue;
    ++remainders;
    ASSERT_TRUE(Predict(rest->scenario));
    EXPECT_LT(rest->first_new, rest->scenario.steps_size());
    for (const v1::Step& step : rest->scenario.steps())
      ASSERT_FALSE(NamesIn(step).contains("pgr_t1"));
  }
  EXPECT_GT(remainders, 5);
}

TEST(Guide, KeepsTheCheapestWayToAnEdgeAndFavoursRareChangedCode) {
  const auto learn = [](Guide& guide, int steps, const std::string& sql,
                        const std::vector<uint32_t>& slots) {
    v1::Scenario scenario;
    for (int i = 0; i < steps; ++i) *scenario.add_steps() = MakeStep({MakePart("select", sql)});
    scenario.mutable_steps(steps - 1)->set_settled(true);
    History history{.steps = std::vector<Outcome>(steps)};
    for (const uint32_t slot : slots) history.edges.push_back({{slot, Interest::kChanged}, 0});
    guide.Learn(scenario, history);
  };
  Guide guide(kSeed);
  learn(guide, 20, "long", {1});
  for (int i = 0; i < 200; ++i) learn(guide, 2, "common", {1});
  learn(guide, 4, "rare", {1, 2});
  std::map<std::string, int> chosen;
  for (int i = 0; i < 30; ++i) ++chosen[guide.Choose().scenario().steps(0).parts(0).sql()];
  EXPECT_EQ(chosen["long"], 0);
  EXPECT_GT(chosen["rare"], 25);
}

TEST(ParseKept, TakesOnlyScenariosForTheSameAbilities) {
  SearchSpace space = FullSpace();
  v1::KeptScenarios list;
  *list.add_scenarios() = KeptAtMiddle(GenerateScenario(kSeed, 1, space));
  const std::string file = JoinKept({list, list}, space).SerializeAsString();
  EXPECT_EQ(ParseKept(file, space)->scenarios_size(), 1);
  EXPECT_FALSE(ParseKept("not one", space).ok());
  space.kept_bytes = 8192;
  EXPECT_EQ(ParseKept(file, space)->scenarios_size(), 0);
}

}  // namespace
}  // namespace pgresidue
