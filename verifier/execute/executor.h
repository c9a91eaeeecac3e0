#pragma once

#include <memory>

#include "base/status.h"
#include "verifier/execute/history.h"
#include "verifier/execute/site.h"
#include "verifier/model/prediction.h"

namespace pgresidue {

// How long one step of this scenario may take before it counts as a hang.
Patience PatienceFor(const v1::Scenario& scenario);

// Runs scenarios, each in new sessions, and leaves the server as it found it. For one thread.
class Executor {
 public:
  explicit Executor(std::unique_ptr<Site> site) : site_(std::move(site)) {}

  Site& site() { return *site_; }

  // Stops after the first step that does not end as predicted, since the rest would mean nothing.
  // A crash or hang is part of the history. Errors are the machine's, or CANCELLED.
  absl::StatusOr<History> Run(const v1::Scenario& scenario, const Prediction& prediction,
                              Patience patience);

  // Runs the scenario's repro under psql, and says whether it failed or hung.
  absl::StatusOr<bool> ReproFails(const v1::Scenario& scenario, const std::string& repro);

 private:
  absl::Status TidyUp(const v1::Scenario& scenario, bool troubled);

  std::unique_ptr<Site> site_;
  int tables_since_renewal_ = 0;
};

}  // namespace pgresidue
