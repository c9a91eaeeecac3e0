#pragma once

#include "clients/cli/arguments.h"
#include "clients/cli/client.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// Has the service merge the operands: names of its runs, and files that --json wrote. Files that
// do not fit in one request go in several.
absl::StatusOr<v1::Run> MergeOperands(Client& client, const Arguments& arguments);

// Sets the shard, if --shard is given. The verification must have its other options.
absl::Status SetShard(const Arguments& arguments, v1::Verification& verification);

}  // namespace pgresidue::cli
