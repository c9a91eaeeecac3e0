#pragma once

// Whether a finding is open, known or fixed, target by target. The store keeps what these decide,
// and the pages and the badge ask the store. All here is pure.

#include <cstdint>
#include <string>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue {

// A finding on one target. Runs are numbers, and builds are ordered by the first run that had them.
struct Occurrence {
  std::string target;  // As report::TargetIdentity() gives it.
  std::string source;  // As report::TargetForFilters() does; empty for a named target.
  int64_t last_run = 0;
  bool known = false;
  int64_t fixed_run = 0;
  int64_t fixed_build = 0;
};

// A run's sighting on its target, before what was there is taken into account.
Occurrence OccurrenceIn(const v1::Run& run, int64_t id, const v1::Finding& finding);

v1::FindingRecord::State StateOf(const Occurrence& occurrence);

// Whether a sighting on this build shows that the finding is back, and not just still in an old
// one.
inline bool Reopens(const Occurrence& occurrence, int64_t build) {
  return occurrence.fixed_build <= build;
}

// Whether the absence of a finding from this run can mean that it is fixed.
bool CanShowFixes(const v1::Run& run);

// Of a finding's occurrences, the most recent first: those that a replay speaks for. A named target
// speaks for itself alone. Any other may be the next version of a patch under a new name, so it
// also speaks for those of its source, and for the most recent.
std::vector<Occurrence> AnsweredBy(const v1::Run& replay,
                                   const std::vector<Occurrence>& occurrences);

// Lists the occurrences, and gives the record the worst state among them or, if `only_target` is
// one of theirs, its state.
void SetStates(const std::vector<Occurrence>& occurrences, const std::string& only_target,
               v1::FindingRecord& record);

}  // namespace pgresidue
