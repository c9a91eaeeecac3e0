#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "verifier/execute/history.h"
#include "verifier/execute/running_time.h"
#include "verifier/execute/scenario_server.h"

namespace pgresidue {

// The sessions of one scenario, each opened at its first step. Every statement that is sent, also
// to start or end a session, gives an outcome. Threads may run steps of different open sessions.
class Sessions {
 public:
  // The arguments must outlive it. `history` gets what the sessions are told on the side.
  Sessions(ScenarioServer& server, bool loads_extension, Patience patience, History& history)
      : server_(server),
        loads_extension_(loads_extension),
        patience_(patience),
        history_(history) {}

  // Succeeds at once if it is open.
  Outcome Open(int number, v1::Step::Server server = v1::Step::SERVER_UNSPECIFIED);
  Outcome Run(const v1::Step& step);
  // Commits what the session has left open, so that it holds no lock.
  void EndTransaction(int number);
  void Cancel(int number);
  // Those of these sessions that it waits for, as the server says.
  std::vector<int> BlockersOf(int number);
  // Called while a session has no answer. True starts its patience afresh.
  std::function<bool(int number)> on_silence;
  Outcome CloseAll();
  // Disconnects without waiting, as after a hang.
  void Abandon() {
    open_.clear();
    pids_.clear();
  }
  // Drops tables that outlive the sessions, after abandoning any that are still open.
  Outcome Drop(const std::vector<v1::Table>& tables);

  // The first complaint in the log that these sessions were not told of, and that no timeout or
  // ended connection explains. Empty if there is none.
  std::string Untold(std::string_view log) const;
  // Whether the scenario has allowed for a defect, which may leave tables behind.
  bool any_spoilt() const { return !spoilt_.empty(); }
  // Whether one of these sessions was cut off with no word of why: its own process died.
  bool one_died() const { return one_died_; }

 private:
  Outcome Close(int number);
  Reply Send(const v1::Step& step, Connection& connection);
  // Whether an ending session keeps waiting for the same thing, which is no lock, beside another's
  // open transaction. `seen` holds what it has waited for.
  bool IsStuck(int number, std::vector<std::string>& seen);
  Outcome Restart();
  Outcome OutcomeOf(const Reply& reply, Connection& connection, Moment moment);

  ScenarioServer& server_;
  const bool loads_extension_;
  const Patience patience_;
  History& history_;
  std::map<int, std::unique_ptr<Connection>> open_;
  // Those in which the scenario has allowed for a defect of PostgreSQL's, which may outlast it.
  std::set<int> spoilt_;
  std::map<int, std::string> pids_;
  std::map<int, RunningTime> running_;
  std::mutex notices_mutex_;
  std::set<std::string> told_;  // The first lines of errors and notices.
  std::atomic<bool> one_died_ = false;
};

}  // namespace pgresidue
