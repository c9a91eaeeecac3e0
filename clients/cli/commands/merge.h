#pragma once

#include "clients/cli/input/arguments.h"
#include "pgresidue/v1/run.pb.h"
#include "server/channel/client.h"

namespace pgresidue::cli {

// Has the service merge the operands: names of its runs, and files that --json wrote. Files that
// do not fit in one request go in several.
absl::StatusOr<v1::Run> MergeOperands(Client& client, const Arguments& arguments);

}  // namespace pgresidue::cli
