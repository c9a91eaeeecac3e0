// Dialects are read from histories, which here are those that native implementations gave.

#include "verifier/probe/dialect.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "verifier/model/model.h"

namespace pgresidue {
namespace {

const Dialect& Native() {
  static const auto* const dialect = new Dialect{.native = true};
  return *dialect;
}

Experiment Expecting(const Choice& choice, const Dialect::Answer& answer) {
  return choice.Expecting(answer, {Native(), "pgr_t1", "pgr_t2"});
}

struct Case {
  std::string_view choice;
  Outcome answer;
  // How many steps came after the question; the history ends at its first violation.
  int later_steps;
  bool had_violation;
  std::string_view value;
};

TEST(Dialect, IsReadFromWhatTheServerDid) {
  const std::vector<Case> cases = {
      {"write-in-read-only", {}, 2, false, "allowed"},
      {"write-in-read-only", {.sqlstate = "25006"}, 0, true, "refused"},
      {"partitions", {.sqlstate = "XX000"}, 0, true, "refused"},
      {"partitions", {.sqlstate = "XX000", .message = "could not find it"}, 0, true, "broken"},
      {"partitions", {.sqlstate = "XX002"}, 0, true, "broken"},
      {"partitions", {.sqlstate = "53100"}, 0, true, "broken"},
      {"partitions", {.end = Outcome::End::kConnectionLost}, 0, true, "broken"},
      {"partitions", {}, 3, true, "broken"},
      {"truncate-beside-transaction", {.waited = true}, 2, false, "waits"},
      {"truncate-beside-transaction", {.end = Outcome::End::kNoAnswer}, 0, true, "broken"},
      {"truncate-rollback", {.values = {{1}}}, 0, false, "restores"},
      {"truncate-rollback", {.values = {{}}}, 0, true, "not-undone"},
      {"discard", {.values = {{}}}, 0, true, "empties"},
      {"discard", {.values = {{1, 1}}}, 0, true, "broken"},
  };
  for (const Case& given : cases) {
    const Choice& choice = *std::ranges::find(AllChoices(), given.choice, &Choice::name);
    const int question = Expecting(choice, {std::string(choice.usual)}).question;
    History history;
    history.steps.resize(question + 1 + given.later_steps);
    history.steps[question] = given.answer;
    EXPECT_EQ(ReadChoice(choice, question, history, given.had_violation).answer.value, given.value)
        << given.choice << " " << given.answer.sqlstate;
  }
}

TEST(Dialect, HoldsTheServerToItsAnswer) {
  for (const Choice& choice : AllChoices()) {
    const auto predicted = [&](const Dialect::Answer& answer) {
      const Experiment experiment = Expecting(choice, answer);
      v1::Scenario scenario;
      scenario.mutable_steps()->Assign(experiment.steps.begin(), experiment.steps.end());
      for (v1::Step& step : *scenario.mutable_steps()) step.set_group(1);
      return Predict(scenario).value().steps[experiment.question];
    };
    SCOPED_TRACE(choice.name);
    EXPECT_FALSE(predicted({std::string(choice.usual)}).Allows("0A000"));
    if (!choice.if_empty.empty()) continue;
    EXPECT_TRUE(predicted({"refused", "0A000"}).Allows("0A000"));
    EXPECT_FALSE(predicted({"refused", "0A000"}).Allows(""));
  }
}

}  // namespace
}  // namespace pgresidue
