#pragma once

#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "postgres/cluster/provision.h"

namespace pgresidue {

// Runs a psql script of at most 16 MB on both sides and compares what psql prints. The first result
// that differs is a "same-result" finding, and a crash or hang of the target a "no-crash" one.
//
// Private clusters run it several times, on new data, to tell a difference from output that varies
// by itself; an attached server runs it once. INVALID_ARGUMENT if there is no baseline, or the
// script has no statement, reads a file that is not there, or prints over 64 MB.
absl::StatusOr<v1::JobResult> ReplayScript(const v1::File& script, const Sides& sides,
                                           const std::vector<std::string>& session_sql,
                                           Reporter& reporter);

}  // namespace pgresidue
