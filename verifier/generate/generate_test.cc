#include "verifier/generate/generate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "verifier/execute/scenario_server.h"
#include "verifier/generate/global_tables.h"
#include "verifier/generate/instantiate.h"
#include "verifier/generate/narrow.h"
#include "verifier/generate/schedule.h"
#include "verifier/generate/smoke.h"
#include "verifier/generate/testing.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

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

TEST(Smoke, AFewValidScenariosHaveEveryWayOfWritingToATable) {
  SearchSpace space = FullSpace();
  space.dialects.clear();
  for (uint64_t seed = 0; seed < 3; ++seed) {
    KindNames seen;
    for (int number = 0; number < 30; ++number) {
      const v1::Scenario scenario = SmokeScenario(seed, number, space);
      ASSERT_TRUE(Predict(scenario)) << number;
      for (const v1::Step& step : scenario.steps()) {
        for (const std::string_view kind : KindsOf(step)) seen.emplace(kind);
      }
    }
    for (const StepKind& kind : AllStepKinds()) {
      if (kind.no_smoke || kind.opaque || kind.replicated) {
        EXPECT_FALSE(seen.contains(kind.name)) << kind.name;
      } else if (kind.form == StepKind::Form::kWrite) {
        EXPECT_TRUE(seen.contains(kind.name)) << kind.name << ", seed " << seed;
      }
    }
  }
}

TEST(Smoke, AVariedSettingIsBackAtItsDefaultBeforeTheNextChanges) {
  SearchSpace space = FullSpace();
  space.varied_settings = {{"first", {"off", "on"}}, {"second", {"1", "2", "3"}}};
  std::vector<std::string> changes;
  const v1::Scenario scenario = SmokeScenario(1, /*number=*/6, space);
  for (const v1::Step& step : scenario.steps()) {
    if (step.parts_size() == 1 && step.parts(0).kind() == "setting")
      changes.push_back(step.parts(0).sql());
  }
  ASSERT_EQ(changes.size(), 9);
  EXPECT_TRUE(changes[3].starts_with("SELECT set_config('first', NULL")) << changes[3];
  EXPECT_TRUE(changes[8].starts_with("SELECT set_config('second', NULL")) << changes[8];
}

TEST(Smoke, KeepsToTheLimitsOfASharedServerWithGlobalTablesAlone) {
  SearchSpace space = FullSpace();
  space.local_tables = false;
  space.max_tables = 30;
  for (int number = 0; number < 16; ++number) {
    const v1::Scenario scenario = SmokeScenario(1, number, space);
    ASSERT_TRUE(Predict(scenario)) << number;
    EXPECT_LE(CountTables(scenario), space.max_tables) << number;
  }
}

TEST(Generate, NoKindIsListedTwice) {
  std::set<std::string_view> names;
  for (const StepKind& kind : AllStepKinds())
    EXPECT_TRUE(names.insert(kind.name).second) << kind.name;
}

TEST(Schedule, AShortOpeningHasEveryKind) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Schedule schedule(seed, FullSpaceWithCorpus());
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
    EXPECT_LE(steps, 4500) << seed;
  }
}

TEST(Schedule, TheOpeningHasWholeListsOfStatements) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const Schedule schedule(seed, FullSpace());
    std::map<std::string, size_t> counts;
    for (int number = 0; number < schedule.opening_size(); ++number) {
      const v1::Scenario scenario = schedule.At(number);
      for (const v1::Step& step : scenario.steps()) {
        for (const v1::Part& part : step.parts()) ++counts[part.kind()];
      }
    }
    for (const char* kind : {"temporary-object", "refused-statement"})
      EXPECT_GE(counts[kind], FindKind(kind)->cases.size()) << kind << ", seed " << seed;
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
    SearchSpace space = FullSpaceWithCorpus();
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

TEST(Read, NoStatementHasManySubqueries) {
  v1::Part part = plain::Select("pgr_m1_{i}");
  *part.mutable_loop() = Span(1, 120);
  const std::vector<std::string> statements = StatementsOf(MakeStep({part}, v1::Step::FORM_CHECK));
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
  const std::set<std::string> seen = KindsDrawn(space, 300);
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

// Each case of each template as a kind of its own, by the place of its first line.
std::map<std::string, StepKind> SingleCases() {
  std::map<std::string, StepKind> singles;
  for (const StepKind& kind : AllStepKinds()) {
    for (const StepKind::Case& each : kind.cases) {
      StepKind& single = singles[each.lines.at(0).where] = kind;
      single.cases = {each};
      single.every_case = false;
    }
  }
  return singles;
}

// Whether the template runs to its end from here. The builder is a copy, so nothing of it stays.
bool RunsThrough(Builder builder, const StepKind& kind) {
  const int before = builder.scenario().steps_size();
  const bool writes = kind.form == StepKind::Form::kWrite;
  const std::optional<v1::Table> table = writes ? builder.PickTarget() : std::nullopt;
  if (writes && !table) return false;
  return Instantiate(builder, kind, {.table = table ? &*table : nullptr}) &&
         builder.scenario().steps_size() > before;
}

TEST(Templates, EveryCaseRunsToItsEndInSomeScenario) {
  const SearchSpace space = FullSpace();
  std::vector<const StepKind*> kinds;
  for (const StepKind& kind : AllStepKinds()) {
    if (space.kinds.contains(kind.name) && !kind.disturbs && !kind.every_case)
      kinds.push_back(&kind);
  }
  std::map<std::string, StepKind> waiting = SingleCases();
  ASSERT_FALSE(waiting.empty());
  for (uint64_t seed = 0; seed < 200 && !waiting.empty(); ++seed) {
    const auto try_along_a_scenario = [&] {
      const bool global = seed % 2 == 1;
      std::vector<const StepKind*> on = kinds;
      if (seed % 4 == 2) std::erase(on, FindKind("small-buffers"));
      Builder builder(space, on, global ? &space.dialects.front() : nullptr);
      if (global) DefineGlobalTable(builder);
      AppendByName(builder, "create-table");
      for (int steps = 0; steps < 20; ++steps) {
        std::erase_if(waiting, [&](const auto& each) { return RunsThrough(builder, each.second); });
        AppendAny(builder, [](const StepKind&) { return true; });
      }
      return true;
    };
    rc::gen::exec(try_along_a_scenario)(rc::Random(seed), rc::kNominalSize).value();
  }
  for (const auto& [where, kind] : waiting) ADD_FAILURE() << where << ", of " << kind.name;
}

// What a server answers to `CREAT TABEL`. A template that allowed it could be misspelt unnoticed.
constexpr char kSyntaxError[] = "42601";

TEST(Templates, NoListOfErrorsHasASyntaxError) {
  int lists = 0;
  const auto check = [&](const TemplateLines& lines) {
    for (const TemplateLine& line : lines) {
      if (line.verb != "may" && line.verb != "step") continue;
      ++lists;
      const Expectation expectation{.may_fail = absl::StrSplit(line.text, ' ')};
      EXPECT_FALSE(expectation.Allows(kSyntaxError)) << line.where;
    }
  };
  for (const auto& [name, lines] : BuiltInCatalog().snippets) check(lines);
  for (const StepKind& kind : AllStepKinds()) {
    check(kind.lines);
    for (const StepKind::Case& each : kind.cases) check(each.lines);
  }
  EXPECT_GT(lists, 10);
}

TEST(Generate, NoStepMayGiveASyntaxErrorUnlessItsSessionIsDamaged) {
  const SearchSpace space = FullSpace();
  int open_steps = 0;
  for (int number = 0; number < 200; ++number) {
    Model model;
    const v1::Scenario scenario = GenerateScenario(4, number, space);
    for (const v1::Step& step : scenario.steps()) {
      const bool damaged = model.session(step.connection()).damaged;
      const Expectation expectation = model.Apply(step).value();
      if (damaged || step.may_fail().empty()) continue;
      ++open_steps;
      ASSERT_FALSE(expectation.Allows(kSyntaxError)) << number << ": " << step.parts(0).sql();
    }
  }
  EXPECT_GT(open_steps, 100);
}

// The words after each CREATE that names neither a temporary object nor a part of a table.
std::vector<std::string> PermanentCreations(std::string_view sql) {
  static const RE2 creation(R"((?i)\bCREATE (?:OR REPLACE )?(\w+ \S+))");
  // %1$s is another session's temporary schema.
  static const RE2 temporary(R"((?i)(GLOBAL |LOCAL )?TEMP|\w+ (pg_temp|%1\$s)\.|)"
                             "(UNIQUE )?INDEX|(CONSTRAINT )?TRIGGER|RULE|POLICY");
  std::vector<std::string> permanent;
  for (std::string_view words; RE2::FindAndConsume(&sql, creation, &words);) {
    if (std::string_view rest = words; !RE2::Consume(&rest, temporary))
      permanent.emplace_back(words);
  }
  return permanent;
}

TEST(SharedServer, GetsNothingPermanentButTheDefinitionsOfGlobalTables) {
  ASSERT_THAT(PermanentCreations("CREATE TEMP TABLE a (); DO 'BEGIN CREATE TABLE b (); END'"),
              testing::ElementsAre("TABLE b"));
  SearchSpace space = FullSpaceWithCorpus();
  space.access = Access::kShared;
  std::erase_if(space.kinds, [](const std::string& name) {
    return !WhyForbidden(*FindKind(name), Access::kShared).empty();
  });
  const Schedule schedule(5, space);
  for (int number = 0; number < schedule.opening_size() + 300; ++number) {
    const v1::Scenario scenario = schedule.At(number);
    ASSERT_EQ(WhyForbidden(scenario, Access::kShared), "") << number;
    for (const v1::Step& step : scenario.steps()) {
      ASSERT_FALSE(step.restart() || ArmsFailure(step)) << number;
      for (const std::string& sql : StatementsOf(step))
        EXPECT_THAT(PermanentCreations(sql), testing::IsEmpty()) << number << ": " << sql;
    }
  }
}

TEST(WhyForbidden, NamesTheKindThatNeedsMoreOfTheServer) {
  v1::Table table;
  table.set_name("pgr_t");
  table.set_scope(v1::Table::SCOPE_PERMANENT);
  v1::Scenario scenario;
  *scenario.add_steps() = MakeStep({plain::CreateTable(table)});
  EXPECT_THAT(WhyForbidden(scenario, Access::kShared), testing::StartsWith("permanent-table: "));
  EXPECT_EQ(WhyForbidden(scenario, Access::kDisposable), "");
  *scenario.add_steps() = Disconnect(0);
  scenario.mutable_steps(1)->set_restart(true);
  EXPECT_THAT(WhyForbidden(scenario, Access::kDisposable), testing::StartsWith("crash-restart: "));
  EXPECT_EQ(WhyForbidden(scenario, Access::kPrivate), "");
}

}  // namespace
}  // namespace pgresidue
