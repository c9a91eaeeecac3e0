#pragma once

#include <chrono>
#include <vector>

#include "verifier/shrink/features.h"
#include "verifier/triage/reduce.h"

namespace pgresidue {

// Turns one process's violations into findings and incidents, and keeps a bug that recurs from
// taking the search's time. For one thread.
class Triage {
 public:
  using Seconds = std::chrono::duration<double>;
  // In place of a scenario's number.
  static constexpr int64_t kProbe = -1;

  Triage(const Plan& plan, Executor& target) : plan_(plan), judge_(plan, target) {}

  // `searched` is the time since the search began. An error ends the search: the machine is at
  // fault, a server that others depend on has crashed, or a stop was requested. A violation whose
  // examination was cut short is still among the findings.
  absl::Status Examine(const Counterexample& example, int64_t scenario_number, Seconds searched);

  References& references() { return judge_.references(); }

  // The findings and incidents so far, and the count of violations not shrunk.
  v1::JobResult result() const;

 private:
  struct Entry {
    Violation violation;
    Features features;
    v1::Finding finding;
  };
  // What became of a violation.
  enum class Fate { kFinding, kDismissed };

  absl::Status Investigate(Case& found, Fate& fate);
  absl::Status Screen(const Counterexample& example, Fate& fate);
  absl::Status ScreenDifference(const Counterexample& example, Fate& fate);
  Entry* Resembled(const Counterexample& example, const std::optional<Attribution>& attribution);
  absl::StatusOr<bool> ShowsWithout(const std::string& kind, Case& found);
  absl::StatusOr<bool> CountWith(Entry* like, Case& found);
  absl::Status Record(const Case& found, absl::Status status);

  const Plan& plan_;
  Judge judge_;
  std::vector<Entry> entries_;
  v1::JobResult rest_;
  int troubles_ = 0;
  Seconds spent_on_recurrences_{};
  // Of the violation in hand.
  int64_t scenario_number_ = 0;
  Seconds searched_{};
  bool is_recurrence_ = false;
};

}  // namespace pgresidue
