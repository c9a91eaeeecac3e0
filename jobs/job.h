#pragma once

// The engine's entry points.

#include <filesystem>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

// Refuses, with INVALID_ARGUMENT and the field's name, a spec that is wrong on its face or past a
// limit. Quick, thread-safe, and starts nothing.
absl::Status ValidateJob(const v1::RunSpec& spec);

// The field by which a caller would run code of its own, which only an admin may; empty if there is
// none.
std::string FieldWithOwnCode(const v1::RunSpec& spec);

// Whether the job needs a build without assertions, and the machine to itself.
bool MeasuresTime(const v1::RunSpec& spec);

// Builds or attaches the servers and does the job. It forks, so the process must have one thread
// and no gRPC. A verification must have its seed.
//
// After a stop request (base/stop.h) it returns what was found so far, or CANCELLED if the job had
// not begun. INVALID_ARGUMENT is bad input that shows only now, such as a patch that does not
// apply; any other error makes the run inconclusive.
absl::StatusOr<v1::JobResult> RunJob(const v1::RunSpec& spec, const std::filesystem::path& cache,
                                     Reporter& reporter);

// A result refers to the jobs within it by their numbers. Puts the names of their runs in place.
void NameInnerJobs(const std::vector<std::string>& names, v1::JobResult& result);

std::vector<v1::SeededFault> SeededFaults();

}  // namespace pgresidue
