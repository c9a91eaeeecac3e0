#pragma once

#include <string>

#include "verifier/check/check.h"

namespace pgresidue {

// How to meet a bug that shows only now and then.
struct Repetition {
  // How many tries it takes to be all but sure.
  int times = 1;
  // Whether a try is a round of the scenario's last steps (rounds.h), rather than a whole run.
  bool in_rounds = false;
  // The measured share of tries that show it; 0 if it was not measured.
  double rate = 0;
};

// A scenario that ends with the step at which a server violated a property.
struct Counterexample {
  v1::Scenario scenario;
  Prediction prediction;
  Violation violation;
  std::string server_log;
  Repetition repetition;
  // As History has it.
  std::vector<int> order;
  // The steps that gave an error.
  std::set<int> failed;

  // Whether a plain read gave the wrong rows.
  bool IsOfRows() const {
    return violation.observation &&
           !prediction.steps.back().observations[*violation.observation].measure;
  }

  // The table whose rows or size were wrong; empty for other violations.
  std::string WrongTable() const {
    return violation.observation
               ? prediction.steps.back().observations[*violation.observation].table
               : "";
  }
};

// Drops the steps after the violation's.
inline Counterexample MakeCounterexample(v1::Scenario scenario, Prediction prediction,
                                         Violation violation, std::string server_log) {
  const int kept = violation.step + 1;
  scenario.mutable_steps()->DeleteSubrange(kept, scenario.steps_size() - kept);
  prediction.steps.resize(kept);
  return {std::move(scenario), std::move(prediction), std::move(violation), std::move(server_log)};
}

}  // namespace pgresidue
