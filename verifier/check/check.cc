#include "verifier/check/check.h"

namespace pgresidue {

// Each is defined by a file of this folder.
Property NoCrash();
Property SessionIsolation();
Property EmptyAfterCommit();
Property NoLostRows();
Property SameOutcome();
Property StorageReset();
Property SpaceReclaimed();

const std::vector<Property>& AllProperties() {
  static const auto* const properties = new std::vector<Property>{
      NoCrash(),     SessionIsolation(), EmptyAfterCommit(), NoLostRows(),
      SameOutcome(), StorageReset(),     SpaceReclaimed(),
  };
  return *properties;
}

const Property* FindProperty(std::string_view name) {
  for (const Property& property : AllProperties()) {
    if (property.name == name) return &property;
  }
  return nullptr;
}

StepTrial TrialOf(int step, const v1::Scenario& scenario, const Prediction& prediction,
                  const History& history) {
  return {step,   scenario.steps(step), prediction.steps[step], history.steps[step], prediction,
          history};
}

std::optional<Violation> Check(const v1::Scenario& scenario, const Prediction& prediction,
                               const History& history,
                               const std::set<std::string, std::less<>>& skipped) {
  std::optional<Violation> lesser;
  for (int step = 0; step < std::ssize(history.steps); ++step) {
    for (const Property& property : AllProperties()) {
      if (skipped.contains(property.name)) continue;
      std::optional<Violation> violation =
          property.check(TrialOf(step, scenario, prediction, history));
      if (!violation) continue;
      violation->property = property.name;
      violation->step = step;
      if (!property.only_when_strict) return violation;
      if (!lesser) lesser = std::move(violation);
    }
  }
  return lesser;
}

}  // namespace pgresidue
