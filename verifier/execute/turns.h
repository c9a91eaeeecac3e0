#pragma once

#include <map>
#include <set>

#include "verifier/execute/sessions.h"
#include "verifier/model/prediction.h"

namespace pgresidue {

// Decides which step is sent when. Steps go in their order, except that concurrent ones race, and
// that a session that others wait for goes first. Rows are private to a session, so its right
// results are the same in any such order. The arguments must outlive it.
class Turns {
 public:
  Turns(const v1::Scenario& scenario, const Prediction& prediction, Sessions& sessions);
  Turns(const Turns&) = delete;
  ~Turns() { sessions_.on_silence = nullptr; }

  // The outcome of the next step, which may have run ahead of its turn. Nothing if it gave way in a
  // deadlock, after which the scenario cannot go on.
  std::optional<Outcome> Next();

  // As History has it.
  std::vector<int> order() const;

 private:
  bool IsRight(int index, const Outcome& outcome) const;
  void Send(int index);
  void Race();
  bool Unblock(int connection);
  std::optional<int> NextStepOf(int connection) const;

  const v1::Scenario& scenario_;
  const Prediction& prediction_;
  Sessions& sessions_;
  int next_ = 0;
  std::vector<int> sent_;
  std::map<int, Outcome> ahead_;
  // By connection, the step that has no answer yet.
  std::map<int, int> pending_;
  std::set<int> waited_;    // Steps.
  std::set<int> gave_way_;  // Steps.
  std::set<int> ended_;     // Connections that will get no more steps.
  bool racing_ = false;
};

}  // namespace pgresidue
