#pragma once

// The commands whose operands are findings, scripts or runs. Each completes a run that already has
// the servers of the flags.

#include <functional>

#include "clients/cli/input/arguments.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// Gives a stored run by its name; or, by the start of a fingerprint, the last run that saw that
// finding, with it alone. May be null.
using StoredRuns = std::function<absl::StatusOr<v1::Run>(const std::string& operand)>;

absl::Status SetReplay(const Arguments& arguments, const StoredRuns& stored, v1::Run& run);
absl::Status SetBisection(const Arguments& arguments, const StoredRuns& stored, v1::Run& run);
absl::Status SetShell(const Arguments& arguments, const StoredRuns& stored, v1::Run& run);

}  // namespace pgresidue::cli
