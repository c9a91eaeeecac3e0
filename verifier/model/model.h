#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "verifier/model/prediction.h"
#include "verifier/model/session.h"

namespace pgresidue {

// The state of a right server, as far as effects tell it. It never reads SQL. A pure value.
class Model {
 public:
  // Advances by one step. Returns nothing, leaving the model unspecified, if the step is not valid
  // here: a precondition fails, or the model cannot tell what PostgreSQL would do.
  std::optional<Expectation> Apply(const v1::Step& step);

  // A connection that is not open is idle and has nothing.
  const Session& session(int connection) const;
  bool IsOpen(int connection) const { return sessions_.contains(connection); }
  // The definitions of global tables. A session's world has those that it has used.
  const World& globals() const { return globals_; }
  const std::map<int, Fate>& fates() const { return fates_; }

 private:
  class Interpreter;

  std::map<int, Session> sessions_;
  std::set<int> closed_;
  World globals_;
  std::map<int, Fate> fates_;
  int steps_ = 0;
};

// Whether the step only changes tables or rows, so that it does the same within a Place.
bool CanBeEnclosed(const v1::Step& step);

// Nothing if a step is not valid.
std::optional<Prediction> Predict(const v1::Scenario& scenario);

}  // namespace pgresidue
