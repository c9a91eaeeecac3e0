#pragma once

// Runs and findings as text for people.

#include <string>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

struct SummaryOptions {
  bool verbose = false;
  std::string rerun;  // A command line; empty if there is none.
};

// A run in any state. The last line is the verdict.
std::string Summary(const v1::Run& run, const SummaryOptions& options);

// "PASS", "FAIL", "INCONCLUSIVE", "REFUSED", "RUNNING" or "QUEUED".
std::string Outcome(const v1::Run& run);

// What a search did not judge, and the trouble that it let go: a clause each.
std::vector<std::string> Gaps(const v1::Run& run);
std::vector<std::string> Incidents(const v1::Run& run);

// How often a finding that comes and goes shows; empty for a steady one.
std::string Rate(const v1::Finding& finding);

// Which share of its search a run holds; empty if the search was not split.
std::string Shards(const v1::Run& run);

// Whose a finding is, and whether it counts, in a few words.
std::string Standing(const v1::Finding& finding);

// A finding with its repro and log, or without.
std::string FindingInFull(const v1::Finding& finding);
std::string FindingInBrief(const v1::Finding& finding);

}  // namespace pgresidue::report
