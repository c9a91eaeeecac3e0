#pragma once

// Runs and findings as text for people.

#include <string>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

struct SummaryOptions {
  bool verbose = false;
  std::string rerun;  // A command line; empty if there is none.
};

// A run in any state. The last line is the verdict.
std::string Summary(const v1::Run& run, const SummaryOptions& options);

// "PASS", "FAIL", "INCONCLUSIVE", "REFUSED", "RUNNING" or "QUEUED".
std::string Outcome(const v1::Run& run);

// Which share of its search a run holds; empty if the search was not split.
std::string Shards(const v1::Run& run);

// Whose a finding is, and whether it counts, in a few words.
std::string Standing(const v1::Finding& finding);

// A finding with its repro and log, or without.
std::string FindingInFull(const v1::Finding& finding);
std::string FindingInBrief(const v1::Finding& finding);

}  // namespace pgresidue::cli
