#pragma once

#include <string>

#include "clients/cli/arguments.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// The shell command that repeats a verification with its seed; empty for other runs. It is made
// from the run as the service returned it, so it has no secret. `arguments` adds what a run does
// not record: the server and the known-findings files.
std::string RerunCommand(const v1::Run& run, const Arguments& arguments);

// The flags that name a run's servers, each after a space; empty for the default ones.
std::string TargetFlags(const v1::Run& run);

}  // namespace pgresidue::cli
