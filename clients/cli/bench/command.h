#pragma once

// What `bench` adds to the commands that start and show runs.

#include <string>

#include "base/status.h"
#include "clients/cli/arguments.h"
#include "clients/cli/options.h"

namespace pgresidue::v1 {
class Run;
}

namespace pgresidue::cli {

OptionGroup BenchmarkOptions();
OptionGroup BenchmarkReportOptions();

// Makes the run a benchmark, which runs alone. INVALID_ARGUMENT names a wrong flag, or a report
// that could not be written afterwards.
absl::Status SetBenchmark(const Arguments& arguments, v1::Run& run);

// Writes the benchmark reports that were asked for. If one takes standard output, `summary` is
// printed on standard error and cleared.
absl::Status WriteBenchmarkReports(const Arguments& arguments, const v1::Run& run,
                                   std::string& summary);

}  // namespace pgresidue::cli
