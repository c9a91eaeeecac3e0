#include "verifier/shrink/shrink.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "verifier/model/model.h"
#include "verifier/shrink/edits.h"
#include "verifier/shrink/features.h"
#include "verifier/shrink/repro.h"
#include "verifier/steps/generate.h"
#include "verifier/steps/parts.h"
#include "verifier/steps/testing.h"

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
  Repertoire repertoire = FullRepertoire();
  repertoire.global_tables = false;
  int shrunk = 0;
  for (int number = 0; shrunk < 10; ++number) {
    const v1::Scenario scenario = GenerateScenario(5, number, repertoire);
    const auto found = Show(bug, scenario, *Predict(scenario));
    if (!found) continue;
    const Counterexample example = Shrunk(bug, *found);
    EXPECT_EQ(example.scenario.steps_size(), 2) << number;
    EXPECT_THAT(FeaturesOf(example.scenario, example.prediction), testing::ElementsAre("merge"))
        << number;
    ++shrunk;
  }
}

TEST(Shrink, ManyLikeTablesFoldIntoOneLoop) {
  const Bug bug = [](const v1::Step&, const Expectation& expectation) {
    return expectation.tables_touched >= 5;
  };
  v1::Scenario scenario;
  const auto add = [&](const v1::Part& part) { *scenario.add_steps() = MakeStep({part}); };
  for (int i = 1; i <= 11; ++i) add(plain::CreateTable(Emptied("pgr_t" + std::to_string(i))));
  add(plain::Control(v1::Control::COMMAND_UNSPECIFIED));
  for (int i = 11; i >= 1; --i) add(plain::Insert("pgr_t" + std::to_string(i), i));
  add(plain::Control(v1::Control::COMMAND_COMMIT));

  const Repro repro = WriteRepro(Shrunk(bug, *Show(bug, scenario, *Predict(scenario))), {});
  EXPECT_EQ(repro.statements, 2) << repro.psql;
  EXPECT_THAT(repro.psql, testing::ContainsRegex("1..5 LOOP .*CREATE.*\n.*1..5 LOOP .*INSERT"));
}

TEST(Shrink, WhateverIsRemovedRepairLeavesAValidScenario) {
  const Repertoire repertoire = FullRepertoire();
  for (int number = 0; number < 60; ++number) {
    const v1::Scenario scenario = GenerateScenario(6, number, repertoire);
    EXPECT_EQ(Repair(scenario).SerializeAsString(), scenario.SerializeAsString());
    for (int i = 0; i < scenario.steps_size(); i += 7) {
      ASSERT_TRUE(Predict(Repair(Splice(scenario, i, i + 1)))) << number << " without step " << i;
    }
  }
}

TEST(Fingerprint, IsStableAndTellsSymptomsAndFeaturesApart) {
  const Violation refused{.property = "same-outcome", .symptom = "0A000"};
  // Known-findings files hold these: a change needs a new version, and a way to read the old.
  EXPECT_EQ(Fingerprint(refused, {"foreign-key", "primary-key"}), "v1-7aef84c7da59");
  EXPECT_NE(Fingerprint(refused, {"partition"}), Fingerprint(refused, {"foreign-key"}));
  EXPECT_NE(Fingerprint(refused, {}),
            Fingerprint({.property = "same-outcome", .symptom = "XX001"}, {}));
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
  Add(0, plain::Control(v1::Control::COMMAND_UNSPECIFIED));
  Add(1, plain::CreateTable(Emptied("pgr_t1")));
  EXPECT_EQ(Write().psql, "");
  EXPECT_THAT(Write().isolation_spec, testing::HasSubstr(R"(permutation "s1" "s2")"));
}

TEST_F(ReproOfSessions, PsqlCanDisconnectInATransaction) {
  Add(0, plain::Control(v1::Control::COMMAND_UNSPECIFIED));
  Add(0, MakeStep({}, v1::Step::FORM_DISCONNECT));
  Add(1, plain::CreateTable(Emptied("pgr_t1")));
  EXPECT_THAT(Write().psql, testing::HasSubstr("BEGIN;\n\\connect\nCREATE"));
}

}  // namespace
}  // namespace pgresidue
