#pragma once

// One finding for each cause. All here is pure.

#include <vector>

#include "pgresidue/v1/finding.pb.h"

namespace pgresidue {

using Findings = google::protobuf::RepeatedPtrField<v1::Finding>;

// Lists the findings that share a cause under the plainest of them. Two do if they fail at one
// site, and either crash with one stack or would both be cured by taking away something that one
// needs. Wrong results have no site, and share a cause only if they need the very same. The order
// of the plainest ones is kept.
//
// The only cause at its site is named after that, so that its name does not depend on which forms a
// seed has met. One that `saved` has under its own name keeps that.
void GroupByCause(Findings& findings, const Findings& saved = {});

// The finding and its other forms, each alone and under its own name.
std::vector<v1::Finding> FormsOf(v1::Finding finding);

}  // namespace pgresidue
