#include "verifier/scenario/rounds.h"

#include <algorithm>

#include "verifier/model/model.h"
#include "verifier/model/world.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

// The model's work on each round grows with the number of tables.
constexpr int kMostTables = 400;

template <class Holds>
bool HasEffect(const v1::Step& step, Holds holds) {
  return std::ranges::any_of(step.parts(), [&](const v1::Part& part) {
    return std::ranges::any_of(part.effects(), holds);
  });
}

bool Defines(const v1::Effect& effect) {
  return effect.has_create_table() || effect.has_create_object() || effect.has_drop() ||
         effect.has_link() || effect.need().condition() == v1::Need::CONDITION_ALTERABLE;
}

bool OutlivesDiscard(const v1::Effect& effect) {
  return effect.has_create_table() && !IsLocal(effect.create_table());
}

bool SecondRoundIsLikeFirst(const v1::Scenario& scenario, int first) {
  const std::optional<Prediction> twice = Predict(InRounds(scenario, first, 2));
  if (!twice) return false;
  const int length = scenario.steps_size() - first;
  for (int step = first; step < scenario.steps_size(); ++step) {
    const Expectation& one = twice->steps[step];
    const Expectation& other = twice->steps[step + length];
    if (one.sqlstate != other.sqlstate || one.committed != other.committed ||
        !std::ranges::equal(one.observations, other.observations, {}, &Observation::rows,
                            &Observation::rows)) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<int> FirstStepOfRound(const v1::Scenario& scenario) {
  if (CountTables(scenario) > kMostTables) return std::nullopt;
  std::vector<int> starts;
  bool defines = false;
  bool adds = false;
  for (int first = scenario.steps_size() - 1; first >= 0; --first) {
    const v1::Step& step = scenario.steps(first);
    if (step.parts().empty() || step.concurrent() ||
        step.connection() != scenario.steps().rbegin()->connection() ||
        HasEffect(step, OutlivesDiscard)) {
      break;
    }
    defines |= HasEffect(step, Defines);
    adds |= HasEffect(step, [](const v1::Effect& effect) { return effect.has_add(); });
    if (adds && (!defines || step.parts(0).kind() == "discard-all")) starts.push_back(first);
  }
  for (; !starts.empty(); starts.pop_back()) {
    if (SecondRoundIsLikeFirst(scenario, starts.back())) return starts.back();
  }
  return std::nullopt;
}

v1::Scenario InRounds(const v1::Scenario& scenario, int first, int rounds) {
  v1::Scenario repeated = scenario;
  for (; rounds > 1; --rounds) {
    repeated.mutable_steps()->Add(scenario.steps().begin() + first, scenario.steps().end());
  }
  return repeated;
}

}  // namespace pgresidue
