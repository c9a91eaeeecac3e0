#pragma once

#include <string>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// What a run does not record of the call that made it.
struct CallerFlags {
  std::string server;
  std::string tls_ca;
  std::vector<std::string> known;
  std::vector<std::string> expect;
};

// The shell command that repeats a benchmark, or a verification with its seed; empty for other
// runs. It is made from the run as the service returned it, so it has no secret.
std::string RerunCommand(const v1::Run& run, const CallerFlags& caller);

// The flags that name a run's servers, each after a space; empty for the default ones.
std::string TargetFlags(const v1::Run& run);

}  // namespace pgresidue::report
