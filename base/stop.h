#pragma once

// A process-wide request to stop. Whatever waits or loops for long polls it, at least every
// 100 ms, and then returns CANCELLED or what it has so far.

#include <chrono>

namespace pgresidue {

// Makes SIGINT, SIGTERM and SIGHUP request a stop, and ignores SIGPIPE.
void StopOnSignals();

// Both are safe in any thread and in signal handlers.
void RequestStop();
bool StopRequested();

// While it lives, a stop counts as requested from `time` on, also in processes forked meanwhile.
// At most one may live at a time.
class StopDeadline {
 public:
  explicit StopDeadline(std::chrono::steady_clock::time_point time);
  StopDeadline(const StopDeadline&) = delete;
  StopDeadline& operator=(const StopDeadline&) = delete;
  ~StopDeadline();
};

}  // namespace pgresidue
