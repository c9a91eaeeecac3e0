#pragma once

#include <chrono>
#include <optional>

#include "postgres/client/connection.h"

namespace pgresidue {

// How much of a silence a server process has had to itself, computing or asleep. Time in which it
// was stopped, or waited for a core or a disk, is the machine's, and makes no hang.
class RunningTime {
 public:
  // 0 is a process on another host, all of whose time counts.
  explicit RunningTime(int pid = 0) : pid_(pid) {}

  // A new silence begins.
  void Restart() { *this = RunningTime(pid_); }
  // To be called often during it. Whether the patience should start afresh, which is so a few times
  // at most.
  bool DeservesMore(Patience patience);
  // Whether it has had too little of the time for the silence to be its own.
  bool IsStarved(Patience patience) const { return last_ && own_ < patience / 2; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Sample {
    Clock::time_point time;
    Clock::duration computed;
    bool asleep;
  };
  std::optional<Sample> Take() const;

  int pid_;
  std::optional<Sample> last_;
  Clock::duration own_{};
  Clock::duration waited_{};
  int extensions_ = 0;
};

}  // namespace pgresidue
