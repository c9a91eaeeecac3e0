#pragma once

#include <string>

#include "pgresidue/v1/faults.pb.h"

namespace pgresidue::report {

// A row for each fault, and the totals. Empty if nothing was tried.
std::string FaultTable(const v1::FaultReport& report);

}  // namespace pgresidue::report
