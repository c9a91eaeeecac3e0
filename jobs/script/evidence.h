#pragma once

// How much a workload really exercised, so that a pass can be trusted.

#include "jobs/script/plays.h"

namespace pgresidue {

// Fails if the first run, which was on `side`, gave nothing that could be compared.
absl::Status CheckFirstRun(const Plays& plays, std::string_view side);

// Counts the statements that ran, failed and were compared, and notes what was not compared.
void RecordEvidence(const Plays& plays, v1::JobResult& result);

}  // namespace pgresidue
