#pragma once

#include <atomic>
#include <optional>

#include "pgresidue/v1/host.pb.h"
#include "server/store/store.h"

namespace pgresidue {

// Sees a started run through in a worker, and stores its events and artifacts. Stops the worker,
// within 2 s, if the run is cancelled, passes a limit or cannot be stored. Returns how the run
// ends, or nothing if `interrupt` cut it short.
std::optional<Ending> Execute(RunId id, OwnerId owner, const v1::RunSpec& spec,
                              const v1::ServiceConfig& config, Store& store,
                              const std::atomic<bool>& interrupt);

// Why a token's run is refused on a host that allows no sandbox.
absl::Status NoSandbox(const v1::ServiceConfig& config);

}  // namespace pgresidue
