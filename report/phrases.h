#pragma once

// What every form of report says of a run in the same words.

#include <string>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// "PASS", "FAIL", "INCONCLUSIVE", "REFUSED", "RUNNING" or "QUEUED".
std::string Outcome(const v1::Run& run);

// What a search did not judge, and the trouble that it let go: a clause each.
std::vector<std::string> Gaps(const v1::Run& run, bool all = true);
std::vector<std::string> Incidents(const v1::Run& run);

// Which share of its search a run holds; empty if the search was not split.
std::string Shards(const v1::Run& run);
// How many results were compared, scenarios steered, and disturbances took effect; empty if there
// were none.
std::string Compared(const v1::Stats& stats);
std::string Steered(const v1::Run& run);
std::string Disturbed(const v1::Stats& stats, bool by_kind);

}  // namespace pgresidue::report
