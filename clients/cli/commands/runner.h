#pragma once

// Submitting and following runs.

#include <functional>
#include <string>

#include "clients/cli/progress.h"
#include "pgresidue/v1/run.pb.h"
#include "server/channel/client.h"

namespace pgresidue::cli {

// Creates the run once, however often the call has to be repeated.
absl::StatusOr<v1::Run> Submit(Client& client, const v1::Run& run);

// What Ctrl-C does to the run that is being followed.
enum class OnInterrupt {
  kCancel,  // Cancels it, and waits for what it has found.
  kLeave,   // Returns CANCELLED and lets it go on.
};

// Passes each of the run's events to `on_event` once, and returns the run when it has ended.
// It rides out a service that is away for up to five minutes.
absl::StatusOr<v1::Run> Follow(Client& client, const std::string& name, OnInterrupt on_interrupt,
                               ProgressDisplay& display,
                               const std::function<void(const v1::RunEvent&)>& on_event);

// 0, 1, 2 or 3, for a run that has ended.
int ExitCode(const v1::Run& run);

}  // namespace pgresidue::cli
