#pragma once

// One finding for each cause. All here is pure.

#include "pgresidue/v1/finding.pb.h"

namespace pgresidue {

using Findings = google::protobuf::RepeatedPtrField<v1::Finding>;

// Lists the findings that share a cause under the plainest of them. Two do if they fail at one site
// and taking away something that one needs would cure the other too. Wrong results have no site, and
// share a cause only if they need the very same. The order of the plainest ones is kept.
void GroupByCause(Findings& findings);

}  // namespace pgresidue
