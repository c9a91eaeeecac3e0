#pragma once

#include <functional>
#include <memory>

#include "base/process.h"
#include "base/status.h"
#include "verifier/execute/history.h"
#include "verifier/execute/scenario_server.h"
#include "verifier/model/prediction.h"

namespace pgresidue {

class Sessions;

// How long one step of this scenario may take before it counts as a hang.
Patience PatienceFor(const v1::Scenario& scenario);

// What psql made of a script.
struct PsqlRun {
  ProcessResult psql;  // Its errors have their SQLSTATEs.
  std::string crash;   // As in a History.
};

// A program that reads a repro from its input, and takes the database as its last argument.
struct ReproClient {
  std::vector<std::string> argv;
  // Run once before it.
  std::vector<std::string> setup;
};

// Runs scenarios, each in new sessions, and leaves the server as it found it. For one thread.
class Executor {
 public:
  explicit Executor(std::unique_ptr<ScenarioServer> server) : server_(std::move(server)) {}

  ScenarioServer& server() { return *server_; }

  // Stops after the first step that does not end as predicted, since the rest would mean nothing,
  // or after which `go_on` says no. Whatever the server does wrong is part of the history, up to
  // the last table dropped and the last line logged. Errors are the machine's, or CANCELLED, or
  // FAILED_PRECONDITION for a scenario that this server must not get.
  absl::StatusOr<History> Run(const v1::Scenario& scenario, const Prediction& prediction,
                              Patience patience,
                              const std::function<bool(const History&)>& go_on = nullptr);

  // Runs the scenario's repro under psql, or under `client`.
  absl::StatusOr<PsqlRun> RunRepro(const v1::Scenario& scenario, const std::string& repro,
                                   Patience patience, const ReproClient& client = {});

 private:
  void ReadTrouble(Outcome::End end, const Sessions& sessions, History& history);
  absl::Status TidyUp(const v1::Scenario& scenario, Outcome::End end, Sessions& sessions,
                      History& history);

  std::unique_ptr<ScenarioServer> server_;
  int tables_since_renewal_ = 0;
};

}  // namespace pgresidue
