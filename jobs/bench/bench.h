#pragma once

// Measures commit throughput with pgbench, target against baseline.

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "postgres/cluster/provision.h"

namespace pgresidue {

// Refuses, with INVALID_ARGUMENT and the field's name, a benchmark that is wrong on its face or
// past a limit. Quick and thread-safe.
absl::Status ValidateBenchmark(const v1::Benchmark& benchmark);

// Measures every cell on servers of its own, and forks to do so. Without a baseline, the target
// without a variant's settings stands in for one.
//
// After a stop request or a server's failure, the result is inconclusive and has the rounds that
// were complete; a stop leaves the servers to go with the process. INVALID_ARGUMENT is input that
// the servers or the host refuse.
absl::StatusOr<v1::JobResult> RunBenchmark(const v1::Benchmark& benchmark,
                                           const v1::Subject& subject, const Sides& sides,
                                           Reporter& reporter);

}  // namespace pgresidue
