#pragma once

#include <atomic>
#include <functional>

#include "base/status.h"
#include "verifier/generate/schedule.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

// One search process's work: starts a server, and runs the scenarios whose turns it takes from
// `next_turn` until the plan's limit. `publish` gets its stats and findings so far, a few times a
// second and before it returns. CANCELLED after a stop request.
absl::Status Search(const Plan& plan, const Schedule& schedule, std::atomic<int64_t>& next_turn,
                    const std::function<void(const v1::JobResult&)>& publish);

// The number of scenarios in the options' shard; nothing if they limit time instead.
std::optional<int64_t> TurnsOf(const v1::Verification& options);
// The search time, if they do.
inline std::chrono::milliseconds DurationOf(const v1::Verification& options) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(
      options.has_duration_seconds() ? options.duration_seconds() : 30));
}

}  // namespace pgresidue
