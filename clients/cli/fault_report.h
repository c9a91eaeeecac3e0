#pragma once

#include <string>

#include "pgresidue/v1/faults.pb.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// What an ended search says about the fault that it ran with.
v1::FaultTrial TrialOf(const v1::Run& run);

// Fills in the report's totals and medians from its trials.
void AddTotals(v1::FaultReport& report);

// 1 if a search that ran to its end missed its fault or the control failed; otherwise 3 if
// something is inconclusive or was not tried; otherwise 0.
int ExitCode(const v1::FaultReport& report);

std::string FaultTable(const v1::FaultReport& report);

}  // namespace pgresidue::cli
