#pragma once

#include <atomic>
#include <functional>

#include "base/status.h"
#include "pgresidue/v1/searcher.pb.h"
#include "verifier/generate/schedule.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

// What the processes of one search take their work from, so that a large scenario holds up only
// one.
struct SharedCounters {
  std::atomic<int64_t> next_turn = 0;
  std::atomic<int64_t> next_smoke_turn = 0;
  std::atomic<int> next_process = 0;
  std::atomic<int> next_kept = 0;  // In the starting corpus.
};

// One search process's work: starts a server, and runs scenarios until the plan's limit. `publish`
// gets its stats and findings so far, a few times a second and before it returns, and then also the
// scenarios that it has kept. CANCELLED after a stop request.
absl::Status Search(const Plan& plan, const Schedule& schedule, SharedCounters& counters,
                    const std::function<void(v1::SearcherMessage)>& publish);

// The number of scenarios in the options' shard; nothing if they limit time instead.
std::optional<int64_t> TurnsOf(const v1::Verification& options);
// The search time, if they do.
inline std::chrono::milliseconds DurationOf(const v1::Verification& options) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(
      options.has_duration_seconds() ? options.duration_seconds() : 30));
}

}  // namespace pgresidue
