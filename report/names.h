#pragma once

// What lists call a run's parts.

#include <string>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// The command that makes such a run.
std::string JobName(const v1::RunSpec& spec);

// " at " and the start of the target's commit; empty if it has none.
std::string AtCommit(const v1::Run& run);

// The target in a few words, also before it has been built.
std::string TargetName(const v1::Run& run);

// What RunFilter.target matches.
std::string TargetForFilters(const v1::Run& run);

// "open", "known" or "fixed".
std::string StateOf(const v1::FindingRecord& record);

// "key=value" for each label, in order.
std::string Labels(const v1::Run& run);

}  // namespace pgresidue::report
