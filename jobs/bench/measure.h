#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/status.h"
#include "jobs/bench/plan.h"
#include "jobs/bench/session.h"

namespace pgresidue::bench {

// Measures one group, a round at a time. The arguments must outlive it.
class Measurement {
 public:
  Measurement(const CellGroup& group, const Setup& setup, const Side& target, const Side& baseline);

  // Opens every session on a new server, and has them take turns in short slices until each has run
  // for `seconds`. A round that fails leaves no trace. `progress` hears how much of it is done.
  absl::Status Round(double seconds, const std::function<void(double)>& progress);

  // The group's cells with the figures of all rounds so far; none before the first.
  std::vector<v1::BenchmarkCell> Cells() const;

 private:
  // One side of a cell; a baseline serves all the cells with its number of tables.
  struct Arm {
    enum Role { kBaseline, kTarget, kLimit };

    const v1::BenchmarkCell* cell;
    Role role;
    Rounds slice_rates;
    Slice total;
  };
  // An arm's session in a round.
  struct Runner;

  absl::Status Open(Runner& runner, double slice_seconds) const;
  // Null if the group has no such arm.
  const Arm* Find(Arm::Role role, int tables, const std::string& variant) const;

  const CellGroup& group_;
  const Setup& setup_;
  const Side& target_;
  const Side& baseline_;
  std::vector<Arm> arms_;
  std::string file_system_;
  std::mt19937 order_{std::random_device()()};
};

}  // namespace pgresidue::bench
