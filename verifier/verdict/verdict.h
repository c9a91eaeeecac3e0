#pragma once

// The one owner of the verdict. Every job records evidence and decides nothing. All here is pure.

#include <string>

#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

struct Ruling {
  v1::Verdict verdict;
  std::string reason;
};

// Rules on a job from its result, whose own verdict and reason are ignored. A failure stands
// whatever else happened. A pass needs the job to have done all that was asked, and evidence that
// this exercised enough.
Ruling Decide(const v1::RunSpec& spec, const v1::JobResult& result);

// Whether a finding or the regression suite fails the run.
bool HasFailure(const v1::JobResult& result);

// Writes the ruling into the result. For a search, also writes what a pass needs and which step
// kinds never ran.
void Conclude(const v1::RunSpec& spec, v1::JobResult& result);

// Amends a job's ruling by what only the service knows: whether an earlier start of the run made a
// finding that fails it, and whether it was cancelled.
Ruling Amend(Ruling ruling, bool failed_earlier, bool cancelled);

}  // namespace pgresidue
