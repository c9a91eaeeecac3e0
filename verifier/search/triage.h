#pragma once

#include <chrono>
#include <vector>

#include "verifier/search/judge.h"
#include "verifier/shrink/features.h"

namespace pgresidue {

// Turns one search process's violations into findings, and keeps a bug that recurs from taking
// the search's time. For one thread.
class Triage {
 public:
  using Seconds = std::chrono::duration<double>;

  Triage(const Plan& plan, Executor& target) : plan_(plan), judge_(plan, target) {}

  // `searched` is the time since the search began. After an error, CANCELLED included, the
  // violation is still among the findings, as far as it had been examined.
  absl::Status Examine(const Counterexample& example, int64_t scenario_number, Seconds searched);

  std::vector<v1::Finding> findings() const;
  int64_t not_shrunk() const { return not_shrunk_; }
  // Whether a server that others depend on has crashed, so that the search must end.
  bool must_stop() const { return must_stop_; }

 private:
  struct Entry {
    Violation violation;
    Features features;
    v1::Finding finding;
  };
  // A violation under examination.
  struct Case {
    Counterexample example;
    std::optional<v1::Origin> origin;
    bool minimal = false;
  };

  absl::StatusOr<bool> IsTheServers(const Counterexample& example);
  Entry* FindLike(const Counterexample& example, std::optional<v1::Origin> origin, bool exactly);
  absl::Status Minimize(Case& found);
  absl::Status ShrinkOnce(Case& found, int tries, bool keep_origin);
  absl::Status Record(const Case& found, absl::Status status, int64_t scenario_number,
                      Seconds searched);

  const Plan& plan_;
  Judge judge_;
  std::vector<Entry> entries_;
  Seconds spent_on_recurrences_{};
  int64_t not_shrunk_ = 0;
  int disturbances_ = 0;
  bool must_stop_ = false;
};

}  // namespace pgresidue
