#pragma once

// A run as text for the terminal.

#include <string>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

struct SummaryOptions {
  bool verbose = false;
  std::string rerun;  // A command line; empty if there is none.
};

// A run in any state. The verdict is the first line, and the last again.
std::string Summary(const v1::Run& run, const SummaryOptions& options);

}  // namespace pgresidue::report
