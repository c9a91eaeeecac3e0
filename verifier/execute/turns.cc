#include "verifier/execute/turns.h"

#include <algorithm>
#include <thread>

namespace pgresidue {
namespace {

constexpr std::string_view kDeadlock = "40P01";
constexpr std::string_view kLockTimeout = "55P03";

}  // namespace

Turns::Turns(const v1::Scenario& scenario, const Prediction& prediction, Sessions& sessions)
    : scenario_(scenario), prediction_(prediction), sessions_(sessions) {
  sessions_.on_silence = [this](int connection) { return !racing_ && Unblock(connection); };
}

std::optional<Outcome> Turns::Next() {
  const bool concurrent = scenario_.steps(next_).concurrent();
  if (!ahead_.contains(next_)) concurrent ? Race() : Send(next_);
  Outcome outcome = std::move(ahead_.extract(next_).mapped());
  outcome.waited = waited_.contains(next_);
  const bool gave_way = outcome.sqlstate == kDeadlock
                            ? outcome.waited || concurrent
                            : !outcome.sqlstate.empty() && gave_way_.contains(next_);
  ++next_;
  return gave_way ? std::nullopt : std::optional(std::move(outcome));
}

std::vector<int> Turns::order() const { return waited_.empty() ? std::vector<int>() : sent_; }

bool Turns::IsRight(int index, const Outcome& outcome) const {
  return outcome.end == Outcome::End::kAnswered && outcome.loss == Outcome::Loss::kNothing &&
         prediction_.steps[index].Allows(outcome.sqlstate);
}

void Turns::Send(int index) {
  const v1::Step& step = scenario_.steps(index);
  sent_.push_back(index);
  pending_[step.connection()] = index;
  Outcome outcome = sessions_.Run(step);
  pending_.erase(step.connection());
  // The server sees some deadlocks at once, without letting the step wait.
  if (outcome.sqlstate == kDeadlock && !pending_.empty()) waited_.insert(index);
  if (!IsRight(index, outcome)) ended_.insert(step.connection());
  ahead_[index] = std::move(outcome);
}

std::optional<int> Turns::NextStepOf(int connection) const {
  for (int index = next_; !ended_.contains(connection) && index < scenario_.steps_size(); ++index) {
    if (scenario_.steps(index).connection() == connection && !ahead_.contains(index)) return index;
  }
  return std::nullopt;
}

// Runs the steps of whoever blocks the connection, until nobody does. Whether any ran.
bool Turns::Unblock(int connection) {
  // Without a step, the session is ending.
  const int waiter = pending_.contains(connection) ? pending_[connection] : -1;
  if (waiter >= 0 && (prediction_.steps[waiter].sqlstate == kLockTimeout ||
                      (prediction_.steps[waiter].armed &&
                       std::ranges::count(prediction_.steps[waiter].may_fail, kLockTimeout) > 0))) {
    return false;
  }
  bool moved = false;
  std::set<int> released;
  for (std::vector<int> blockers; !(blockers = sessions_.BlockersOf(connection)).empty();
       moved = true) {
    waited_.insert(waiter);
    const int blocker = blockers.front();
    if (pending_.contains(blocker)) {
      // The server resolves a cycle. A blocker that is out of it may keep its locks, and cannot be
      // sent its next step from here.
      if (sessions_.BlockersOf(blocker).empty() && gave_way_.insert(waiter).second)
        sessions_.Cancel(connection);
      break;
    }
    if (const std::optional<int> step = waiter >= 0 ? NextStepOf(blocker) : std::nullopt) {
      Send(*step);
    } else if (released.insert(blocker).second) {
      sessions_.EndTransaction(blocker);
    } else {
      return false;  // It stays blocked although its blocker has ended.
    }
  }
  return moved;
}

void Turns::Race() {
  std::map<int, std::vector<int>> steps;
  int end = next_;
  for (; end < scenario_.steps_size() && scenario_.steps(end).concurrent() && !ahead_.contains(end);
       ++end) {
    steps[scenario_.steps(end).connection()].push_back(end);
    sent_.push_back(end);
  }
  std::vector<std::optional<Outcome>> outcomes(end);
  for (const auto& [connection, indexes] : steps) {
    if (Outcome opened = sessions_.Open(connection); !opened.ok()) {
      ahead_[next_] = std::move(opened);
      return;
    }
  }
  const auto run = [&](int connection) {
    bool right = true;
    for (const int index : steps.at(connection)) {
      right = IsRight(index, outcomes[index].emplace(sessions_.Run(scenario_.steps(index))));
      if (!right) break;
    }
    const auto is_its = [&](const v1::Step& step) { return step.connection() == connection; };
    if (!right || std::none_of(scenario_.steps().begin() + end, scenario_.steps().end(), is_its)) {
      sessions_.EndTransaction(connection);
    }
  };
  racing_ = true;
  {
    std::vector<std::jthread> threads;
    threads.reserve(steps.size());
    for (const auto& [connection, indexes] : steps) threads.emplace_back(run, connection);
  }
  racing_ = false;
  for (int index = next_; index < end; ++index) {
    if (outcomes[index]) ahead_[index] = *std::move(outcomes[index]);
  }
}

}  // namespace pgresidue
