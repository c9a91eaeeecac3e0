#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "base/status.h"
#include "verifier/trial/counterexample.h"

namespace pgresidue {

struct ShrinkOptions {
  // Runs a valid scenario, and returns it as a counterexample if it shows the bug.
  std::function<absl::StatusOr<std::optional<Counterexample>>(v1::Scenario, Prediction)> shows_bug;
  // Whether a counterexample needs no more shrinking.
  std::function<bool(const Counterexample&)> good_enough;
  std::chrono::steady_clock::time_point deadline;
};

// Replaces `example` by ever simpler ones, until no edit helps or it is good enough (OK), the
// deadline passes (DEADLINE_EXCEEDED), or `shows_bug` returns an error.
absl::Status Shrink(Counterexample& example, const ShrinkOptions& options);

}  // namespace pgresidue
