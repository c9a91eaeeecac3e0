#pragma once

#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/job.pb.h"
#include "postgres/cluster/provision.h"
#include "verifier/verdict/known.h"

namespace pgresidue {

// Runs psql scripts of at most 16 MB in all on both sides, and compares what psql prints. The first
// result that differs and is not known is a "same-result" finding, and a crash or hang of the
// target a "no-crash" one. On a private cluster, rows that outlive their transaction and objects
// that outlive their session are findings too, also without a baseline. A difference that follows
// from such a violation of the baseline's fails no run.
//
// Private clusters run them several times, on new data, to tell a difference from output that
// varies by itself; an attached server runs them once. INVALID_ARGUMENT if nothing can be checked,
// or the scripts have no statement, read a file that is not there, or print over 64 MB.
absl::StatusOr<v1::JobResult> ReplayScripts(const v1::Workload& workload, const KnownList& known,
                                            const Sides& sides,
                                            const std::vector<std::string>& session_sql,
                                            Reporter& reporter);

}  // namespace pgresidue
