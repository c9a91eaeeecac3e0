#pragma once

#include "base/status.h"
#include "clients/cli/input/arguments.h"
#include "pgresidue/v1/host.pb.h"

namespace pgresidue::cli {

// The set-up of a service in this process: for `serve`, from its options; for any other command,
// a private one with no listener and no limits.
absl::StatusOr<v1::ServiceConfig> MakeServiceConfig(const Arguments& arguments);

}  // namespace pgresidue::cli
