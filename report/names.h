#pragma once

// What lists call a run's parts.

#include <string>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// " at " and the start of the target's commit; empty if it has none.
std::string AtCommit(const v1::Run& run);

// The target in a few words, also before it has been built.
std::string TargetName(const v1::Run& run);

// What RunFilter.target matches.
std::string TargetForFilters(const v1::Run& run);

// The one identity of a run's target, which stays while its code changes: its entry of the nightly
// matrix, or its name in the service, or else its source with its patches and settings.
std::string TargetIdentity(const v1::Run& run);
bool HasNamedTarget(const v1::Run& run);

// "open", "known" or "fixed".
std::string StateOf(v1::FindingRecord::State state);

// "key=value" for each label, in order.
std::string Labels(const v1::Run& run);

}  // namespace pgresidue::report
