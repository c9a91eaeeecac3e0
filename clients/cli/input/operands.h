#pragma once

// The commands whose operands are findings, scripts or runs. Each completes a run that already has
// the servers of the flags.

#include "clients/cli/input/arguments.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

absl::Status SetReplay(const Arguments& arguments, v1::Run& run);
absl::Status SetBisection(const Arguments& arguments, v1::Run& run);
void SetShell(const Arguments& arguments, v1::Run& run);

}  // namespace pgresidue::cli
