#include "verifier/shrink/rare.h"

#include <algorithm>

#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/rounds.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/shrink/edits.h"
#include "verifier/shrink/folding.h"

namespace pgresidue {
namespace {

int MostTablesListed(const Counterexample& example) {
  int listed = 1;
  for (const Expectation& step : example.prediction.steps) {
    listed = std::max(listed, step.tables_listed);
  }
  return listed;
}

// One write, its commit and a check, beside other tables.
v1::Scenario PlainCommit(const Counterexample& example, int bystanders) {
  v1::Table table;
  table.set_name("pgr_t1");
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  if (const auto wrong = example.violation.observation;
      wrong && example.prediction.steps.back().observations[*wrong].global) {
    table.set_scope(v1::Table::SCOPE_GLOBAL);
    table.set_native(!NeedsExtension(example.scenario));
  }
  v1::Scenario scenario;
  *scenario.add_steps() = Bystanders(scenario, bystanders);
  for (const v1::Part& part :
       {plain::CreateTable(table), plain::Insert(table.name(), 1), plain::Select(table.name())}) {
    *scenario.add_steps() = MakeStep({part});
  }
  return scenario;
}

// All of it is then one round, with new tables each time, for a bug that depends on their OIDs.
v1::Scenario StartingAfresh(const v1::Scenario& scenario) {
  const v1::Part discard = MakePart(
      "discard-all", "DISCARD ALL",
      {effect::Need(v1::Need::CONDITION_NO_BLOCK), effect::Control(v1::Control::COMMAND_DISCARD)});
  return Splice(scenario, 0, 0, {MakeStep({discard})});
}

}  // namespace

std::vector<v1::Scenario> ScenariosWithRounds(const Counterexample& example) {
  constexpr int kFewBystanders = 2;
  constexpr int kMostBystanders = 40;
  const int listed = MostTablesListed(example);
  const v1::Scenario plain = PlainCommit(example, std::min(listed, kMostBystanders));
  std::vector<v1::Scenario> all = {plain, example.scenario};
  // Where a commit truncates every table, a few allow many times as many rounds in the same time.
  if (listed > kFewBystanders) all.insert(all.begin(), PlainCommit(example, kFewBystanders));
  for (const v1::Scenario* scenario : {&example.scenario, &plain}) {
    v1::Scenario afresh = StartingAfresh(*scenario);
    if (Predict(afresh) && FirstStepOfRound(afresh) == 0) all.push_back(std::move(afresh));
  }
  std::erase_if(all, [](const v1::Scenario& each) { return !FirstStepOfRound(each); });
  return all;
}

}  // namespace pgresidue
