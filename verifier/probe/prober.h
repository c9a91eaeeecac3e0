#pragma once

#include <string>
#include <vector>

#include "verifier/trial/trial.h"

namespace pgresidue {

// Whether this is how a server says in good order that it will not do something: not supported, a
// syntax error, an undefined object or a missing privilege.
bool IsRefusal(std::string_view sqlstate);

// SQL that runs beside an empty table pgr_probe, in a transaction that is rolled back.
struct Probe {
  std::string kind;
  std::string sql;
};

struct Answer {
  // The step that went wrong, or the last one. Nothing if the probe was not sent.
  std::optional<Outcome> outcome;
  // What went wrong, judged as in any scenario.
  std::vector<Counterexample> violations;
  // Of steps that were asked as such.
  History history;

  bool ok() const { return outcome && outcome->ok(); }
  // Whether all that went wrong is a refusal, or an error with the SQLSTATE `also`.
  bool refused(std::string_view also = "") const;
};

// Asks a server questions as scenarios, so that what it does wrong meanwhile can become a finding.
// For one thread.
class Prober {
 public:
  explicit Prober(Executor& executor) : executor_(executor) {}

  absl::StatusOr<std::vector<Answer>> Ask(const std::vector<Probe>& probes);
  // The steps form one group, so that shrinking leaves them as they are.
  absl::StatusOr<Answer> Ask(std::vector<v1::Step> steps);

 private:
  absl::StatusOr<Trial> Run(const v1::Scenario& scenario);

  Executor& executor_;
  bool has_hung_ = false;
  // After a crash or hang of a server that others depend on, nothing more is sent.
  bool halted_ = false;
};

}  // namespace pgresidue
