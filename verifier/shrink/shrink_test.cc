#include "verifier/shrink/shrink.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/testing/for_all.h"
#include "verifier/generate/generate.h"
#include "verifier/generate/generators.h"
#include "verifier/generate/testing.h"
#include "verifier/model/model.h"
#include "verifier/repro/repro.h"
#include "verifier/scenario/parts.h"
#include "verifier/shrink/edits.h"
#include "verifier/shrink/features.h"
#include "verifier/shrink/normal_form.h"

namespace pgresidue {
namespace {

// Says whether a step, with the expectation that the model has for it, shows an imagined bug.
using Bug = std::function<bool(const v1::Step&, const Expectation&)>;

std::optional<Counterexample> Show(const Bug& bug, const v1::Scenario& scenario,
                                   const Prediction& prediction) {
  for (int i = 0; i < scenario.steps_size(); ++i) {
    if (!bug(scenario.steps(i), prediction.steps[i])) continue;
    return MakeCounterexample(scenario, prediction, {.property = "same-outcome", .step = i}, "");
  }
  return std::nullopt;
}

Counterexample Shrunk(const Bug& bug, Counterexample example) {
  EXPECT_TRUE(Shrink(example, {.shows_bug =
                                   [&](const v1::Scenario& scenario, const Prediction& prediction) {
                                     return Show(bug, scenario, prediction);
                                   },
                               .good_enough = [](const Counterexample&) { return false; },
                               .deadline = std::chrono::steady_clock::time_point::max()})
                  .ok());
  return example;
}

v1::Table Emptied(const std::string& name) {
  v1::Table table;
  table.set_name(name);
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return table;
}

TEST(Shrink, OneBugShrinksToOneFingerprintFromAnyScenario) {
  const Bug bug = [](const v1::Step& step, const Expectation& expectation) {
    return !step.parts().empty() && step.parts(0).kind() == "merge" &&
           expectation.tables_touched > 0;
  };
  SearchSpace space = FullSpace();
  space.dialects.clear();
  int shrunk = 0;
  for (int number = 0; shrunk < 10; ++number) {
    const v1::Scenario scenario = GenerateScenario(5, number, space);
    const auto found = Show(bug, scenario, *Predict(scenario));
    if (!found) continue;
    const Counterexample example = Shrunk(bug, *found);
    EXPECT_EQ(example.scenario.steps_size(), 2) << number;
    EXPECT_THAT(FeaturesOf(example.scenario, example.prediction), testing::ElementsAre("merge"))
        << number;
    ++shrunk;
  }
}

TEST(Shrink, APartitionLosesTheTraitsThatItsParentDoes) {
  const Bug bug = [](const v1::Step& step, const Expectation&) {
    return step.parts(0).effects(0).create_table().has_bounds();
  };
  v1::Table parent = Emptied("pgr_t1");
  parent.set_key(true);
  parent.set_toast(true);
  v1::Table partition = parent;
  parent.set_partitioned(true);
  partition.set_name("pgr_t2");
  partition.set_parent(parent.name());
  *partition.mutable_bounds() = Span(1'000'000, 100'000);
  v1::Scenario scenario;
  for (const v1::Table& table : {parent, partition})
    *scenario.add_steps() = MakeStep({plain::CreateTable(table)});
  const Counterexample example =
      Shrunk(bug, Show(bug, scenario, Predict(scenario).value()).value());
  EXPECT_THAT(FeaturesOf(example.scenario, example.prediction), testing::ElementsAre("partition"));
}

TEST(Shrink, ManyLikeTablesFoldIntoOneLoop) {
  const Bug bug = [](const v1::Step&, const Expectation& expectation) {
    return expectation.tables_touched >= 5;
  };
  v1::Scenario scenario;
  const auto add = [&](const v1::Part& part) { *scenario.add_steps() = MakeStep({part}); };
  for (int i = 1; i <= 11; ++i) add(plain::CreateTable(Emptied("pgr_t" + std::to_string(i))));
  add(plain::Control(v1::Control::COMMAND_BEGIN));
  for (int i = 11; i >= 1; --i) add(plain::Insert("pgr_t" + std::to_string(i), i));
  add(plain::Control(v1::Control::COMMAND_COMMIT));

  const Repro repro = WriteRepro(Shrunk(bug, *Show(bug, scenario, *Predict(scenario))), {});
  EXPECT_EQ(repro.statements, 2) << repro.psql;
  EXPECT_THAT(repro.psql, testing::ContainsRegex("1..5 LOOP .*CREATE.*\n.*1..5 LOOP .*INSERT"));
}

TEST(Shrink, WhateverIsRemovedRepairLeavesAValidScenario) {
  const SearchSpace space = FullSpace();
  for (int number = 0; number < 60; ++number) {
    const v1::Scenario scenario = GenerateScenario(6, number, space);
    EXPECT_EQ(Repair(scenario).SerializeAsString(), scenario.SerializeAsString());
    for (int i = 0; i < scenario.steps_size(); i += 7) {
      ASSERT_TRUE(Predict(Repair(Splice(scenario, i, i + 1)))) << number << " without step " << i;
    }
  }
}

TEST(Fingerprint, TheFirstVersionIsStableAndTellsSymptomsAndFeaturesApart) {
  const Violation refused{.property = "same-outcome", .symptom = "0A000"};
  // Known-findings files hold these: a change needs a new version, and a way to read the old.
  EXPECT_EQ(FingerprintV1(refused, {"foreign-key", "primary-key"}), "v1-7aef84c7da59");
  EXPECT_NE(FingerprintV1(refused, {"partition"}), FingerprintV1(refused, {"foreign-key"}));
  EXPECT_NE(FingerprintV1(refused, {}),
            FingerprintV1({.property = "same-outcome", .symptom = "XX001"}, {}));
}

// The parts, one step each, of which the last reads rows that a commit left.
Counterexample Residue(const std::vector<v1::Part>& parts) {
  v1::Scenario scenario;
  for (const v1::Part& part : parts) *scenario.add_steps() = MakeStep({part});
  return MakeCounterexample(scenario, *Predict(scenario),
                            {.property = "empty-after-commit",
                             .step = scenario.steps_size() - 1,
                             .observation = 0,
                             .expected = "no rows"},
                            "");
}

TEST(Fingerprint, TellsApartResidueWithTheSameFeatures) {
  const v1::Part a = plain::CreateTable(Emptied("pgr_a"));
  const v1::Part b = plain::CreateTable(Emptied("pgr_b"));
  const v1::Part begin = plain::Control(v1::Control::COMMAND_BEGIN);
  const v1::Part commit = plain::Control(v1::Control::COMMAND_COMMIT);
  const v1::Part read = plain::Select("pgr_a");
  const auto write = [](const char* table) { return plain::Insert(table, 1); };
  const std::vector<Counterexample> bugs = {
      Residue({b, begin, a, write("pgr_a"), commit, read}),
      Residue({a, begin, write("pgr_a"), b, commit, read}),
      Residue({a, b, begin, write("pgr_a"), write("pgr_b"), commit, read}),
      Residue({a, b, begin, write("pgr_b"), write("pgr_a"), commit, read})};
  std::set<std::string> names;
  for (const Counterexample& bug : bugs) {
    EXPECT_THAT(FeaturesOf(bug.scenario, bug.prediction), testing::ElementsAre("begin"));
    names.insert(Fingerprint(bug));
  }
  EXPECT_EQ(names.size(), bugs.size());
  // Neither names, tags nor the order of definitions matter.
  EXPECT_EQ(Fingerprint(Residue({a, b, write("pgr_a"), read})),
            Fingerprint(Residue({a, b, plain::Insert("pgr_b", 7), plain::Select("pgr_b")})));
  EXPECT_EQ(Fingerprint(Residue({a, b, write("pgr_a"), read})), "v2-2318bf834a39");
}

TEST(Repro, RepeatsItsRoundForARareBug) {
  Counterexample example = Residue(
      {plain::CreateTable(Emptied("pgr_a")), plain::Insert("pgr_a", 1), plain::Select("pgr_a")});
  example.repetition = {3600, /*in_rounds=*/true, 1 / 300.0};
  const Repro repro = WriteRepro(example, {});
  EXPECT_TRUE(repro.repeats);
  EXPECT_THAT(repro.psql,
              testing::ContainsRegex("ROWS;\nSELECT\n  'INSERT .*',\n  'DO .*ASSERT.*'\n"
                                     "FROM generate_series.1, 3600. .gexec"));
}

TEST(Repro, CountsOnlyItsOwnSymptom) {
  const Counterexample example = Residue(
      {plain::CreateTable(Emptied("pgr_a")), plain::Insert("pgr_a", 1), plain::Select("pgr_a")});
  const Repro repro = WriteRepro(example, {});
  const auto shows = [&](int exit_code, const char* errors, const Violation& violation,
                         const char* crash = "") {
    return Shows({{.exit_code = exit_code, .errors = errors}, crash}, repro, violation);
  };
  EXPECT_TRUE(shows(3, "psql:<stdin>:3: FEHLER:  P0004: expected no rows", example.violation));
  EXPECT_FALSE(shows(3, "psql:<stdin>:1: ERROR:  P0004: in an event trigger", example.violation));
  EXPECT_FALSE(shows(3, "psql:<stdin>:3: ERROR:  53100: no space left", example.violation));
  EXPECT_FALSE(shows(2, "psql: error: connection refused", example.violation));
  const Violation crash{.property = "no-crash", .symptom = "terminated by signal 11"};
  EXPECT_TRUE(shows(2, "", crash, "terminated by signal 11"));
  EXPECT_FALSE(shows(2, "", crash, "terminated by signal 9"));
  EXPECT_FALSE(shows(2, "psql: error: connection refused", crash));
}

class ReproOfSessions : public testing::Test {
 protected:
  void Add(int connection, v1::Step step) {
    step.set_connection(connection);
    *example_.scenario.add_steps() = std::move(step);
    example_.prediction = *Predict(example_.scenario);
  }
  void Add(int connection, const v1::Part& part) { Add(connection, MakeStep({part})); }
  Repro Write() const { return WriteRepro(example_, {}); }

  Counterexample example_{.violation = {.property = "same-outcome", .expected = "success"}};
};

TEST_F(ReproOfSessions, ReturningToAConnectionNeedsAnIsolationSpec) {
  Add(0, plain::CreateTable(Emptied("pgr_t1")));
  Add(1, plain::CreateTable(Emptied("pgr_t2")));
  EXPECT_THAT(Write().psql, testing::HasSubstr(";\n\\connect\nCREATE"));
  Add(0, plain::Insert("pgr_t1", 1));
  EXPECT_EQ(Write().psql, "");
  EXPECT_THAT(Write().isolation_spec, testing::HasSubstr(R"(permutation "s1" "s2" "s3")"));
}

TEST_F(ReproOfSessions, LeavingATransactionOpenNeedsAnIsolationSpec) {
  Add(0, plain::Control(v1::Control::COMMAND_BEGIN));
  Add(1, plain::CreateTable(Emptied("pgr_t1")));
  EXPECT_EQ(Write().psql, "");
  EXPECT_THAT(Write().isolation_spec, testing::HasSubstr(R"(permutation "s1" "s2")"));
}

TEST_F(ReproOfSessions, PsqlCanDisconnectInATransaction) {
  Add(0, plain::Control(v1::Control::COMMAND_BEGIN));
  Add(0, MakeStep({}, v1::Step::FORM_DISCONNECT));
  Add(1, plain::CreateTable(Emptied("pgr_t1")));
  EXPECT_THAT(Write().psql, testing::HasSubstr("BEGIN;\n\\connect\nCREATE"));
}

TEST(Model, APrefixOfAValidScenarioIsValidAndExpectsTheSame) {
  const SearchSpace space = FullSpace();
  ForAll(
      AnyScenario(space),
      [](const v1::Scenario& scenario) {
        const int length = *rc::gen::inRange(1, scenario.steps_size() + 1);
        const std::optional<Prediction> part =
            Predict(Splice(scenario, length, scenario.steps_size()));
        RC_ASSERT(part.has_value());
        const Expectation whole = Predict(scenario)->steps[length - 1];
        RC_ASSERT(part->steps.back().tables_touched == whole.tables_touched);
        RC_ASSERT(part->steps.back().observations.size() == whole.observations.size());
      },
      30);
}

TEST(Fingerprint, DoesNotDependOnTheNamesOfTablesOrSessions) {
  const SearchSpace space = FullSpace();
  ForAll(
      AnyScenario(space),
      [](const v1::Scenario& scenario) {
        const int step = *rc::gen::inRange(0, scenario.steps_size());
        const auto name_of = [&](const v1::Scenario& each) {
          const std::optional<Prediction> prediction = Predict(each);
          RC_ASSERT(prediction.has_value());
          return Fingerprint(
              MakeCounterexample(each, *prediction, {.property = "no-crash", .step = step}, ""));
        };
        const v1::Scenario renamed = WithCanonicalNames(scenario);
        RC_ASSERT(name_of(renamed) == name_of(scenario));
        RC_ASSERT(WithCanonicalNames(renamed).SerializeAsString() == renamed.SerializeAsString());
      },
      30);
}

}  // namespace
}  // namespace pgresidue
