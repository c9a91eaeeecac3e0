#pragma once

#include "base/reporter.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

struct Prepared {
  Executor target;
  Plan plan;
};

// Opens the target and probes both sides. A baseline that cannot be used is a notice, not an error.
// Without a cache, the search goes without the source's tests.
absl::StatusOr<Prepared> Prepare(const v1::Verification& options, const v1::Subject& subject,
                                 const Sides& sides, int jobs, Reporter& reporter,
                                 const std::filesystem::path& cache = {});

}  // namespace pgresidue
