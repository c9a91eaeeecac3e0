#pragma once

#include <map>
#include <memory>
#include <set>

#include "verifier/execute/history.h"
#include "verifier/execute/scenario_server.h"

namespace pgresidue {

// The sessions of one scenario, each opened at its first step. Every statement that is sent, also
// to start or end a session, gives an outcome. For one thread.
class Sessions {
 public:
  // The arguments must outlive it. `history` gets what the sessions are told on the side.
  Sessions(ScenarioServer& server, bool global_tables, Patience patience, History& history)
      : server_(server), global_tables_(global_tables), patience_(patience), history_(history) {}

  Outcome Run(const v1::Step& step);
  Outcome CloseAll();
  // Disconnects without waiting, as after a hang.
  void Abandon() { open_.clear(); }
  // Drops tables that outlive the sessions, after abandoning any that are still open.
  Outcome Drop(const std::vector<v1::Table>& tables);

  // Whether one of these sessions was cut off with no word of why: its own process died.
  bool one_died() const { return one_died_; }

 private:
  Outcome Open(int number);
  Outcome Close(int number);
  Outcome OutcomeOf(const Reply& reply, Connection& connection, Moment moment);

  ScenarioServer& server_;
  const bool global_tables_;
  const Patience patience_;
  History& history_;
  std::map<int, std::unique_ptr<Connection>> open_;
  // Those in which the scenario has allowed for a defect of PostgreSQL's, which may outlast it.
  std::set<int> spoilt_;
  bool one_died_ = false;
};

}  // namespace pgresidue
