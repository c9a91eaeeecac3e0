#pragma once

// What `bench` adds to the commands that start runs.

#include "base/status.h"
#include "clients/cli/input/arguments.h"
#include "clients/cli/input/options.h"

namespace pgresidue::v1 {
class Run;
}

namespace pgresidue::cli {

OptionGroup BenchmarkOptions();

// Makes the run a benchmark, which runs alone. INVALID_ARGUMENT names a wrong flag.
absl::Status SetBenchmark(const Arguments& arguments, v1::Run& run);

}  // namespace pgresidue::cli
