#pragma once

// Judges a history against the model's prediction. Everything here is pure.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "verifier/execute/history.h"
#include "verifier/model/prediction.h"

namespace pgresidue {

struct Violation {
  std::string_view property;
  int step = 0;
  // Which of the step's observations is wrong, if one is.
  std::optional<int> observation;
  std::string sqlstate;
  // With the property, tells one kind of wrong result from another. It has no name or number of
  // the scenario's, so that it survives shrinking.
  std::string symptom;
  std::string expected;
  std::string seen;
  std::string summary;
  // Whether a slow, full or disturbed machine could give the same result.
  bool may_be_the_machine = false;
  // Whether it came as a session ended, after the step itself.
  bool at_session_end = false;

  bool SameSymptom(const Violation& other) const {
    return property == other.property && symptom == other.symptom;
  }
};

// One step of a scenario that has been run.
struct StepTrial {
  int index;
  const v1::Step& step;
  const Expectation& expectation;
  const Outcome& outcome;
  const Prediction& prediction;
  const History& history;
};

struct Property {
  std::string_view name;
  // Sets all of the violation but its property and step.
  std::optional<Violation> (*check)(const StepTrial& trial);
  // How many results of this step it compares.
  int (*count)(const StepTrial& trial);
  // Whether a violation fails a run only when the run is strict.
  bool only_when_strict = false;
};

// In the order in which they are tried on each step.
const std::vector<Property>& AllProperties();
const Property* FindProperty(std::string_view name);

StepTrial TrialOf(int step, const v1::Scenario& scenario, const Prediction& prediction,
                  const History& history);

// The first violation of a property that is not in `skipped`. One that matters only when strict is
// returned only if there is no other, so that it never hides one.
std::optional<Violation> Check(const v1::Scenario& scenario, const Prediction& prediction,
                               const History& history,
                               const std::set<std::string, std::less<>>& skipped);

}  // namespace pgresidue
