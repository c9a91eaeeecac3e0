#pragma once

#include <atomic>
#include <functional>

#include "base/status.h"
#include "verifier/search/plan.h"

namespace pgresidue {

// One search process's work: starts a server, and runs the scenarios whose turns it takes from
// `next_turn` until the plan's limit. `publish` gets its stats and findings so far, a few times a
// second and before it returns. CANCELLED after a stop request.
absl::Status Search(const Plan& plan, std::atomic<int64_t>& next_turn,
                    const std::function<void(const v1::JobResult&)>& publish);

// The number of scenarios in the options' shard; nothing if they limit time instead.
std::optional<int64_t> TurnsOf(const v1::Verification& options);
// The search time, if they do.
inline double SecondsOf(const v1::Verification& options) {
  return options.has_duration_seconds() ? options.duration_seconds() : 30;
}

}  // namespace pgresidue
