#pragma once

// For reports that leave the machine: a file or folder keeps only its own name, unless it is the
// system's. The SQL and the results of findings stay as they are.

#include "report/rerun.h"

namespace pgresidue::report {

v1::Run WithoutLocalPaths(v1::Run run);
CallerFlags WithoutLocalPaths(CallerFlags flags);

}  // namespace pgresidue::report
